// Where a release's record is kept: a Secret for each, so that any worker finds it and etcd's backup has it.
import type { KubeObject } from '../../render/object.js';
import { releaseRecord, type ReleaseRecord } from '../../schemas/stored/release.js';
import type { Context } from '../context.js';
import { ask, get, isSuccess, silence } from '../kube/api.js';
import { asFound, entryFor, objectChange, type ObjectChange } from '../kube/change.js';
import { pack, unpack } from '../kube/objects.js';
import { listingOf } from '../kube/owned.js';
import { OWNER_LABEL } from '../kube/ownership.js';
import { deletion } from '../kube/writes.js';
import type { Remote } from '../ssh/index.js';

const LABEL = 'slipway/release';
const SECRET = { apiVersion: 'v1', kind: 'Secret' };
const NAMESPACE = 'kube-system';
/** What the inventory lists a record under. It is no step, so no step prunes one. */
export const RECORDS = 'releases';

export interface Stored {
  secret: KubeObject;
  record: ReleaseRecord;
}

async function secretsIn(context: Context, remote: Remote, namespace: string, labels: string): Promise<KubeObject[]> {
  const path = `/api/v1/namespaces/${namespace}/secrets?labelSelector=${encodeURIComponent(labels)}`;
  const [response] = await ask(context, remote, [get(path)]);
  if (!response || !isSuccess(response)) throw silence(remote);
  return (response.body as { items: KubeObject[] }).items.map((item) => ({ ...item, ...SECRET }));
}

export async function readRecords(context: Context, remote: Remote): Promise<Stored[]> {
  return (await secretsIn(context, remote, NAMESPACE, LABEL)).map((secret) => ({
    secret,
    record: unpack(releaseRecord, secret, (secret.data as { record: string }).record),
  }));
}

/** The revision at which Helm itself has this release, or 0. */
export async function helmRevision(context: Context, remote: Remote, namespace: string, name: string): Promise<number> {
  const secrets = await secretsIn(context, remote, namespace, `owner=helm,name=${name},status=deployed`);
  return Math.max(0, ...secrets.map(({ metadata }) => Number(metadata.labels?.version) || 0));
}

/** Writes the record, or with `forget` deletes it. A rollback puts back `found`. */
export function recording(record: ReleaseRecord, found: KubeObject | undefined, forget = false): ObjectChange {
  const labels = { [LABEL]: record.step, [OWNER_LABEL]: RECORDS };
  const metadata = { name: `slipway-release-${record.addon}`, namespace: NAMESPACE, labels };
  const secret = { ...SECRET, metadata, data: { record: pack(record) } };
  return objectChange('note', secret, {
    writes: [forget ? deletion(secret) : { verb: 'apply', object: secret }],
    listing: forget ? null : listingOf(secret),
    undo: [entryFor(secret, { ...asFound(secret, found), quiet: true })],
  });
}
