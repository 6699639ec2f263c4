// Which archives in a directory are this cluster's. A name cannot say, since any number of clusters may have it.
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Context } from '../context.js';
import { isEncrypted, uidIn } from '../store/archive.js';
import { passphraseOf } from '../store/saved.js';

/** The time, and then the start of the cluster's UID and the time's milliseconds, which older archives lack. */
const AFTER_NAME = /^-(\d{8}T\d{6})Z(?:-(\w{1,8})-(\d{3}))?\.tar(?:\.age)?$/;

const markOf = (uid: string): string => uid.replace(/\W/g, '').slice(0, 8);

interface Candidate {
  path: string;
  /** Digits that sort as times do. */
  time: string;
  mark: string | undefined;
}

export interface Place {
  path: string;
  /** The cluster's own archives that the new one pushes beyond `backup.keep`. */
  surplus: string[];
  /** Files that are named as its archives are, but of which it cannot be told whose they are. They stay. */
  unknown: string[];
}

/** Where archives go. It refuses settings with which no backup can be taken. */
export function directoryOf({ backup, etcd }: ClusterSpec): string {
  const directory = backup.to?.directory;
  if (etcd.external) throw new SlipwayError('etcd is external, so its own tools must back it up.');
  if (!directory) throw new SlipwayError('there is nowhere to write to. Set backup.to.directory, or pass --to.');
  if (backup.encrypt && !backup.passphrase) {
    throw new SlipwayError(
      "an archive holds all of the cluster's keys. Set backup.passphrase, or decline with --no-encrypt.",
    );
  }
  return directory;
}

/** Newest first. */
async function candidatesIn(directory: string, name: string): Promise<Candidate[]> {
  const entries = await readdir(directory, { withFileTypes: true }).catch(() => []);
  return entries
    .flatMap((entry) => {
      const match = entry.isFile() && entry.name.startsWith(name) && AFTER_NAME.exec(entry.name.slice(name.length));
      if (!match) return [];
      const [, seconds = '', mark, milliseconds = '000'] = match;
      return [{ path: join(directory, entry.name), time: seconds.replace('T', '') + milliseconds, mark }];
    })
    .sort((a, b) => b.time.localeCompare(a.time));
}

/** An encrypted archive is taken at its name's word: opening one takes a second, and the passphrase that it had then. */
async function isOf(uid: string, { path, mark }: Candidate, passphrase: () => Promise<string>): Promise<boolean> {
  return (mark !== undefined && (await isEncrypted(path))) || (await uidIn(path, passphrase)) === uid;
}

/** Where the archive of this moment goes, and what becomes of the others. Both the plan and the run ask here. */
export async function placeArchive(
  context: Context,
  spec: ClusterSpec,
  uid: string,
  createdAt: string,
): Promise<Place> {
  const { name, backup } = spec;
  const directory = directoryOf(spec);
  await context.tools.allowed(directory);
  const [seconds, milliseconds] = createdAt.replace(/[-:Z]/g, '').split('.');
  const file = `${name}-${seconds}Z-${markOf(uid)}-${milliseconds}.tar${backup.encrypt ? '.age' : ''}`;
  const place: Place = { path: join(directory, file), surplus: [], unknown: [] };

  // Later ones are left out, or two backups at once could each remove the other's.
  const earlier = (await candidatesIn(directory, name)).filter(
    ({ time, mark = markOf(uid) }) => mark === markOf(uid) && time < createdAt.replace(/\D/g, ''),
  );
  if (backup.keep === undefined || earlier.length < backup.keep) return place;
  const own: string[] = [];
  for (const candidate of earlier) {
    const isOwn = await isOf(uid, candidate, passphraseOf(context, spec)).catch(() => undefined);
    if (isOwn) own.push(candidate.path);
    if (isOwn === undefined) place.unknown.push(candidate.path);
  }
  return { ...place, surplus: own.slice(backup.keep - 1) };
}
