// The processes that stay in the foreground. Each is loaded alone, since a worker brings native code.
export const runServer: typeof import('../workers/services.js').runServer = async (options) =>
  (await import('../workers/services.js')).runServer(options);

export const runWorker: typeof import('../workers/standing.js').runStandingWorker = async (options) =>
  (await import('../workers/standing.js')).runStandingWorker(options);
