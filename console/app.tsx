// What every request passes through: the headers, the checks of where it comes from, and the door.
import { readFile } from 'node:fs/promises';
import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { compress } from 'hono/compress';
import { HTTPException } from 'hono/http-exception';
import { secureHeaders } from 'hono/secure-headers';
import { built } from '../client/installation.js';
import type { WatchedCluster } from '../client/watched.js';
import { InputError, SlipwayError } from '../schemas/failure.js';
import { isLoopback } from './address.js';
import { Layout, Message } from './pages/layout.js';
import { CONSOLE_STYLE } from './pages/style.js';
import { routes } from './routes.js';
import { Refusal, type Door, type Env } from './visitor.js';

const MOST_BYTES = 32_768;
const [NONE, SELF] = [["'none'"], ["'self'"]];

const HEADERS = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: NONE,
    scriptSrc: SELF,
    styleSrc: SELF,
    // The timeline's bars.
    styleSrcAttr: ["'unsafe-inline'"],
    imgSrc: ['data:'],
    connectSrc: SELF,
    formAction: SELF,
    baseUri: NONE,
    frameAncestors: NONE,
  },
  // With no referrer at all, a browser would send a form with no Origin either.
  referrerPolicy: 'same-origin',
  xFrameOptions: 'DENY',
  strictTransportSecurity: false,
});

function asRefusal(error: Error): Refusal {
  if (error instanceof Refusal) return error;
  if (error instanceof HTTPException) return new Refusal(error.status, 'The request is too large or malformed.');
  if (error instanceof SlipwayError) return new Refusal(error instanceof InputError ? 400 : 409, error.message);
  console.error(error);
  return new Refusal(
    500,
    "The console met an error, which is in its log. Look at the run's page before you try again.",
  );
}

export async function consoleApp(clusters: Map<string, WatchedCluster>, door: Door, origin: URL): Promise<Hono<Env>> {
  const script = await readFile(built('console/browser.js'), 'utf8');
  const app = new Hono<Env>({ strict: false });
  app.use(HEADERS, compress(), bodyLimit({ maxSize: MOST_BYTES }), async (c, next) => {
    c.header('Cache-Control', 'no-store');
    // Another site can point its own name at loopback. A tunnel or a proxy may well use another port of it.
    const asked = new URL(c.req.url);
    if (asked.host !== origin.host && !isLoopback(asked.hostname))
      throw new Refusal(403, `This console is at ${origin.origin}.`);
    const isOwn = [origin.origin, asked.origin].includes(c.req.header('origin') ?? '');
    if (!['GET', 'HEAD'].includes(c.req.method) && !isOwn)
      throw new Refusal(403, "Only the console's own pages may send this.");
    await next();
  });
  app.get('/console.js', (c) => c.body(script, 200, { 'Content-Type': 'text/javascript; charset=utf-8' }));
  app.get('/console.css', (c) => c.body(CONSOLE_STYLE, 200, { 'Content-Type': 'text/css; charset=utf-8' }));
  door.guard(app);
  app.route(door.base, routes(clusters, origin));
  app.all('*', () => Promise.reject(new Refusal(404, 'There is no such page.')));
  app.onError((error, c) => {
    const { status, message } = asRefusal(error);
    const back = c.req.method === 'POST' ? c.req.path.replace(/\/(plan\/)?[^/]*$/, '') : undefined;
    return c.html(
      <Layout title={status === 200 ? 'Signed out' : 'Refused'} visitor={c.var.visitor} base={c.var.base}>
        <Message text={message} back={c.var.visitor && (back ?? `${c.var.base}/`)} />
      </Layout>,
      status,
    );
  });
  return app;
}
