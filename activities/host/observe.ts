import { basename, dirname } from 'node:path';
import { parseEnv } from 'node:util';
import { manifestPath } from '../../render/paths.js';
import type { Resource } from '../../render/resource.js';
import { SlipwayError } from '../../schemas/failure.js';
import { inventory, type Inventory, type PathState, type Identity } from '../../schemas/stored/host.js';
import { parseStored } from '../../schemas/stored/parse.js';
import type { Context } from '../context.js';
import { identityIn, sha256 } from '../remote/commit.js';
import { read, script, STATE, type Output } from '../remote/script.js';
import type { Remote } from '../ssh/index.js';

export const INVENTORY = `${STATE}/inventory.json`;
/** The name under which the file that Slipway replaced at a path is kept. */
export const originalOf = (path: string): string => `${STATE}/originals/${sha256(path)}`;
const STARTED = '/run/slipway/started/';

/** A kind and a name, as observe.sh reads them. */
export type Question =
  `${'content' | 'digest' | 'presence' | 'unit' | 'command' | 'sysctl' | 'group' | 'passwd'}\t${string}`;

interface UnitState {
  active: boolean;
  /** Neither running nor about to be restarted. */
  dead: boolean;
  enabled: boolean;
  /** The digest of each input as the running process found it. Unset if it left no note. */
  startedWith: Map<string, string> | undefined;
}

export function ancestorsOf(path: string): string[] {
  const parent = dirname(path);
  return parent === '/' ? [] : [...ancestorsOf(parent), parent];
}

function aboutPath(kind: 'content' | 'digest' | 'presence', path: string): Question[] {
  return [...ancestorsOf(path).map((parent): Question => `presence\t${parent}`), `${kind}\t${path}`];
}

export function questionsAbout(resource: Resource): Question[] {
  switch (resource.kind) {
    case 'file':
      return [...aboutPath('content', resource.path), ...(resource.group ? [`group\t${resource.group}` as const] : [])];
    case 'certificate':
      return ['crt', 'key'].flatMap((extension) => aboutPath('content', `${resource.path}.${extension}`));
    case 'binary':
    case 'link':
    case 'kubeadm-pod':
      return aboutPath('digest', resource.path);
    case 'log':
    case 'directory':
      return aboutPath('presence', resource.path);
    case 'data':
      return [`presence\t${resource.path}/member/wal`];
    case 'pod':
    case 'stopped-pod':
      return aboutPath('content', manifestPath(resource.name));
    case 'service':
    case 'stopped-service':
      return [`unit\t${resource.name}`];
    case 'package':
      return [`command\t${resource.provides}`];
    case 'user':
      return [`passwd\t${resource.name}`];
    case 'sysctl':
      return [`sysctl\t${resource.name}`];
    case 'module':
    case 'images':
      return [];
  }
}

/** A host as one exec found it. */
export class Observation {
  readonly inventory: Inventory;
  /** Where each original lies, by its name. One from another file system lies beside its path. */
  readonly originals: Map<string, string>;
  private readonly paths: Map<string, string[]>;
  private readonly units: Map<string | undefined, Record<string, string | undefined>>;

  constructor(readonly output: Output) {
    this.paths = new Map(output.records('path').map(([path = '', ...fields]) => [path, fields]));
    this.originals = new Map(output.records('original').map(([name = '', place = '']) => [name, place]));
    const blocks = (output.text('units') ?? '').split('\n\n').map((block) => parseEnv(block) as Record<string, string>);
    this.units = new Map(blocks.map((block) => [block.Id, block]));
    const stored = output.text(INVENTORY);
    this.inventory = parseStored(inventory, INVENTORY, stored || '{"version":1,"paths":[],"adopted":[],"services":[]}');
  }

  get identity(): Identity | undefined {
    return identityIn(this.output);
  }

  path(path: string): PathState {
    const [type, mode = '', owner, digest] = this.paths.get(path) ?? [];
    if (type === undefined) return { type: 'absent' };
    if (type === 'link') return { type, digest };
    const bytes = this.output.bytes(path);
    return {
      type: type === 'directory' ? type : 'file',
      mode: parseInt(mode, 8),
      owner,
      digest: bytes ? sha256(bytes) : digest || undefined,
    };
  }

  /** The paths in a directory, if `Focus.entries` asked for them. */
  entries(directory: string): string[] {
    const all = Buffer.from(this.output.values('entries')[0] ?? '', 'base64').toString();
    return all.split('\0').filter((path) => dirname(path) === directory);
  }

  unit(name: string): UnitState {
    const state = this.units.get(`${name}.service`);
    const active = state?.ActiveState === 'active';
    const [invocation, ...digests] = this.output.lines(`${STARTED}${name}`);
    const noted = active && invocation === state.InvocationID;
    return {
      active,
      // A start that waits for another unit's is a job on an inactive unit.
      dead: ['inactive', 'failed', undefined].includes(state?.ActiveState) && !Number(state?.Job),
      enabled: state?.UnitFileState === 'enabled',
      startedWith: noted ? new Map(digests.map((line) => [line.slice(66), line.slice(0, 64)])) : undefined,
    };
  }

  /** Each service that has noted its inputs since the host booted, with their paths. */
  notedServices(): [name: string, inputs: string[]][] {
    const inputsIn = (note: string): string[] => this.output.lines(note).map((line) => line.slice(66));
    return this.output.names(STARTED).map((note) => [basename(note), inputsIn(note)]);
  }

  /** The digests with which a static pod is running: none, one, or two while it is being replaced. */
  pod(name: string): string[] {
    return this.output
      .lines('pods')
      .flatMap((line) => (line.startsWith(`${name}:`) ? [line.slice(name.length + 1)] : []));
  }

  healthy(name: string): boolean {
    return !this.output.values('unhealthy').includes(name) && this.astray(name).length === 0;
  }

  /** The routes and rules that are not as the service put them. */
  astray(name: string): string[] {
    return name === 'pod-network' ? this.output.values('astray') : [];
  }

  sysctl(name: string): string | undefined {
    return this.output.text(`/proc/sys/${name.replaceAll('.', '/')}`)?.trim();
  }

  groupId(name: string): string | undefined {
    return this.output.text(`group:${name}`)?.split(':')[2];
  }

  hasModule(name: string): boolean {
    if (name === 'br_netfilter') return this.output.text('bridge-filter') !== undefined;
    return (
      this.output.lines('modules').includes(name) ||
      this.output.lines('/proc/filesystems').some((line) => line.endsWith(`\t${name}`))
    );
  }

  hasImages(archive: string): boolean {
    const note = `${STATE}/images/${archive}`;
    const loaded = this.output.lines('images');
    // A containerd that is stopped cannot say, and is taken to have what it was given.
    const kept = (name: string): boolean => !this.unit('containerd').active || loaded.includes(name);
    return this.output.text(note) !== undefined && this.output.lines(note).every(kept);
  }
}

const SCRIPTS = {
  /** Does not wait for a commit in progress. */
  glance: script('facts', 'observe', 'observe-kept'),
  preflight: script('inspect', 'facts', 'observe', 'observe-kept'),
  settled: script('await-commit', 'facts', 'observe', 'observe-kept'),
};

export type Depth = keyof typeof SCRIPTS;

/** The slow parts of a look at a host. A service that is not asked counts as healthy. */
export interface Focus {
  health: string[] | '*';
  images: boolean;
  /** What each directory that is asked about holds. */
  entries?: boolean;
}

export async function observe(
  context: Context,
  remote: Remote,
  questions: Question[],
  depth: Depth,
  { health, images, entries }: Focus = { health: '*', images: true },
): Promise<Observation> {
  const all = new Set<Question>([...questions, `content\t${INVENTORY}`, 'unit\tcontainerd']);
  const args = [[health].flat().join(' '), images ? 'yes' : '', entries ? 'yes' : ''];
  const output = await read(context, remote, SCRIPTS[depth], { args, stdin: [...all, ''].join('\n') });
  // Without this, a systemd that is starting or stopping would look like one with nothing running.
  if (output.text('units') === undefined && (depth !== 'preflight' || output.text('init') !== undefined)) {
    throw new SlipwayError(`systemd on ${remote.name} does not answer`, { transient: true, check: 'systemd' });
  }
  return new Observation(output);
}
