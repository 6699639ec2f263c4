import { peerUrlOf } from '../../render/etcd.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { Context } from '../context.js';
import type { Operation } from '../remote/commit.js';
import { stage } from '../remote/upload.js';
import { STATE } from '../remote/script.js';
import { snapshotIn } from '../store/archive.js';
import { claimOf, commitTo, tokenOf } from '../store/record.js';
import { checkedArchive, passphraseOf } from '../store/saved.js';
import { UPGRADE_SNAPSHOT } from '../store/upgrade-snapshot.js';

type HostWrite = InputOf<'swapEtcdData'>;

const stopping = ({ scope }: HostWrite): Operation => ['stop_control_plane', scope.settings.run.readyTimeoutSeconds];

async function stageArchive(context: Context, request: HostWrite, path: string): Promise<string> {
  const { settings } = request.scope;
  const sha256 = (await checkedArchive(context, settings, path)).manifest.files['etcd.db.gz'];
  const remote = await context.tools.connect(settings, request.host);
  await stage(context, remote, tokenOf(context, request), {
    name: path,
    sha256,
    open: () => snapshotIn(path, passphraseOf(context, settings)),
  });
  return `${STATE}/stage/${sha256}`;
}

/** Makes etcd's new data beside the old, as a cluster of this host alone. Only a survivor has to stop for that. */
export async function unpackSnapshot(context: Context, request: InputOf<'unpackSnapshot'>): Promise<void> {
  const { host, from } = request;
  const { uid, number } = claimOf(request.scope);
  // A token of its own gives the cluster a new ID, so that a member of the old one is never taken for a peer.
  const unpack = (file: string): Operation => ['unpack', file, `${host.name}=${peerUrlOf(host)}`, `${uid}-${number}`];
  if ('survivor' in from) await commitTo(context, request, stopping(request), unpack('own'));
  else if ('archive' in from)
    await commitTo(context, request, unpack(await stageArchive(context, request, from.archive)), ['clear_stage']);
  else await commitTo(context, request, unpack(`${UPGRADE_SNAPSHOT}/etcd.db.gz`));
}

/** Stops the host's control plane, and sets its etcd data aside for what was unpacked there, or for none. */
export async function swapEtcdData(context: Context, request: HostWrite): Promise<void> {
  await commitTo(context, request, stopping(request), ['swap', claimOf(request.scope).number]);
}
