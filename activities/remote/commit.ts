import { createHash } from 'node:crypto';
import { SlipwayError } from '../../schemas/failure.js';
import type { Claim } from '../../schemas/protocol/scope.js';
import { hostIdentity, type Identity } from '../../schemas/stored/host.js';
import { parseStored } from '../../schemas/stored/parse.js';
import type { Context } from '../context.js';
import type { Remote } from '../ssh/index.js';
import { CommitFailure } from './explain.js';
import type { Operation } from './operations.js';
import { runScript, script, STATE, type Output } from './script.js';

export type { Operation };

const STAGE = script('stage');
const JOB = base64(
  script(
    'api',
    'commit-guards',
    'commit-files',
    'commit-system',
    'commit-services',
    'commit-pods',
    'commit-flags',
    'commit-etcd',
    'commit-node',
    'commit-reset',
    'commit',
  ),
);
const COMMIT_SECONDS = 1800;

export function base64(text: string): string {
  return Buffer.from(text).toString('base64');
}

/** Text as one field of an operation. `printf %b` gives it back, and unlike base64 starts no process. */
export function escaped(text: string): string {
  const octal = (byte: number): string => `\\0${byte.toString(8).padStart(3, '0')}`;
  return text.replace(/[^ -[\]-~]+/g, (others) => [...Buffer.from(others)].map(octal).join(''));
}

export function sha256(data: string | Buffer): string {
  return createHash('sha256').update(data).digest('hex');
}

export function writeFile(path: string, content: string, mode = 0o600): Operation {
  return ['file', path, mode.toString(8), escaped(content)];
}

/** Orders every write to a host: by run, then by the workflow's sequence, then by attempt. */
export function writeToken(run: number, sequence: number, attempt: number): string {
  return `${run}${String(sequence).padStart(6, '0')}${String(attempt).padStart(3, '0')}`;
}

export const runOfToken = (token: string): number => Number(token.slice(0, -9));
export const sequenceOfToken = (token: string): number => Number(token.slice(-9, -3));

export function identityIn(output: Output): Identity | undefined {
  const text = output.text(`${STATE}/identity`);
  return text ? parseStored(hostIdentity, `${STATE}/identity`, text) : undefined;
}

/** The operations that open a commit: no later write has been seen, and the host is, or now becomes, ours. */
export function guards(token: string, { uid }: Pick<Claim, 'uid'>, cluster: string, host: string): Operation[] {
  const identity: Identity = { version: 1, uid, cluster, host };
  return [
    ['fence', token],
    ['identity', escaped(JSON.stringify(identity))],
  ];
}

export function failure(output: Output, fallback: string, transient: boolean, prefix = ''): SlipwayError {
  return new CommitFailure(prefix + (output.values('fail')[0] ?? fallback), output, transient);
}

/** Runs the operations on the host, in order, under its lock, and to the end even if this process dies. */
export async function commit(context: Context, remote: Remote, operations: Operation[]): Promise<Output> {
  const isUnsafe = (field: unknown): boolean => /[\t\n]/.test(String(field));
  const unsafe = operations.find((operation) => operation.some(isUnsafe));
  if (unsafe) {
    const withheld = JSON.stringify(unsafe.find(isUnsafe));
    throw new SlipwayError(`an argument of the operation ${unsafe[0]} holds a tab or a line break.`, { withheld });
  }
  const stdin = [JOB, ...operations.map((operation) => operation.join('\t')), ''].join('\n');
  const output = await runScript(context, remote, STAGE, {
    args: [sha256(stdin), String(COMMIT_SECONDS)],
    stdin,
    onLine: (line) => line.startsWith('note\t') && context.note(line.slice('note\t'.length)),
  });
  const [status] = output.values('exit');
  if (status === undefined) throw failure(output, 'the commit was interrupted', true);
  if (status !== '0') throw failure(output, 'a command failed', false);
  return output;
}
