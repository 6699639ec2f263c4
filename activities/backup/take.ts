import { createHash } from 'node:crypto';
import { mkdir, rm, stat } from 'node:fs/promises';
import { hostname } from 'node:os';
import { SlipwayError } from '../../schemas/failure.js';
import type { InputOf, ResultOf } from '../../schemas/protocol/activities.js';
import type { Context } from '../context.js';
import { read } from '../remote/script.js';
import type { Remote } from '../ssh/index.js';
import { writeArchive, type Snapshot } from '../store/archive.js';
import { builtState } from '../store/state.js';
import { SNAPSHOT_SCRIPT } from '../store/upgrade-snapshot.js';
import { noteBackup } from './note.js';
import { directoryOf, placeArchive } from './retention.js';

const PIECE_BYTES = 8 * 2 ** 20;
const DROP_MS = 30_000;

async function* piecesOf(
  context: Context,
  remote: Remote,
  file: string,
  { bytes, sha256 }: Omit<Snapshot, 'pieces'>,
): AsyncGenerator<Buffer> {
  const hash = createHash('sha256');
  for (let index = 0; index * PIECE_BYTES < bytes; index++) {
    const output = await read(context, remote, SNAPSHOT_SCRIPT, {
      args: ['read', file, String(index), String(PIECE_BYTES)],
    });
    const piece = Buffer.from(output.values('piece')[0] ?? '', 'base64');
    hash.update(piece);
    // Before the last piece, with which the archive would be whole.
    if ((index + 1) * PIECE_BYTES >= bytes && hash.digest('hex') !== sha256)
      throw new SlipwayError(`the snapshot from ${remote.name} was damaged on the way`, { transient: true });
    yield piece;
  }
}

export async function takeBackup(context: Context, request: InputOf<'takeBackup'>): Promise<ResultOf<'takeBackup'>> {
  const { spec, createdAt } = request;
  const { backup } = spec;
  const directory = directoryOf(spec);
  const passphrase = backup.encrypt && backup.passphrase ? await context.tools.read(backup.passphrase) : undefined;
  const { record, keys, copies } = await builtState(context, spec);
  const { path, surplus } = await placeArchive(context, spec, record.uid, createdAt);
  // Each attempt asks the next member, in case the last one's etcd is down.
  const holders = copies.filter((copy) => copy.hasEtcdData && !copy.isLearner);
  const remote = holders[(context.attempt - 1) % holders.length]?.remote;
  if (!remote || !keys) throw new SlipwayError("no control-plane host that answers has etcd's data and the keys.");

  const [file = '', size, sha256 = ''] =
    (await read(context, remote, SNAPSHOT_SCRIPT, { args: ['take'] })).records('snapshot')[0] ?? [];
  try {
    const whole = { bytes: Number(size), sha256 };
    await mkdir(directory, { recursive: true, mode: 0o700 });
    const snapshot = { ...whole, pieces: piecesOf(context, remote, file, whole) };
    await writeArchive(path, { record, keys, createdAt, snapshot }, passphrase);
  } catch (error) {
    const { syscall, code } = error as NodeJS.ErrnoException;
    throw syscall ? new SlipwayError(`cannot write ${path} (${code}).`) : error;
  } finally {
    // Also after a cancellation, or a copy of all of etcd's data would stay on the host.
    const uncancelled = { signal: undefined, timeoutMs: DROP_MS };
    await read(context, remote, SNAPSHOT_SCRIPT, { args: ['drop', file], ...uncancelled }).catch(() => undefined);
  }
  for (const each of surplus) await rm(each, { force: true });
  const archive = { path, bytes: (await stat(path)).size, encrypted: passphrase !== undefined };
  const ours = copies.flatMap((copy) => (copy.record?.uid === record.uid ? [copy.remote] : []));
  await noteBackup(context, ours, { version: 1, uid: record.uid, createdAt, machine: hostname(), ...archive });
  return { ...archive, removed: surplus };
}
