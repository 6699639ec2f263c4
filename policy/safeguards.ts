import { familiesOf, nodeAddressesOf } from '../render/addresses.js';
import { isControlPlane } from '../render/view.js';
import type { ClusterSpec } from '../schemas/cluster/index.js';
import type { OpenRequest } from '../schemas/protocol/findings.js';
import { isWithin } from '../schemas/protocol/inputs.js';
import type { Leaver, Problem, Purpose, Target } from '../schemas/protocol/scope.js';
import type { Adoption } from '../schemas/stored/keys.js';
import { versionsOf, type ClusterRecord } from '../schemas/stored/record.js';
import { refusalIn } from './adoption.js';
import { kindOf, KINDS } from './kinds.js';
import { versionProblems } from './route.js';
import { unfinishedOf } from './unfinished.js';
import { describeOtherCluster, describeRun } from './wording.js';

/** What one control-plane host that answers has. */
export interface ControlPlaneState {
  name: string;
  record: ClusterRecord | undefined;
  /** Any of the hosts has the cluster's keys. */
  hasKeys: boolean;
  hasEtcdData: boolean;
  isLearner: boolean;
}

interface Stored {
  /** The latest of the copies. */
  record: ClusterRecord | undefined;
  copies: ControlPlaneState[];
  adoption?: Adoption['stage'] | undefined;
}

/** Whether a cluster has got far enough that its shape is fixed. */
export function isEstablished({
  record,
  copies,
}: Pick<Stored, 'record'> & { copies: { hasEtcdData: boolean }[] }): boolean {
  return record !== undefined && (record.founded || copies.some((copy) => copy.hasEtcdData));
}

const IMMUTABLE: Record<string, (spec: ClusterSpec) => string> = {
  'network.podCidr': ({ network }) => network.podCidr,
  'network.serviceCidr': ({ network }) => network.serviceCidr,
  'network.dnsDomain': ({ network }) => network.dnsDomain,
  'network.plugin': ({ network }) => network.plugin,
  etcd: ({ etcd }) => (etcd.external ? 'external' : 'managed'),
};

/** A file may finish a removal or a reset, or take it back. Upkeep would do half of either with nobody's leave. */
function mustWait({ unfinished }: ClusterRecord, purpose: Purpose): boolean {
  const { runsAnyTime, goal } = KINDS[purpose];
  return !runsAnyTime && (unfinished ? unfinished.workflow !== purpose : goal === 'applied');
}

function specProblems(record: ClusterRecord, { spec, purpose }: OpenRequest): string[] {
  const [before, unfinished] = [record.spec, unfinishedOf(record)];
  const fixed = Object.entries(IMMUTABLE)
    .filter(([, of]) => of(before) !== of(spec))
    .map(
      ([field, of]) => `${field} is ${of(before)} and cannot become ${of(spec)}. Put it back, or build a new cluster.`,
    );
  // Nobody is sent to an upgrade without hearing why it would refuse their file.
  const outOfReach = KINDS[purpose].fromSavedData
    ? []
    : versionProblems(versionsOf(before), versionsOf(spec), !!spec.etcd.external);
  if (unfinished && mustWait(record, purpose)) {
    const finishIt = `the last ${unfinished.what} is unfinished. Finish it first with: ${unfinished.command}`;
    return [...fixed, ...(unfinished.what === 'upgrade' ? outOfReach : []), finishIt];
  }
  if (outOfReach.length > 0) return [...fixed, ...outOfReach];
  const versions = (['kubernetes', 'etcd'] as const)
    .filter((part) => before[part].version !== spec[part].version)
    .map((part) =>
      KINDS[purpose].fromSavedData
        ? `the saved data is of ${part}.version ${before[part].version}. Put that in the file.`
        : `${part}.version is ${before[part].version}. To change it to ${spec[part].version}, run slipway upgrade.`,
    );
  return [...fixed, ...versions];
}

function memberProblems({ members }: ClusterRecord, { purpose }: OpenRequest, targets: Target[]): string[] {
  const known = new Map(members.map((member) => [member.name, member]));
  return targets.flatMap((target) => {
    const { name, role } = target;
    const member = known.get(name);
    const instead = 'Remove the host in one run, and add it in the next.';
    if (!member)
      return KINDS[purpose].addsHosts ? [] : [`${name} is not a member yet. Only slipway apply adds a host.`];
    if (member.role !== role) return [`${name} is a ${member.role} host, and a host's role cannot change. ${instead}`];
    const wanted = nodeAddressesOf(target);
    return familiesOf(member).flatMap(({ address }, family) =>
      (wanted[family] ?? address) === address
        ? []
        : [`${name} has the node address ${address}, which cannot become ${wanted[family]}. ${instead}`],
    );
  });
}

/** How many of the control-plane hosts can be reached, if that is no majority. */
function minorityOf({ record, copies }: Stored, leaving: Leaver[]): string | undefined {
  // One that a removal has cleaned already has no record, and is missed by nobody.
  const isGoing = (name: string): boolean =>
    !!record?.removing?.hosts.includes(name) && leaving.some((host) => host.name === name && !host.alive);
  const members = (record?.members ?? []).filter((member) => isControlPlane(member) && !isGoing(member.name));
  const heard = [...copies, ...leaving.filter(({ alive }) => alive)];
  const count = members.filter(({ name }) => heard.some((host) => host.name === name)).length;
  return count <= members.length / 2 ? `only ${count} of the ${members.length} control-plane hosts` : undefined;
}

function dataProblems({ record, copies }: Stored, { spec }: OpenRequest): string[] {
  return !spec.etcd.external && record?.founded && !copies.some((copy) => copy.hasEtcdData)
    ? ["no control-plane host in the file has etcd's data. Use slipway restore, or slipway reset to begin again."]
    : [];
}

/** A run that never wrote its end has not said which hosts it reached, so upkeep has nothing to go by. */
function upkeepProblems({ runs, applied }: ClusterRecord, { purpose }: OpenRequest): string[] {
  const last = runs.findLast(({ workflow, outcome }) => kindOf(workflow).goal === 'file' && outcome !== 'rolled-back');
  return KINDS[purpose].goal === 'applied' && applied && last && !last.finishedAt
    ? [
        `${describeRun(last)} has not ended, so it is not known which hosts have its changes. Finish it, or roll it back.`,
      ]
    : [];
}

function limitProblems({ record }: Stored, { spec, limit }: OpenRequest): string[] {
  const hosts = [...spec.hosts, ...(record?.spec.hosts ?? [])];
  const unknown = (limit ?? []).filter((name) => !hosts.some((host) => isWithin([name], host)));
  if (unknown.length > 0) return [`the limit names ${unknown.join(', ')}, but there is no such host or group.`];
  return !record?.founded && spec.hosts.some((host) => isControlPlane(host) && !isWithin(limit, host))
    ? ["a cluster's first run needs every control-plane host. Widen the limit."]
    : [];
}

function copyProblem({ record }: Stored, copy: ControlPlaneState, { spec, purpose }: OpenRequest): Problem[] {
  const host = copy.name;
  if (copy.record && copy.record.uid !== record?.uid) {
    const message = describeOtherCluster({ cluster: copy.record.name, uid: copy.record.uid }, spec.name);
    return [{ host, check: 'other-cluster', message }];
  }
  if (KINDS[purpose].needsEtcd && !spec.etcd.external && (!copy.hasEtcdData || copy.isLearner)) {
    return [{ host, check: 'safeguards', message: 'it is no member of etcd. Only slipway apply makes it one.' }];
  }
  if (record && !copy.hasKeys && copy.hasEtcdData) {
    return [
      { host, check: 'safeguards', message: "it has etcd data, but no control-plane host has the cluster's keys." },
    ];
  }
  return [];
}

/** What a run refuses to do to the cluster that the control-plane hosts remember, and what it does only by taking over. */
export function safeguards(
  state: Stored,
  request: OpenRequest,
  targets: Target[],
  leaving: Leaver[],
): { problems: Problem[]; waived: string[] } {
  const { record } = state;
  const [messages, waived] = [limitProblems(state, request), [] as string[]];
  if (record && isEstablished(state)) {
    const { runsAnyTime, runsWhileHeld } = KINDS[request.purpose];
    if (state.adoption && !runsAnyTime && !runsWhileHeld && !record.unfinished)
      messages.push(refusalIn(state.adoption));
    if (runsWhileHeld && leaving.length > 0)
      messages.push(`${leaving[0]?.name} is not in the file, and no host can leave until the adoption is finished.`);
    messages.push(...specProblems(record, request), ...upkeepProblems(record, request));
    if (!KINDS[request.purpose].fromSavedData) {
      // A minority may be the side of a partition that has missed a run.
      const minority = minorityOf(state, leaving);
      const noMajority =
        `${minority} can be reached, which is no majority. ` +
        'Bring the others back, or rebuild from one with slipway restore --survivor.';
      const isRefused = minority && !request.takeOver;
      messages.push(
        ...memberProblems(record, request, targets),
        ...(isRefused ? [noMajority] : dataProblems(state, request)),
      );
      if (minority && request.takeOver)
        waived.push(`waive the majority safeguard, and go on with ${minority}, whose record may be out of date`);
    }
    if (!record.founded && leaving.length > 0)
      messages.push('the cluster is half built, so no host can leave it. Run slipway rollback first.');
  }
  const problems = messages.map((message): Problem => ({ check: 'safeguards', message }));
  return { problems: [...state.copies.flatMap((copy) => copyProblem(state, copy, request)), ...problems], waived };
}
