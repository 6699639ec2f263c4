import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { built, WORKFLOW_BUNDLE } from '../paths.js';

/** How to start a worker like a given process. It holds secrets, so it lives only in memory. */
export interface Launch {
  node: string;
  script: string;
  /** When the worker's code last changed. */
  builtAt: number;
  env: Record<string, string | undefined>;
}

/** The shell changes these from one command to the next. */
const VOLATILE = ['_', 'OLDPWD', 'PWD', 'SHLVL'];

export function describeLaunch(): Launch {
  return {
    node: process.execPath,
    script: built('workers/embedded/worker-main.js'),
    builtAt: lastChange(),
    env: Object.fromEntries(Object.entries(process.env).filter(([name]) => !VOLATILE.includes(name))),
  };
}

/** By ctime, since unpacking a package can set any mtime. */
function lastChange(): number {
  const changed = (path: string): number => statSync(path, { throwIfNoEntry: false })?.ctimeMs ?? 0;
  const files = ['activities', 'render', 'schemas', 'workers']
    .map(built)
    .filter(changed)
    .flatMap((folder) => readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((file) => join(folder, file)));
  return Math.max(...[WORKFLOW_BUNDLE, ...files].map(changed));
}
