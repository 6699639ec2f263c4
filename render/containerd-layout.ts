// containerd's settings have a layout for each major version, and people write either.
import { SlipwayError } from '../schemas/failure.js';
import { isMapping, merge } from './documents.js';

export type Table = Record<string, unknown>;

/** Version 2 has all that concerns Kubernetes in the first of these. From version 3, most is in the other two. */
export const CRI = 'io.containerd.grpc.v1.cri';
export const IMAGES = 'io.containerd.cri.v1.images';
export const RUNTIME = 'io.containerd.cri.v1.runtime';

const OF_STREAMING = /^(disable_tcp_service|stream_\w+|enable_tls_streaming|x509_key_pair_streaming)$/;
const OF_IMAGES = /^(registry|image_(decryption|pull_\w+)|max_concurrent_downloads|stats_collect_period)$/;
const OF_SNAPSHOTS = /^(snapshotter|disable_snapshot_annotations|discard_unpacked_layers)$/;

/** The table at a path, or an empty one. */
export function tableAt(value: unknown, ...path: string[]): Table {
  const found = path.reduce((each, key) => (isMapping(each) ? each[key] : undefined), value);
  return isMapping(found) ? found : {};
}

function split(table: Table, keys: RegExp): [matching: Table, rest: Table] {
  const where = (matches: boolean): Table =>
    Object.fromEntries(Object.entries(table).filter(([key]) => keys.test(key) === matches));
  return [where(true), where(false)];
}

/** Empty tables, and what is unset, are left out. */
const present = (table: Table): Table =>
  Object.fromEntries(
    Object.entries(table).filter(([, value]) =>
      isMapping(value) ? Object.keys(value).length > 0 : value !== undefined,
    ),
  );

function toVersion3(plugins: Table): Table {
  const { sandbox_image: sandbox, containerd, ...cri } = tableAt(plugins, CRI);
  const [streaming, others] = split(cri, OF_STREAMING);
  const [images, runtime] = split(others, OF_IMAGES);
  const [snapshots, runtimes] = split(tableAt(containerd), OF_SNAPSHOTS);
  const pinned = { pinned_images: present({ sandbox }) };
  return present({
    ...plugins,
    [CRI]: streaming,
    [IMAGES]: { ...present({ ...pinned, ...images, ...snapshots }), ...tableAt(plugins, IMAGES) },
    [RUNTIME]: { ...present({ ...runtime, containerd: runtimes }), ...tableAt(plugins, RUNTIME) },
  });
}

function toVersion2({ [IMAGES]: ofImages, [RUNTIME]: runtime, ...plugins }: Table): Table {
  const { pinned_images: pinned, ...others } = tableAt(ofImages);
  const [snapshots, images] = split(others, OF_SNAPSHOTS);
  const moved = present({ ...images, containerd: snapshots });
  const sandbox = present({ sandbox_image: tableAt(pinned).sandbox });
  const cri = tableAt(plugins, CRI);
  return present({ ...plugins, [CRI]: { ...merge(sandbox, tableAt(runtime), moved), ...cri } });
}

/** The settings as a containerd that reads `version` wants them. `origin` names them for people. */
export function inLayout(version: number, { version: _, ...settings }: Table, origin: string): Table {
  // Version 1 had short names.
  const { cri, ...named } = tableAt(settings, 'plugins');
  const short = Object.keys(named).find((name) => !name.includes('.'));
  if (short) {
    const message = `${origin} has the plugin ${short} by a short name. Write it in full, as containerd config dump does.`;
    throw new SlipwayError(message, { check: 'inputs' });
  }
  const plugins = { [CRI]: cri, ...named };
  return present({ ...settings, plugins: version < 3 ? toVersion2(plugins) : toVersion3(plugins) });
}
