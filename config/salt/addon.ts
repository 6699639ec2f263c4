// What the add-ons' translations share.
import { compareVersions } from '../../schemas/cluster/versions.js';
import type { Context } from './context.js';
import type { Key } from './key.js';

/** Writes the fields of one add-on from its key. `field` is its section of the cluster file. */
export type Translation = (context: Context, addon: Key, field: string) => void;

/** Gives an add-on's key, in whichever era's place it is. */
export type AddonAt = (name: string) => Key;

/** Keeps an image only if its tag shows a release from `oldest` on: Slipway's objects are not written for older ones. */
export function importImage({ draft }: Context, field: string, source: Key, oldest: string): void {
  const image = source.text();
  if (image === undefined) return;
  // Three digits at most, since Mirantis tagged its own builds by year.
  const release = /:v?(\d{1,3}\.\d{1,9})[^:/]*(@.*)?$/.exec(image)?.[1];
  if (release && compareVersions(`${release}.0`, `${oldest}.0`) >= 0) draft.set(field, image, source);
  else
    source.warn(`is not known to be release ${oldest} or later, so Slipway's own is used. Set ${field} to change it.`);
}

export function importResources({ draft }: Context, field: string, from: Key): void {
  for (const path of ['requests.cpu', 'requests.memory', 'limits.cpu', 'limits.memory']) {
    draft.copy(field, from, { [`resources.${path}`]: `resources.${path}` });
  }
}
