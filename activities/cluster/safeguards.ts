import { familiesOf, nodeAddressesOf } from '../../render/addresses.js';
import { isControlPlane } from '../../render/view.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import { isWithin } from '../../schemas/protocol/inputs.js';
import type { Leaver, Problem, Target } from '../../schemas/protocol/scope.js';
import type { ClusterRecord } from '../../schemas/stored/record.js';
import { isEstablished, type ClusterState, type Copy } from '../store/state.js';
import type { OpenRequest } from './open.js';

const IMMUTABLE: Record<string, (spec: ClusterSpec) => string> = {
  'network.podCidr': ({ network }) => network.podCidr,
  'network.serviceCidr': ({ network }) => network.serviceCidr,
  'network.dnsDomain': ({ network }) => network.dnsDomain,
  'network.plugin': ({ network }) => network.plugin,
  etcd: ({ etcd }) => (etcd.external ? 'external' : 'managed'),
};

function specProblems({ spec: before, unfinished }: ClusterRecord, { spec, purpose }: OpenRequest): string[] {
  const fixed = Object.entries(IMMUTABLE)
    .filter(([, of]) => of(before) !== of(spec))
    .map(
      ([field, of]) => `${field} is ${of(before)} and cannot become ${of(spec)}. Put it back, or build a new cluster.`,
    );
  if (unfinished && ![unfinished.workflow, 'service', 'restore'].includes(purpose)) {
    return [...fixed, `the last ${unfinished.workflow} is unfinished. Run slipway ${unfinished.workflow} again first.`];
  }
  const versions = (['kubernetes', 'etcd'] as const)
    .filter((part) => before[part].version !== spec[part].version)
    .map((part) =>
      purpose === 'restore'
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
    if (!member) return purpose === 'apply' ? [] : [`${name} is not a member yet. Only slipway apply adds a host.`];
    if (member.role !== role) return [`${name} is a ${member.role} host, and a host's role cannot change. ${instead}`];
    const wanted = nodeAddressesOf(target);
    return familiesOf(member).flatMap(({ address }, family) =>
      (wanted[family] ?? address) === address
        ? []
        : [`${name} has the node address ${address}, which cannot become ${wanted[family]}. ${instead}`],
    );
  });
}

/** A minority may be the side of a partition that has missed a run. */
function majorityProblems(
  { record, copies }: ClusterState,
  { spec, takeOver }: OpenRequest,
  leaving: Leaver[],
): string[] {
  const members = (record?.members ?? []).filter(isControlPlane);
  const heard = [...copies.map(({ remote }) => remote), ...leaving.filter(({ alive }) => alive)];
  const count = members.filter(({ name }) => heard.some((host) => host.name === name)).length;
  if (count <= members.length / 2 && !takeOver) {
    return [
      `only ${count} of the ${members.length} control-plane hosts can be reached, which is no majority. ` +
        'Bring the others back, or rebuild from one with slipway restore --survivor.',
    ];
  }
  return !spec.etcd.external && record?.founded && !copies.some((copy) => copy.hasEtcdData)
    ? ["no control-plane host in the file has etcd's data. Use slipway restore, or slipway reset to begin again."]
    : [];
}

function limitProblems({ record }: ClusterState, { spec, limit }: OpenRequest): string[] {
  const hosts = [...spec.hosts, ...(record?.spec.hosts ?? [])];
  const unknown = (limit ?? []).filter((name) => !hosts.some((host) => isWithin([name], host)));
  if (unknown.length > 0) return [`the limit names ${unknown.join(', ')}, but there is no such host or group.`];
  return !record?.founded && spec.hosts.some((host) => isControlPlane(host) && !isWithin(limit, host))
    ? ["a cluster's first run needs every control-plane host. Widen the limit."]
    : [];
}

function copyProblem({ record, keys }: ClusterState, copy: Copy, { spec, purpose }: OpenRequest): Problem[] {
  const host = copy.remote.name;
  if (copy.record && copy.record.uid !== record?.uid) {
    const message = `this host belongs to the cluster ${copy.record.name} (${copy.record.uid}). Use another host, or reset that cluster.`;
    return [{ host, check: 'other-cluster', message }];
  }
  if (['upgrade', 'repair'].includes(purpose) && !spec.etcd.external && (!copy.hasEtcdData || copy.isLearner)) {
    return [{ host, check: 'safeguards', message: 'it is no member of etcd. Only slipway apply makes it one.' }];
  }
  if (record && !keys && copy.hasEtcdData) {
    return [
      { host, check: 'safeguards', message: "it has etcd data, but no control-plane host has the cluster's keys." },
    ];
  }
  return [];
}

/** What a run refuses to do to the cluster that the control-plane hosts remember. */
export function safeguards(state: ClusterState, request: OpenRequest, targets: Target[], leaving: Leaver[]): Problem[] {
  const { record } = state;
  const messages = limitProblems(state, request);
  if (record && isEstablished(state)) {
    messages.push(...specProblems(record, request));
    if (request.purpose !== 'restore')
      messages.push(...memberProblems(record, request, targets), ...majorityProblems(state, request, leaving));
    if (!record.founded && leaving.length > 0)
      messages.push('the cluster is half built, so no host can leave it. Run slipway rollback first.');
  }
  return [
    ...state.copies.flatMap((copy) => copyProblem(state, copy, request)),
    ...messages.map((message): Problem => ({ check: 'safeguards', message })),
  ];
}
