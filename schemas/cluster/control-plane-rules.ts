// Rules that span the fields of the control plane, of `auth` and of the daemons' flags.
import type { FieldPath, Problem } from '../issues.js';
import { COMPONENT_FIELDS } from './components.js';
import { CONFLICTING_FLAGS, replacementOf } from './flags.js';
import { itemsThatPassed, repeats, type Passed, type Rule } from './rule.js';
import type { ClusterSpec, ExtraArgs } from './spec.js';

/** Where Slipway keeps files of its own on a host. */
export const RESERVED = new RegExp(
  [
    '^/(var/lib/(slipway|etcd)|opt/slipway|etc/containerd|etc/kubernetes/(manifests|health|addons|pod-network))(/|$)',
    '^/etc/(default|systemd/system|logrotate\\.d)/(kube|etcd)',
    '^/etc/kubernetes/ssl(/(ca-|kube|apiserver-|etcd-|front-proxy-|service-account|user-server)|$)',
    '^/etc/kubernetes/(ssl/)?(admin|scheduler|controller-manager)\\.(kubeconfig|crt|key)$',
    '^/etc/kubernetes/((kubelet|kube-proxy)\\.(yaml|kubeconfig)|(authentication|encryption|audit-policy)\\.yaml)$',
    '^/etc/kubernetes/(virtual-ip\\.conf|api-proxy\\.cfg|resolv\\.conf|cloud-config\\.conf)$',
    '^/srv/kubernetes/(known_tokens\\.csv|abac-authz-policy\\.jsonl)$',
  ].join('|'),
);

function flagsByDaemon(spec: ClusterSpec, passed: Passed): [daemon: string, path: FieldPath, flags: ExtraArgs][] {
  const owners: [string, FieldPath, () => { extraArgs: ExtraArgs } | undefined][] = [
    ['kubelet', ['kubelet'], () => spec.kubelet],
    ['kube-proxy', ['kubeProxy'], () => spec.kubeProxy],
  ];
  for (const [field, daemon] of COMPONENT_FIELDS) {
    owners.push([daemon, ['controlPlane', field], () => spec.controlPlane[field]]);
  }
  for (const name of passed('groups') ? Object.keys(spec.groups) : []) {
    owners.push(['kubelet', ['groups', name, 'kubelet'], () => spec.groups[name]?.kubelet]);
  }
  return owners
    .filter(([, path]) => passed(...path, 'extraArgs'))
    .map(([daemon, path, owner]) => [daemon, [...path, 'extraArgs'], owner()?.extraArgs ?? {}]);
}

function* currentFlags(spec: ClusterSpec, passed: Passed): Iterable<Problem> {
  if (!passed('kubernetes', 'version')) return;
  const { version } = spec.kubernetes;
  for (const [daemon, path, flags] of flagsByDaemon(spec, passed)) {
    for (const name of Object.keys(flags).filter((flag) => flags[flag] !== null)) {
      const fix = replacementOf(daemon, name, version);
      if (fix) yield { path: [...path, name], message: `is not a flag of ${daemon} ${version}`, fix };
      const conflict = CONFLICTING_FLAGS.find(({ flag, rival }) => flag.test(name) && flags[rival] === undefined);
      if (conflict && daemon === 'kube-apiserver') {
        const message = `cannot be used with ${conflict.rival}, which Slipway sets`;
        yield { path: [...path, name], message, fix: conflict.instead };
      }
    }
  }
}

function* ownExtraFiles(spec: ClusterSpec, passed: Passed): Iterable<Problem> {
  const files = COMPONENT_FIELDS.flatMap(([field]) => {
    const list = ['controlPlane', field, 'extraFiles'];
    const items = itemsThatPassed(passed, list, () => spec.controlPlane[field].extraFiles, ['path']);
    return items.map(({ index, path, content }) => ({ at: [...list, index, 'path'], path, content }));
  });
  for (const { at } of files.filter(({ path }) => RESERVED.test(path))) {
    const fix = 'Choose another, such as one in /etc/kubernetes/extra.';
    yield { path: at, message: 'is a path that Slipway keeps for itself', fix };
  }
  for (const [{ at, path, content }, first] of repeats(files, ({ path }) => path)) {
    if (JSON.stringify(content) === JSON.stringify(first.content)) continue;
    yield { path: at, message: `${path} is listed before with other content`, fix: 'Give each file its own path.' };
  }
}

function* distinctMounts(spec: ClusterSpec, passed: Passed): Iterable<Problem> {
  for (const [field] of COMPONENT_FIELDS) {
    const list = ['controlPlane', field, 'extraVolumes'];
    const volumes = itemsThatPassed(passed, list, () => spec.controlPlane[field].extraVolumes, ['hostPath']);
    for (const [{ index }, first] of repeats(volumes, ({ hostPath, mountPath }) => mountPath ?? hostPath)) {
      const message = `is mounted at the same path as extraVolumes[${first.index}]`;
      yield { path: [...list, index], message, fix: 'Keep one of them.' };
    }
  }
}

function* workableAudit(spec: ClusterSpec, passed: Passed): Iterable<Problem> {
  const at = ['controlPlane', 'apiServer', 'audit'];
  const audit = passed(...at, 'rules') && passed(...at, 'path') ? spec.controlPlane.apiServer.audit : undefined;
  if (audit?.policy && audit.rules.length > 0) {
    yield { path: [...at, 'policy'], message: 'is set along with rules', fix: 'Keep one of them.' };
  }
  // A static pod has the log's whole directory mounted, which would hide the image's own.
  if (audit && /^(\/(usr(\/local(\/bin)?)?|etc|lib|lib64))?\/[^/]+$/.test(audit.path)) {
    const fix = 'Give the log a directory of its own, as in /var/log/kubernetes/audit.log.';
    yield { path: [...at, 'path'], message: 'is in a system directory', fix };
  }
}

function* workableAuthModes(spec: ClusterSpec, passed: Passed): Iterable<Problem> {
  const path = ['auth', 'modes'];
  if (!passed(...path) || !spec.auth.modes.every((_, index) => passed(...path, index))) return;
  const modes = new Set(spec.auth.modes);
  if (modes.size < spec.auth.modes.length) yield { path, message: 'repeats a mode', fix: 'List each once.' };
  if (!modes.has('AlwaysAllow') && !(modes.has('Node') && modes.has('RBAC'))) {
    const message = "would lock out the cluster's own components";
    yield { path, message, fix: 'List both Node and RBAC, or AlwaysAllow.' };
  }
  if (!passed('auth', 'abacPolicy') || modes.has('ABAC') === spec.auth.abacPolicy.length > 0) return;
  yield modes.has('ABAC')
    ? { path, message: 'has ABAC, but there is no policy', fix: 'Add auth.abacPolicy, or remove the mode.' }
    : { path: ['auth', 'abacPolicy'], message: 'has no effect', fix: 'Write "modes: [Node, RBAC, ABAC]" beside it.' };
}

function* namedProxy(spec: ClusterSpec, passed: Passed): Iterable<Problem> {
  const path = ['auth', 'requestHeader', 'allowedNames'];
  const proxy = passed(...path) ? spec.auth.requestHeader : undefined;
  if (proxy?.ca && proxy.allowedNames.length === 0) {
    yield { path, message: 'is missing', fix: "List the common name of the proxy's certificate." };
  }
}

function* grantsNameSomebody(spec: ClusterSpec, passed: Passed): Iterable<Problem> {
  const policy = ['auth', 'abacPolicy'];
  for (const { index, ...rule } of itemsThatPassed(passed, policy, () => spec.auth.abacPolicy, ['user'])) {
    const path = [...policy, index];
    if (!rule.user && !rule.group) yield { path, message: 'is for nobody', fix: 'Set user or group.' };
    if (!rule.resource && !rule.nonResourcePath) {
      yield { path, message: 'allows nothing', fix: 'Set resource or nonResourcePath.' };
    }
  }
  const bindings = itemsThatPassed(passed, ['auth', 'bindings'], () => spec.auth.bindings, ['users', 'groups']);
  for (const { index } of bindings.filter(({ users, groups }) => users.length + groups.length === 0)) {
    yield { path: ['auth', 'bindings', index], message: 'is for nobody', fix: 'List users or groups.' };
  }
}

export const CONTROL_PLANE_RULES: Rule[] = [
  currentFlags,
  ownExtraFiles,
  distinctMounts,
  workableAudit,
  workableAuthModes,
  namedProxy,
  grantsNameSomebody,
];
