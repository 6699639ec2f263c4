// What an object that Slipway took over would be without it. Each is in a Secret, since the object may be one, and so
// that it is in every backup.
import type { KubeObject } from '../../render/object.js';
import { storedOriginal } from '../../schemas/stored/objects.js';
import { sha256 } from '../remote/commit.js';
import { find, idOf, pack, unpack, type Live } from './objects.js';

const KEY = 'original.json.gz';

/** The name of the Secret. */
export function keeperOf(object: KubeObject): KubeObject {
  const name = `slipway-original-${sha256(idOf(object)).slice(0, 20)}`;
  return { apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace: 'kube-system' } };
}

export function keeperWith({ status, ...object }: KubeObject): KubeObject {
  return { ...keeperOf(object), data: { [KEY]: pack({ version: 1, object }) } };
}

export function originalOf(live: Live, object: KubeObject): KubeObject | undefined {
  const keeper = find(live, keeperOf(object));
  const data = (keeper?.data as Record<string, string> | undefined)?.[KEY];
  return keeper && data ? (unpack(storedOriginal, keeper, data).object as KubeObject) : undefined;
}
