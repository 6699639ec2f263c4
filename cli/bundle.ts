import { resolve } from 'node:path';
import { makeBundle, type BundledFile } from '../activities/bundle/bundle.js';
import { directly } from '../activities/direct.js';
import { InputError } from '../schemas/failure.js';
import { imageName } from '../schemas/cluster/names.js';
import { kubernetesVersion } from '../schemas/cluster/versions.js';
import type { Action } from './commands.js';
import { counted, mebibytes, Printer } from './output.js';

export const bundle: Action = async ({ spec }, flags) => {
  const named = spec.kubernetes.artifacts?.directory;
  const directory = flags.out === undefined ? named : resolve(flags.out);
  if (!directory) throw new InputError('Say where the bundle goes: pass --out, or set kubernetes.artifacts.directory.');
  const { arch: architectures = ['amd64'], image: images = [], kubernetesUrl: kubernetes, etcdUrl: etcd } = flags;
  const misnamed = images.find((image) => !imageName.safeParse(image).success);
  if (misnamed !== undefined) throw new InputError(`--image takes [registry/]name[:tag][@digest], not "${misnamed}".`);
  const via = (flags.via ?? []).map((release) => {
    const { data } = kubernetesVersion.safeParse(release);
    if (!data) throw new InputError(`--via takes releases such as 1.33.4, not "${release}".`);
    return data;
  });

  const out = new Printer(flags);
  const onFile = ({ path, bytes, kept }: BundledFile): void =>
    out.say(out.paint(kept ? 'dim' : undefined, `${kept ? 'kept   ' : 'fetched'} ${path} (${mebibytes(bytes)})`));
  const urls = { ...(kubernetes && { kubernetes }), ...(etcd && { etcd }) };
  const { files, warnings } = await directly((context) =>
    makeBundle(context, { spec, directory, architectures, via, images, urls, onFile }),
  );
  const size = mebibytes(files.reduce((sum, { bytes }) => sum + bytes, 0));
  out.warn(warnings);
  out.say(`${directory} has the ${counted(files.length, 'file')} that ${spec.name} needs, ${size} in all.`);
  if (directory !== named) out.say('To use it, name it in kubernetes.artifacts.directory.');
  out.result({ directory, architectures, files, warnings });
  return undefined;
};
