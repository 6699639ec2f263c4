// A host as kubeadm has left it.
import { posix } from 'node:path';
import type { Pod } from 'kubernetes-types/core/v1.js';
import { parse } from 'yaml';
import { kubeadmManifest, type KubeadmPod } from '../../render/adoption.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Context } from '../context.js';
import { read, script, type Output } from '../remote/script.js';
import type { Remote } from '../ssh/index.js';
import { FlagSet } from './flags.js';

const READ_KUBEADM = script('read-kubeadm');
const READ_FILES = script('read-files');

export function refuse(message: string): never {
  throw new SlipwayError(message, { check: 'adoption' });
}

/** The parser's own message would quote the file, which may hold a secret. */
export function parseYaml<Shape>(path: string, text: string): Shape {
  try {
    return (parse(text) ?? {}) as Shape;
  } catch {
    return refuse(`${path} is not valid YAML. Correct it.`);
  }
}

export class StaticPod {
  readonly flags: FlagSet;
  readonly image: string;
  readonly mounts: { hostPath: string; mountPath: string }[];
  readonly manifest: string;

  constructor(
    readonly name: KubeadmPod,
    readonly pod: Pod,
  ) {
    const { command = [], args = [], image = '', volumeMounts = [] } = pod.spec?.containers[0] ?? {};
    this.manifest = kubeadmManifest(name);
    this.flags = new FlagSet([...command, ...args].map(String));
    this.image = image;
    this.mounts = volumeMounts.flatMap(({ name: volume, mountPath, subPath = '' }) => {
      const path = pod.spec?.volumes?.find((each) => each.name === volume)?.hostPath?.path;
      return path ? [{ hostPath: posix.resolve(path, subPath), mountPath: posix.resolve(mountPath) }] : [];
    });
  }

  /** Where on the host the pod's file lies. Undefined if it is not the host's. */
  onHost(path: string): string | undefined {
    const [mount] = this.mounts
      .filter(({ mountPath }) => `${path}/`.startsWith(`${mountPath}/`))
      .sort((a, b) => b.mountPath.length - a.mountPath.length);
    return mount && posix.resolve(mount.hostPath + path.slice(mount.mountPath.length));
  }
}

export class KubeadmHost {
  constructor(
    private readonly context: Context,
    readonly remote: Remote,
    readonly output: Output,
  ) {}

  /** A new one at each call, with all its flags. */
  pod(name: KubeadmPod): StaticPod | undefined {
    const path = kubeadmManifest(name);
    const text = this.output.text(path);
    return text === undefined ? undefined : new StaticPod(name, parseYaml<Pod>(path, text));
  }

  /** Those of the kubelet that runs. */
  kubeletFlags(): FlagSet {
    return new FlagSet((this.output.text('kubelet') ?? '').split('\0').slice(1, -1));
  }

  /** The texts of those of the paths that are files. */
  async files(paths: string[]): Promise<Map<string, string>> {
    if (paths.length === 0) return new Map();
    const output = await read(this.context, this.remote, READ_FILES, { stdin: [...paths, ''].join('\n') });
    return new Map(output.names('/').map((path) => [path, output.text(path) ?? '']));
  }

  /** The text of a file that a pod's flag names. */
  async fileOf(pod: StaticPod, path: string): Promise<string> {
    const onHost = pod.onHost(path) ?? '';
    return (
      (await this.files([onHost])).get(onHost) ??
      refuse(`${pod.manifest} names ${path}, which is no file of the host's.`)
    );
  }
}

export async function readKubeadm(context: Context, remote: Remote, withContainerd = false): Promise<KubeadmHost> {
  const output = await read(context, remote, READ_KUBEADM, { args: [withContainerd ? 'yes' : ''] });
  return new KubeadmHost(context, remote, output);
}
