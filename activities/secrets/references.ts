import { isUtf8 } from 'node:buffer';
import { readFile, realpath } from 'node:fs/promises';
import { resolve, sep } from 'node:path';
import type { Reference } from '../../schemas/cluster/reference.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Redactor } from './redactor.js';

/** The references that a worker resolves. A listed directory covers what is in it. */
export type AllowList = 'all' | { env: string[]; files: string[] };

export const nameOf = (reference: Reference): string =>
  'env' in reference ? `env:${reference.env}` : `file:${reference.file}`;

function refuse(message: string): never {
  throw new SlipwayError(message, { check: 'inputs' });
}

function readVariable(name: string, allow: AllowList): string {
  if (allow !== 'all' && !allow.env.includes(name)) {
    refuse(`the Temporal worker may not read the variable ${name}. Start it with --allow-env ${name}.`);
  }
  return (
    (Object.hasOwn(process.env, name) && process.env[name]) ||
    refuse(`the environment variable ${name} is not set, or is empty. Set it where the Temporal worker runs.`)
  );
}

/** Refuses a path that the worker may not read. */
export async function checkAllowed(path: string, allow: AllowList): Promise<void> {
  if (allow === 'all') return;
  const [real = path, ...roots] = await Promise.all(
    [path, ...allow.files].map((each) => realpath(each).catch(() => resolve(each))),
  );
  if (!roots.some((root) => real === root || real.startsWith(root.replace(/\/?$/, sep)))) {
    refuse(`the Temporal worker may not read ${path}. Start it with --allow-file ${path}.`);
  }
}

async function readSecretFile(path: string, allow: AllowList): Promise<string> {
  await checkAllowed(path, allow);
  const bytes = await readFile(path).catch((error: NodeJS.ErrnoException) =>
    refuse(`cannot read ${path} (${error.code}).`),
  );
  // UTF-16 with no byte-order mark passes as UTF-8 with a NUL after each letter.
  if (!isUtf8(bytes) || bytes.includes(0))
    refuse(`${path} is not UTF-8 text. Save it as UTF-8, not UTF-16 or a code page.`);
  if (bytes.length === 0) refuse(`${path} is empty.`);
  return new TextDecoder().decode(bytes);
}

/** A reference's text, less the line end that editors add, and any blank lines after a value of one line. From here on the redactor knows it. */
export async function readReference(reference: Reference, allow: AllowList, redactor: Redactor): Promise<string> {
  const whole = 'env' in reference ? readVariable(reference.env, allow) : await readSecretFile(reference.file, allow);
  const text = /^([^\r\n]+)[\r\n]\s*$/.exec(whole)?.[1] ?? whole.replace(/\r?\n$/, '');
  redactor.add(text);
  return text;
}
