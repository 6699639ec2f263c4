// Salt pillars in, a cluster file out.
import { stat } from 'node:fs/promises';
import { DEFAULT_VERSION, kubernetesVersion } from '../../schemas/cluster/versions.js';
import { InputError } from '../../schemas/failure.js';
import { describeIssues } from '../../schemas/issues.js';
import { START } from '../problem.js';
import { kubernetesName, type Context, type ImportOptions } from './context.js';
import { Draft } from './draft.js';
import { finish } from './finish.js';
import { importFormula } from './formula.js';
import { draftedHosts, hostsOf, type Host } from './hosts.js';
import { Key } from './key.js';
import { minionsOf, type Minion } from './minions.js';
import { Overlay } from './overlay.js';
import { readGrains, readLayers, type Layer } from './read.js';
import { Report, type UnusedKey } from './report.js';
import { importSaltbase, SALTBASE_KEYS } from './saltbase.js';
import { secretsDirectory, writeWithSecrets } from '../write-new.js';

export type { ImportOptions } from './context.js';

export interface Imported {
  file: string;
  secrets: string[];
  mapped: { key: string; field: string }[];
  warnings: string[];
  unused: UnusedKey[];
}

async function checkOptions({ kubernetesVersion: version, fileRoot }: ImportOptions): Promise<void> {
  const { error } = kubernetesVersion.optional().safeParse(version);
  if (error) throw new InputError(`--kubernetes-version: ${describeIssues(error)}`);
  if (fileRoot !== undefined && !(await stat(fileRoot).catch(() => undefined))?.isDirectory()) {
    throw new InputError(`--file-root: ${fileRoot} is not a directory.`);
  }
}

/** The minion whose pillar speaks for the cluster. */
function leaderOf(minions: Minion[], nowhere: Key): Minion | undefined {
  const isSaltbase = ({ pillar }: Minion): boolean =>
    !pillar.at('kubernetes').exists && SALTBASE_KEYS.some((key) => pillar.at(key).exists);
  const leader = minions.find(({ master }) => master) ?? minions.find(isSaltbase);
  if (leader) return leader;
  const master = (minions[0]?.pillar ?? nowhere).at('kubernetes.master');
  const seen = minions.some(({ pool }) => pool)
    ? "is missing: this is a worker node's pillar"
    : 'is missing or disabled';
  return master.refuse(seen, "Give a master's pillar too, which has the cluster's settings.");
}

/** The old version is kept only where it is a supported one. */
function versionOf(options: ImportOptions, pillar: Key, overlay: Overlay | undefined): string {
  const source = pillar.at('kubernetes.common.hyperkube.image').or(pillar.at('kube-controller-manager_docker_tag'));
  const old = /(?:^|:)v?(\d+\.\d+\.\d+)[^:/]*$/.exec(source.text() ?? '')?.[1];
  const wishes = [options.kubernetesVersion, overlay?.keyOf(['kubernetes', 'version'])?.text(), old];
  const version = wishes.map((each) => kubernetesVersion.safeParse(each).data).find(Boolean) ?? DEFAULT_VERSION;
  if (version !== old) {
    source.translate(
      `Kubernetes ${old ?? 'of this image'} becomes ${version}, from the official releases. --kubernetes-version chooses.`,
    );
  }
  return version;
}

function importHosts(context: Context, hosts: Host[], overlay: Overlay | undefined): void {
  const { draft, report, pillar } = context;
  if (overlay?.keyOf(['hosts'])) {
    overlay.applyTo(draft, (field) => field === 'hosts');
    const given = new Set(draftedHosts(context).map(({ name }) => name));
    for (const { name, source } of hosts)
      if (!given.has(name)) source.warn(`${name} is left out: --hosts lists the machines.`);
  } else if (hosts.length > 0) {
    for (const { name, address, role, source } of hosts) draft.push('hosts', { name, address, role }, source);
    report.warnings.add(
      "The hosts are the old cluster's own machines. Change them, or give new ones with --hosts FILE.",
    );
  } else {
    pillar.refuse('the pillar names no machine', 'List the hosts with --hosts FILE, as in a cluster file.');
  }
}

function importGrains({ grains }: Context): void {
  const family = grains.at('os_family');
  if (!['Debian', 'RedHat', undefined].includes(family.text()))
    family.warn('Slipway runs only on the Debian and RedHat families.');
  if (grains.at('noservices').isOn()) grains.at('noservices').warn('is an option now: slipway apply --no-services.');
}

/** Throws an `InputError`, having written nothing, unless the result is a valid cluster file. */
export async function importPillars(options: ImportOptions): Promise<Imported> {
  await checkOptions(options);
  const report = new Report();
  const layers: Layer[][] = [];
  for (const file of options.pillars) layers.push(await readLayers(file, report));
  const grainsData = options.grains === undefined ? undefined : await readGrains(options.grains, report);
  const overlay = options.hosts === undefined ? undefined : await Overlay.read(options.hosts, report);
  const start = { file: options.pillars[0] ?? '', at: START };

  const minions = minionsOf(layers.flat(), report);
  const nowhere = new Key(report, undefined, [], start);
  const { pillar = nowhere, master } = leaderOf(minions, nowhere) ?? {};
  report.check();

  const draft = new Draft(secretsDirectory(options.out));
  const grains = new Key(report, grainsData, ['grains'], grainsData ?? start);
  const context: Context = { options, draft, report, pillar, grains, version: versionOf(options, pillar, overlay) };
  const name = pillar.at(master ? 'kubernetes.common.cluster_name' : 'instance_prefix');
  Object.assign(draft.data, { apiVersion: 'slipway/v1', kind: 'Cluster', name: 'kubernetes' });
  draft.set('kubernetes.version', context.version);
  draft.set('name', kubernetesName(name)?.replaceAll('.', '-'), name);
  const hosts = master ? hostsOf(context, minions) : [];
  importHosts(context, hosts, overlay);
  await (master ? importFormula(context, minions, hosts) : importSaltbase(context));
  importGrains(context);
  overlay?.applyTo(draft, (field) => field !== 'hosts');
  if (options.kubernetesVersion) draft.set('kubernetes.version', context.version);
  // The pillar's own faults come first, as the rules of a cluster file would only repeat them in other words.
  report.check();

  const text = finish(context, overlay);
  if (draft.get('controlPlane.schedulable') === false && draftedHosts(context).every(({ role }) => role !== 'worker')) {
    report.warnings.add('The masters take no ordinary pods, and there is no worker node. Add some under hosts.');
  }
  for (const { data } of minions) report.sweep(data, []);
  if (grainsData) report.sweep(grainsData, grains.path);
  const secrets = await writeWithSecrets(options.out, text, draft.files);
  return {
    file: options.out,
    secrets,
    mapped: draft.mapped(),
    warnings: [...report.warnings],
    unused: report.unusedKeys(),
  };
}
