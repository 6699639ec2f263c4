import { randomBytes } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { privateDirectory } from '../client/installation.js';
import { SlipwayError } from '../schemas/failure.js';

/** It outlasts the process, so that open pages and sessions outlast a restart. */
export async function keptSecret(name: string): Promise<string> {
  const path = join(await privateDirectory(), name);
  await writeFile(path, randomBytes(24).toString('base64url'), { flag: 'wx', mode: 0o600 }).catch(
    (error: NodeJS.ErrnoException) => {
      if (error.code !== 'EEXIST') throw new SlipwayError(`Cannot write ${path}: ${error.code}.`);
    },
  );
  const secret = (await readFile(path, 'utf8')).trim();
  if (!/^[\w-]{32,}$/.test(secret))
    throw new SlipwayError(`${path} is damaged. Delete it, and the console makes another.`);
  return secret;
}
