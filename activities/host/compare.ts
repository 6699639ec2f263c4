import { LOGS } from '../../render/binaries.js';
import { manifestPath, PROXY_SETTINGS } from '../../render/paths.js';
import { file, SECRET_MODE, type Resource } from '../../render/resource.js';
import type { HostFacts } from '../../schemas/facts.js';
import type { HostStep } from '../../schemas/steps.js';
import type { KeyBundle, KeyPair } from '../../schemas/stored/keys.js';
import type { Artifacts } from '../artifacts/index.js';
import { issue, wasIssuedBefore, whyReissue } from '../pki/index.js';
import type { Change } from '../remote/change.js';
import { sha256, type Operation } from '../remote/commit.js';
import { STATE } from '../remote/script.js';
import { keyedDigest } from '../secrets/resolve.js';
import { flagChecks } from './compare-flags.js';
import {
  compareAbsent,
  compareBinary,
  compareDirectory,
  compareFile,
  compareLink,
  compareLog,
  type Of,
} from './compare-paths.js';
import {
  compareKubeadmPod,
  comparePod,
  compareService,
  compareStoppedPod,
  compareStoppedService,
  sideBySide,
} from './compare-services.js';
import { ancestorsOf, INVENTORY, type Observation } from './observe.js';
import { giveBack } from './originals.js';

/** Stands for a pair that is yet to be issued. It is the same every time, so a plan's digest holds still. */
const UNISSUED: KeyPair = { cert: '<new certificate>', key: '<new key>' };

interface Comparison {
  resources: Map<HostStep, Resource[]>;
  seen: Observation;
  facts: HostFacts;
  keys: KeyBundle;
  artifacts: Artifacts;
  /** Paths that have an original, although the inventory does not list them. */
  orphans?: string[];
  /** How long a service may take to be healthy. */
  seconds: number;
  /** Certificates issued before this time are renewed, whether due or not. */
  renewBefore?: string | undefined;
}

export interface ChangeOptions {
  /** New certificates are real. */
  issuing?: boolean;
  /** The paths that earlier steps of the same commit make. This step's are added. */
  made?: Set<string>;
}

export function pathsOf(resource: Resource): string[] {
  if (resource.kind === 'certificate') return [`${resource.path}.crt`, `${resource.path}.key`];
  if (resource.kind === 'pod') return [manifestPath(resource.name)];
  return 'path' in resource ? [resource.path] : [];
}

/** Finds the changes that bring a host to its resources. Plan and apply both use it; only apply runs what it returns. */
export class HostComparison {
  private readonly all: Resource[];
  private readonly reissue = new Map<string, string | undefined>();
  /** The SHA-256 that each file will have once its step is done. */
  private readonly digests = new Map<string, string | undefined>();

  constructor(private readonly of: Comparison) {
    const { resources, seen, keys } = of;
    this.all = [...resources.values()].flat();
    for (const resource of this.all) {
      if (resource.kind === 'file') this.digests.set(resource.path, sha256(resource.content));
      if (resource.kind !== 'certificate') continue;
      const [cert, key] = pathsOf(resource).map((path) => seen.output.text(path));
      const why =
        whyReissue({ cert, key }, resource.spec, keys) ??
        (cert && of.renewBefore && wasIssuedBefore(cert, of.renewBefore) ? 'renewal' : undefined);
      this.reissue.set(resource.path, why);
      for (const path of pathsOf(resource)) this.digests.set(path, why ? 'unissued' : seen.path(path).digest);
    }
  }

  async changes(step: HostStep, { issuing = false, made = new Set() }: ChangeOptions = {}): Promise<Change[]> {
    if (step === 'cleanup') return this.leftovers();
    const resources = this.of.resources.get(step) ?? [];
    const each = await Promise.all(resources.map((resource) => this.compare(resource, issuing)));
    // The first moment at which the programs are there, and before any file that a running one would reload.
    const checks = step === 'binaries' ? flagChecks(this.of.seen, this.all, (path) => this.digests.get(path)) : [];
    return [...this.withParents(sideBySide(each.flat()), made), ...this.packages(resources), ...checks];
  }

  private async compare(resource: Resource, issuing: boolean): Promise<Change[]> {
    const { seen, facts, keys, artifacts, seconds } = this.of;
    switch (resource.kind) {
      case 'file':
        return compareFile(seen, resource);
      case 'log':
        return compareLog(seen, resource.path);
      case 'directory':
        return compareDirectory(seen, resource);
      case 'link':
        return compareLink(seen, resource);
      case 'binary':
        return compareBinary(seen, resource.path, await artifacts.binary({ ...resource, arch: facts.arch }));
      case 'certificate':
        return this.certificate(resource, issuing);
      case 'data': {
        if (seen.path(`${resource.path}/member/wal`).type !== 'absent') return [];
        const subject = `etcd's data in ${resource.path}`;
        // A commit point follows as soon as the member works.
        return [{ action: 'create', subject, irreversible: true, operations: [], undo: [resource] }];
      }
      case 'user':
        return seen.output.text(`passwd:${resource.name}`) === undefined
          ? [
              {
                action: 'install',
                subject: `the user ${resource.name}`,
                operations: [['user', resource.name]],
                undo: [],
              },
            ]
          : [];
      case 'module':
        return seen.hasModule(resource.name)
          ? []
          : [{ action: 'load', subject: `module ${resource.name}`, operations: [['module', resource.name]], undo: [] }];
      case 'sysctl':
        return this.sysctl(resource);
      case 'images':
        return this.images(resource);
      case 'service':
        return compareService(seen, resource, (path) => this.digests.get(path), seconds);
      case 'stopped-service':
        return compareStoppedService(seen, resource.name);
      case 'pod': {
        const inputs = resource.inputs.map((path) => this.digests.get(path) ?? '');
        return comparePod(seen, resource, keyedDigest(keys, resource.manifest(''), ...inputs), seconds);
      }
      case 'stopped-pod':
        return compareStoppedPod(seen, resource.name, seconds);
      case 'kubeadm-pod':
        return compareKubeadmPod(seen, resource, seconds);
      case 'package':
        return [];
    }
  }

  private async certificate({ path, spec }: Of<'certificate'>, issuing: boolean): Promise<Change[]> {
    const { seen, keys } = this.of;
    const why = this.reissue.get(path);
    const kept = { cert: seen.output.text(`${path}.crt`) ?? '', key: seen.output.text(`${path}.key`) ?? '' };
    const { cert, key } = why ? (issuing ? await issue(spec, keys) : UNISSUED) : kept;
    const files = [file(`${path}.key`, key, SECRET_MODE), file(`${path}.crt`, cert)];
    const changes = files.flatMap((each) => compareFile(seen, each, why === 'missing' ? spec.commonName : why));
    return changes.map((change) => ({ ...change, fingerprint: JSON.stringify(spec) }));
  }

  private sysctl({ name, value }: Of<'sysctl'>): Change[] {
    const before = this.of.seen.sysctl(name);
    if (before === value) return [];
    const undo: Change['undo'] = before === undefined ? [] : [{ kind: 'sysctl', name, before }];
    return [{ action: 'set', subject: `${name} = ${value}`, operations: [['sysctl', name, value]], undo }];
  }

  private async images({ version, components }: Of<'images'>): Promise<Change[]> {
    const { seen, facts, artifacts } = this.of;
    const { arch } = facts;
    const own = await Promise.all(components.map((name) => artifacts.componentImage({ version, arch, name })));
    const archives = [...(await artifacts.images(arch)), ...own.filter((archive) => archive !== undefined)];
    return [...new Map(archives.map((archive) => [archive.sha256, archive])).values()]
      .filter((archive) => !seen.hasImages(archive.sha256))
      .map((upload) => ({
        action: 'load',
        subject: `images from ${upload.name}`,
        fingerprint: upload.sha256,
        upload,
        operations: [['image', upload.sha256, JSON.stringify(upload.name)]],
        undo: [],
      }));
  }

  /** One change for all, since a package manager is slow to start. */
  private packages(resources: Resource[]): Change[] {
    const { seen, facts } = this.of;
    const unfinished = seen.output.text(`${STATE}/installing`)?.split(' ') ?? [];
    const found = seen.output.values('command');
    const names = resources
      .filter((resource) => resource.kind === 'package')
      .filter(({ name, provides }) => !found.includes(provides) || unfinished.includes(name))
      .map(({ name }) => name);
    if (names.length === 0) return [];
    const proxy = this.digests.has(PROXY_SETTINGS) ? PROXY_SETTINGS : '';
    const operation: Operation = ['packages', facts.family, names.join(' '), proxy];
    return [{ action: 'install', subject: names.join(', '), operations: [operation], undo: [] }];
  }

  /** Missing parents are changes of their own, so that undo removes them too. */
  private withParents(changes: Change[], made: Set<string>): Change[] {
    const { seen } = this.of;
    return changes.flatMap((change) => {
      const paths = change.undo.flatMap((entry) =>
        entry.kind === 'path' && entry.after.type !== 'absent' ? [entry.path] : [],
      );
      const parents = paths
        .flatMap(ancestorsOf)
        .filter((path) => seen.path(path).type !== 'directory' && !made.has(path));
      for (const path of [...parents, ...paths]) made.add(path);
      return [...parents.flatMap((path) => compareDirectory(seen, { kind: 'directory', path, mode: 0o755 })), change];
    });
  }

  private namesOf(kind: 'service' | 'stopped-service' | 'stopped-pod'): string[] {
    return this.all.flatMap((resource) => (resource.kind === kind ? [resource.name] : []));
  }

  /** What the inventory lists and no step wants any more. */
  unwanted(): { paths: string[]; services: string[] } {
    const { paths, adopted, services } = this.of.seen.inventory;
    // Somebody's manifest cannot come back while its pod must not run.
    const held = adopted.filter((path) => this.namesOf('stopped-pod').map(manifestPath).includes(path));
    const wantedPaths = new Set([...this.all.flatMap(pathsOf), ...held]);
    return {
      paths: paths.filter((path) => !wantedPaths.has(path)),
      services: services.filter((name) => !this.namesOf('service').includes(name)),
    };
  }

  private leftovers(): Change[] {
    const { seen, orphans = [] } = this.of;
    const { paths, services } = this.unwanted();
    // The steps before this one have dealt with these.
    const stopped = this.namesOf('stopped-service');
    const removed = this.namesOf('stopped-pod').map(manifestPath);
    const letGo = (path: string): Change[] => {
      const given = giveBack(seen, path);
      if (given) return [given];
      return removed.includes(path) || LOGS.includes(path) ? [] : compareAbsent(seen, path);
    };
    const wanted = [...this.all.flatMap(pathsOf), ...removed];
    const changes = [
      ...services.filter((name) => !stopped.includes(name)).flatMap((name) => compareStoppedService(seen, name)),
      ...paths.flatMap(letGo),
      ...orphans.filter((path) => !wanted.includes(path)).flatMap((path) => giveBack(seen, path) ?? []),
    ];
    if (changes.length > 0 || paths.length === 0) return changes;
    // While a path is listed, whatever somebody puts there would be taken for Slipway's.
    const why = `to let go of ${paths.join(', ')}`;
    return [{ action: 'update', subject: INVENTORY, why, operations: [], undo: [] }];
  }
}
