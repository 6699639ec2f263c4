// Rules that span fields, other than those on the network and the control plane.
import type { z } from 'zod';
import { issueText, suggest, type FieldPath, type Problem } from '../issues.js';
import { addonRules } from './addons/rules.js';
import { CONTROL_PLANE_RULES } from './control-plane-rules.js';
import { NETWORK_RULES } from './network-rules.js';
import { itemsThatPassed, passedGiven, repeats, type Passed, type Rule } from './rule.js';
import type { ClusterSpec, HostSpec, Taint } from './spec.js';

export const SYSTEM_NAMESPACES = ['default', 'kube-system', 'kube-public', 'kube-node-lease'];

function* distinctNames(spec: ClusterSpec, passed: Passed): Iterable<Problem> {
  const hosts = itemsThatPassed(passed, ['hosts'], () => spec.hosts, ['name']);
  for (const [{ index, name }, first] of repeats(hosts, ({ name }) => name)) {
    const message = `${name} is also the name of hosts[${first.index}]`;
    yield { path: ['hosts', index, 'name'], message, fix: 'Give each host its own name.' };
  }
}

function* distinctSshEndpoints(spec: ClusterSpec, passed: Passed): Iterable<Problem> {
  const routePassed = (...path: FieldPath): boolean =>
    passed(...path, 'port') && passed(...path, 'bastion', 'address') && passed(...path, 'bastion', 'port');
  const routeTo = ({ address, ssh }: HostSpec): string => {
    const { port = 22, bastion } = { ...spec.ssh, ...ssh };
    return [address, port, bastion?.address, bastion?.port ?? 22].join(' ').toLowerCase();
  };
  if (!routePassed('ssh')) return;
  const hosts = itemsThatPassed(passed, ['hosts'], () => spec.hosts, ['address']);
  const reachable = hosts.filter(({ index }) => routePassed('hosts', index, 'ssh'));
  for (const [{ index, address }, first] of repeats(reachable, routeTo)) {
    const message = `${address} is also the SSH address of hosts[${first.index}], with the same port and bastion`;
    yield { path: ['hosts', index, 'address'], message, fix: 'List each machine once.' };
  }
}

function* someControlPlane(spec: ClusterSpec, passed: Passed): Iterable<Problem> {
  if (!passed('hosts')) return;
  if (spec.hosts.every((host, index) => passed('hosts', index, 'role') && host.role === 'worker')) {
    yield { path: ['hosts'], message: 'has no control plane', fix: 'Give at least one host "role: control-plane".' };
  }
}

function* knownGroups(spec: ClusterSpec, passed: Passed): Iterable<Problem> {
  if (!passed('groups')) return;
  const names = Object.keys(spec.groups);
  for (const { index, group } of itemsThatPassed(passed, ['hosts'], () => spec.hosts, ['group'])) {
    if (group === undefined || Object.hasOwn(spec.groups, group)) continue;
    const meant = suggest(group, names.slice(0, 100));
    const fix = meant ? `Did you mean ${meant}?` : 'Define it there, or remove this field.';
    yield { path: ['hosts', index, 'group'], message: `${group} is not under groups`, fix };
  }
}

function* distinctTaints(spec: ClusterSpec, passed: Passed): Iterable<Problem> {
  const owners: [FieldPath, { taints: Taint[] }][] = [];
  if (passed('hosts')) spec.hosts.forEach((host, index) => owners.push([['hosts', index], host]));
  if (passed('groups')) Object.entries(spec.groups).forEach(([name, group]) => owners.push([['groups', name], group]));
  for (const [path, owner] of owners) {
    const taints = itemsThatPassed(passed, [...path, 'taints'], () => owner.taints, ['key', 'effect']);
    for (const [{ index }, first] of repeats(taints, ({ key, effect }) => `${key}:${effect}`)) {
      const message = `has the same key and effect as taints[${first.index}]`;
      yield { path: [...path, 'taints', index], message, fix: 'Keep one of them.' };
    }
  }
}

function* systemNamespacesStay(spec: ClusterSpec, passed: Passed): Iterable<Problem> {
  for (const name of SYSTEM_NAMESPACES) {
    if (passed('namespaces', name) && spec.namespaces[name] === 'absent') {
      const message = 'is a system namespace and cannot be absent';
      yield { path: ['namespaces', name], message, fix: 'Remove this entry.' };
    }
  }
}

function* usableRegistrySecrets(spec: ClusterSpec, passed: Passed): Iterable<Problem> {
  const secrets = itemsThatPassed(passed, ['registrySecrets'], () => spec.registrySecrets, ['name', 'namespace']);
  for (const { index, namespace, state, dockerConfig } of secrets) {
    if (state !== 'present') continue;
    if (dockerConfig === undefined) {
      const fix = 'Add it, as { file: PATH } or { env: NAME }, or set "state: absent".';
      yield { path: ['registrySecrets', index, 'dockerConfig'], message: 'is missing', fix };
    }
    if (passed('namespaces', namespace) && spec.namespaces[namespace] === 'absent') {
      const fix = 'Remove the secret, or keep the namespace.';
      yield { path: ['registrySecrets', index, 'namespace'], message: `${namespace} is marked absent`, fix };
    }
  }
  for (const [{ index, namespace, name }, first] of repeats(secrets, (each) => `${each.namespace}/${each.name}`)) {
    const message = `${namespace}/${name} is also registrySecrets[${first.index}]`;
    yield { path: ['registrySecrets', index, 'name'], message, fix: 'Keep one of them.' };
  }
}

function* etcdCertWithKey(spec: ClusterSpec, passed: Passed): Iterable<Problem> {
  if (!passed('etcd', 'external')) return;
  const { cert, key } = spec.etcd.external ?? {};
  if ((cert === undefined) === (key === undefined)) return;
  const [given, missing] = key === undefined ? ['cert', 'key'] : ['key', 'cert'];
  yield { path: ['etcd', 'external', given], message: `is set without ${missing}`, fix: 'Set both, or neither.' };
}

function* proxyHasUrl(spec: ClusterSpec, passed: Passed): Iterable<Problem> {
  if (passed('proxy') && spec.proxy && spec.proxy.http === undefined && spec.proxy.https === undefined) {
    yield { path: ['proxy'], message: 'names no proxy', fix: 'Set http or https, or remove the section.' };
  }
}

const RULES: Rule[] = [
  distinctNames,
  distinctSshEndpoints,
  someControlPlane,
  knownGroups,
  distinctTaints,
  ...NETWORK_RULES,
  addonRules,
  systemNamespacesStay,
  usableRegistrySecrets,
  ...CONTROL_PLANE_RULES,
  etcdCertWithKey,
  proxyHasUrl,
];

export function checkAcrossFields(spec: ClusterSpec, context: z.RefinementCtx): void {
  const passed = passedGiven(context.issues);
  for (const rule of RULES) {
    for (const { path, ...found } of rule(spec, passed)) {
      context.addIssue({ code: 'custom', path, message: issueText(found) });
    }
  }
}
