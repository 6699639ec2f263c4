import { isDeepStrictEqual } from 'node:util';
import { encryptionKeys } from '../../render/trust.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Source } from '../../schemas/protocol/inputs.js';
import type { Leaver, Settings } from '../../schemas/protocol/scope.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import { parseStored } from '../../schemas/stored/parse.js';
import { clusterRecord, type ClusterRecord, type Member } from '../../schemas/stored/record.js';
import type { Context } from '../context.js';
import { readArchive, type Contents } from './archive.js';
import type { ClusterState } from './state.js';
import { keysOfSnapshot, readSnapshot, UPGRADE_SNAPSHOT } from './upgrade-snapshot.js';

interface Saved {
  record: ClusterRecord;
  keys: KeyBundle | undefined;
  /** What it is, for people. */
  origin: string;
  /** The host that has the data, unless an archive does. */
  host?: string;
}

export function passphraseOf(context: Context, { backup }: Settings): () => Promise<string> {
  return () =>
    backup.passphrase
      ? context.tools.read(backup.passphrase)
      : Promise.reject(new SlipwayError('the archive is encrypted. Set backup.passphrase.'));
}

/** A run checks an archive once, and then goes by its checksums. */
export async function checkedArchive(context: Context, settings: Settings, path: string): Promise<Contents> {
  await context.tools.allowed(path);
  const contents = await context.tools.memo(`archive ${context.runId}`, () =>
    readArchive(path, passphraseOf(context, settings)),
  );
  for (const { secret } of encryptionKeys(contents.keys)) context.tools.redactor.add(secret);
  return contents;
}

async function beforeUpgrade(context: Context, { copies, keys }: ClusterState): Promise<Saved> {
  const found = await Promise.all(
    copies.map(async ({ remote }): Promise<Saved[]> => {
      const output = await readSnapshot(context, remote);
      const path = `${UPGRADE_SNAPSHOT}/record.json`;
      const text = output.text(path);
      const origin = `the snapshot of ${output.text('time')}, from before the upgrade`;
      if (!text) return [];
      const record = parseStored(clusterRecord, path, text);
      return [{ record, keys: keysOfSnapshot(context, output, keys), origin, host: remote.name }];
    }),
  );
  const [newest] = found.flat().sort((a, b) => b.record.revision - a.record.revision);
  if (!newest) throw new SlipwayError('no control-plane host in the file has a snapshot from before an upgrade.');
  if (keys && !newest.keys)
    throw new SlipwayError('the snapshot from before the upgrade is sealed by a key that the cluster no longer has.');
  return newest;
}

async function openSource(context: Context, spec: ClusterSpec, live: ClusterState, from: Source): Promise<Saved> {
  if (spec.etcd.external) throw new SlipwayError('etcd is external, so its own tools must restore it.');
  if ('beforeUpgrade' in from) return beforeUpgrade(context, live);
  if ('archive' in from) {
    const { manifest, record, keys } = await checkedArchive(context, spec, from.archive);
    if (record.name !== spec.name)
      throw new SlipwayError(`the archive is of the cluster ${record.name}, not ${spec.name}.`);
    return { record, keys, origin: `the backup of ${manifest.createdAt}` };
  }
  const host = from.survivor;
  if (!live.record?.founded || !live.copies.some((copy) => copy.remote.name === host && copy.hasEtcdData))
    throw new SlipwayError(`${host} is not a control-plane host of the file that answers and has etcd's data.`);
  return { record: live.record, keys: live.keys, origin: `the data on ${host}`, host };
}

/** The saved keys must win over any copy of the present ones, such as that of a host which is away. */
function outranking(saved: KeyBundle, present: KeyBundle | undefined): KeyBundle {
  if (present?.uid !== saved.uid) return saved;
  if (isDeepStrictEqual({ ...saved, revision: 0 }, { ...present, revision: 0 })) return present;
  return { ...saved, revision: Math.max(saved.revision ?? 0, present.revision ?? 0) + 1 };
}

/**
 * The cluster as a restore will make it: the saved record and keys, with the members that the file has.
 * The history of runs stays the hosts' own, if they still have one.
 */
export async function asRestored(
  context: Context,
  spec: ClusterSpec,
  live: ClusterState,
  from: Source,
): Promise<{ state: ClusterState; dropped: Leaver[]; origin: string; host: string | undefined }> {
  const { record: saved, origin, host, ...source } = await openSource(context, spec, live, from);
  const keys = source.keys && outranking(source.keys, live.keys);
  const current = live.record?.uid === saved.uid ? live.record : undefined;
  // Saved Nodes have their ranges. One that joined later keeps its own, unless a saved one has it.
  const later = (current?.members ?? []).filter(({ name, podRange }) =>
    saved.members.every((member) => member.name !== name && member.podRange !== podRange),
  );
  const isListed = ({ name }: Member): boolean => spec.hosts.some((each) => each.name === name);
  const known = [...saved.members, ...later];
  const record = {
    ...saved,
    revision: (current ?? saved).revision,
    runs: (current ?? saved).runs.map((run) =>
      current || run.outcome !== 'running' ? run : { ...run, outcome: 'abandoned' as const },
    ),
    files: (current ?? saved).files,
    members: known.filter(isListed),
  };
  const dropped = known
    .filter((member) => !isListed(member))
    .map(({ name, role, address }): Leaver => ({
      name,
      role,
      address,
      nodeAddress: address,
      alive: false,
    }));
  return { state: { ...live, record, keys }, dropped, origin, host };
}
