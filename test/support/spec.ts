import { assignMembers } from '../../render/addresses.js';
import { renderHost } from '../../render/host.js';
import { renderObjects } from '../../render/objects.js';
import { ASSUMED_FACTS, PLACEHOLDER_KEYS, type Cluster } from '../../render/view.js';
import { clusterSpec, type ClusterSpec } from '../../schemas/cluster/index.js';
import { mapReferences } from '../../schemas/cluster/map-references.js';
import { nodesOf, targetsOf } from '../../schemas/protocol/scope.js';

/** Hosts cp1, cp2… and w1, w2…, at addresses reserved for documentation. */
export function hostsOf(controlPlanes: number, workers: number) {
  const numbers = (count: number) => Array.from({ length: count }, (_, index) => index + 1);
  return [
    ...numbers(controlPlanes).map((n) => ({ name: `cp${n}`, address: `192.0.2.${n}`, role: 'control-plane' })),
    ...numbers(workers).map((n) => ({ name: `w${n}`, address: `192.0.2.${100 + n}`, role: 'worker' })),
  ];
}

/** A valid spec, of cp1 and w1 unless `fields` has hosts. */
export function specOf(fields: object = {}): ClusterSpec {
  const head = { apiVersion: 'slipway/v1', kind: 'Cluster', name: 'test', kubernetes: { version: '1.34.3' } };
  return clusterSpec.parse({ ...head, hosts: hostsOf(1, 1), ...fields });
}

export const targetsIn = (spec: ClusterSpec) => targetsOf(spec.hosts, { addresses: {}, hostKeys: {} });
export const membersOf = (spec: ClusterSpec) => assignMembers(spec.network.podCidr, targetsIn(spec), []);

function resolved({ hosts, ssh, ...settings }: ClusterSpec, valueOf: (name: string) => string) {
  return mapReferences(clusterSpec, settings, (reference) => valueOf(Object.values(reference)[0]!)) as Cluster;
}

const valueOf = (name: string) => `value-of-${name}`;

/** A host's resources by step. The reference `{ env: X }` has the value `value-of-X`. */
export function resourcesOf(spec: ClusterSpec, name: string, { facts = {}, keys = PLACEHOLDER_KEYS } = {}) {
  const host = targetsIn(spec).find((each) => each.name === name)!;
  const cluster = resolved(spec, valueOf);
  const view = { cluster, host, members: membersOf(spec), facts: { ...ASSUMED_FACTS, ...facts }, keys };
  return renderHost(
    view,
    resolved(spec, () => '<masked>'),
  );
}

export function objectsOf(spec: ClusterSpec) {
  const cluster = resolved(spec, valueOf);
  const hosts = nodesOf(targetsIn(spec), spec.hosts);
  return renderObjects({ cluster, hosts, members: membersOf(spec), upstreams: 'host' });
}
