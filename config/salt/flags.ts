// Extra flags of the old daemons. Those that now have a field go there, and those that are gone are reported.
import { parse } from 'shell-quote';
import { replacementOf } from '../../schemas/cluster/flags.js';
import { importCloudProvider } from './cloud.js';
import type { Context } from './context.js';
import type { Key, Value } from './key.js';
import { OWNED_FLAGS, RETIRED_GATES, RETIRED_PLUGINS } from './retired.js';

export interface Flag {
  name: string;
  value: Value;
  source: Key;
}

type Handler = (context: Context, flag: Flag) => void;

export const API = 'controlPlane.apiServer';
export const CONTROLLERS = 'controlPlane.controllerManager';

const itemsOf = (value: Value): string[] =>
  String(value)
    .split(/\s*,\s*/)
    .filter(Boolean);
const flagName = (name: string): string => name.replace(/^-+/, '').replaceAll('_', '-');

/** The formula's `daemon_opts`. One with no value is a switch. */
export function flagsOfMapping(key: Key): Flag[] {
  return key.entries().map((source) => ({
    name: flagName(source.name),
    value: source.data() === '' ? '' : (source.value() ?? true),
    source,
  }));
}

/** Saltbase's flags, which a shell used to split. */
export function flagsOfLine(source: Key): Flag[] {
  const flags: Flag[] = [];
  for (const token of parse(source.text() ?? '', (name) => `$${name}`)) {
    const word = typeof token === 'string' ? token : 'pattern' in token ? token.pattern : undefined;
    const [, name, value] = /^--?([^=]+)(?:=(.*))?$/s.exec(word ?? '') ?? [];
    const last = flags.at(-1);
    if (name) flags.push({ name: flagName(name), value: value ?? true, source });
    else if (word !== undefined && last?.value === true) last.value = word;
    else source.refuse('holds something other than flags', 'Write each as --name=value.');
  }
  return flags;
}

export const importGates: Handler = ({ draft }, { value, source }) => {
  for (const [gate = '', on = ''] of itemsOf(value).map((pair) => pair.split('='))) {
    const state = /^(true|false)$/i.test(on) ? on.toLowerCase() === 'true' : on;
    if (RETIRED_GATES.includes(gate)) source.warn(`the feature gate ${gate} is gone, and is left out.`);
    else draft.set(['kubernetes', 'featureGates', gate], state, source);
  }
};

export const importPlugins: Handler = ({ draft }, { name, value, source }) => {
  const field = `${API}.admissionPlugins.${name.startsWith('disable') ? 'disable' : 'enable'}`;
  if (name === 'admission-control') source.warn("becomes admissionPlugins.enable, which adds to Kubernetes' defaults.");
  for (const plugin of itemsOf(value)) {
    const successor = RETIRED_PLUGINS.get(plugin);
    if (successor) source.warn(`the admission plugin ${plugin} is gone. Use ${successor} in its place.`);
    else draft.push(field, plugin, source);
  }
};

export const importBindAddress: Handler = ({ draft, pillar }, { value, source }) => {
  const isAny = value === '0.0.0.0' || value === '::';
  draft.set(`${API}.bindAddress`, isAny ? value : 'node', source);
  if (isAny || value === pillar.at('kubernetes.master.apiserver.address').text()) return;
  source.warn("becomes node: an API server listens on every address, or on its host's node address.");
};

const toField =
  (field: string, read: (value: Value) => unknown = (value) => value): Handler =>
  ({ draft }, { value, source }) =>
    draft.set(field, read(value), source);

const leftOut =
  (why: string): Handler =>
  (_, { name, source }) =>
    source.warn(`--${name} is left out. ${why}`);

const EVERYWHERE: Record<string, Handler> = {
  'feature-gates': importGates,
  'cloud-provider': (context, { value, source }) => importCloudProvider(context, source, String(value)),
  'cluster-cidr': toField('network.podCidr'),
  'service-cluster-ip-range': toField('network.serviceCidr'),
};

const HANDLERS: Record<string, Record<string, Handler>> = {
  'kube-apiserver': {
    'secure-port': toField(`${API}.port`),
    'bind-address': importBindAddress,
    'service-node-port-range': toField(`${API}.nodePortRange`),
    'allow-privileged': toField(`${API}.allowPrivileged`),
    'admission-control': importPlugins,
    'enable-admission-plugins': importPlugins,
    'disable-admission-plugins': importPlugins,
    'anonymous-auth': toField('auth.anonymous'),
    // This one is read along with the users.
    'authorization-mode': () => undefined,
    'authorization-policy-file': leftOut('The rules go under auth.abacPolicy.'),
    'oidc-issuer-url': toField('auth.oidc.issuerUrl'),
    'oidc-client-id': toField('auth.oidc.clientId'),
    'oidc-username-claim': toField('auth.oidc.usernameClaim'),
    'oidc-username-prefix': toField('auth.oidc.usernamePrefix', (value) => (value === '-' ? '' : value)),
    'oidc-groups-claim': toField('auth.oidc.groupsClaim'),
    'oidc-groups-prefix': toField('auth.oidc.groupsPrefix'),
    'oidc-required-claim': ({ draft }, { value, source }) => {
      for (const [claim = '', ...rest] of itemsOf(value).map((pair) => pair.split('='))) {
        draft.set(['auth', 'oidc', 'requiredClaims', claim], rest.join('='), source);
      }
    },
    'oidc-ca-file': leftOut('Give that file as auth.oidc.ca.'),
    'oidc-signing-algs': leftOut('Every asymmetric algorithm is taken.'),
    'client-ca-file': leftOut('To keep its users, give that file as auth.clientCertificates.ca.'),
    'audit-log-path': (context, flag) =>
      flag.value === '-'
        ? context.draft.set(`${API}.extraArgs.audit-log-path`, '-', flag.source)
        : toField(`${API}.audit.path`)(context, flag),
    'audit-policy-file': ({ draft }, { source }) => {
      draft.set(`${API}.audit.rules`, [{ level: 'Metadata' }], source);
      source.warn(`is on the old master, so only metadata is logged. Give that file as ${API}.audit.policy.`);
    },
    'runtime-config': leftOut('The APIs of its day are stable or gone. Put any that you need under extraArgs.'),
  },
  'kube-controller-manager': {
    'cluster-name': toField(`${CONTROLLERS}.clusterName`),
    'allocate-node-cidrs': toField(`${CONTROLLERS}.allocateNodeCidrs`),
    'terminated-pod-gc-threshold': toField(`${CONTROLLERS}.terminatedPodGcThreshold`),
    'enable-garbage-collector': toField(`${CONTROLLERS}.garbageCollector`),
    'enable-hostpath-provisioner': toField(`${CONTROLLERS}.hostpathProvisioner`),
  },
  kubelet: {
    'node-labels': leftOut('Set labels on the host or its group.'),
    'register-with-taints': leftOut('Set taints on the host or its group.'),
  },
  'kube-proxy': {
    'proxy-mode': toField('kubeProxy.config.mode', (value) => (value === 'userspace' ? 'iptables' : value)),
    'masquerade-all': toField('kubeProxy.config.iptables.masqueradeAll', (value) => /^true$/i.test(String(value))),
    'conntrack-max-per-core': toField('kubeProxy.config.conntrack.maxPerCore', Number),
    'ipvs-scheduler': toField('kubeProxy.config.ipvs.scheduler'),
  },
};

function whyLeftOut({ version, options }: Context, daemon: string, name: string): string | undefined {
  const replacement = replacementOf(daemon, name, version);
  if (replacement)
    return `${daemon} no longer has it. ${replacement.replace(/^Remove it: (.)/, (_, first: string) => first.toUpperCase())}`;
  if (OWNED_FLAGS.includes(name)) return 'Slipway has its own value for it.';
  if (name === 'etcd-servers-overrides' && !options.keepEtcd) return "It would reach the old cluster's etcd.";
  return daemon === 'kube-proxy' && name !== 'v' ? 'Set its like under kubeProxy.config.' : undefined;
}

/** Gives the flags that stay flags. */
export function sortFlags(context: Context, daemon: string, flags: Flag[]): Flag[] {
  const handlers = new Map(Object.entries({ ...EVERYWHERE, ...HANDLERS[daemon] }));
  return flags.filter((flag) => {
    const why = whyLeftOut(context, daemon, flag.name);
    const handle = handlers.get(flag.name) ?? (why ? leftOut(why) : undefined);
    handle?.(context, flag);
    return !handle;
  });
}

/** Writes flags that have been sorted under `field`.extraArgs. */
export function setFlags({ draft }: Context, field: string, flags: Flag[]): void {
  for (const { name, value, source } of flags) {
    if (String(value).startsWith('/')) {
      source.warn(`--${name} names a path. Make sure that the new hosts have it; extraFiles and extraVolumes can.`);
    }
    const isSecret = /(password|secret|token)$/.test(name) && typeof value === 'string';
    draft.set([...field.split('.'), 'extraArgs', name], isSecret ? draft.file(`flag-${name}`, value) : value, source);
  }
}

export function importFlags(context: Context, daemon: string, field: string, flags: Flag[]): void {
  setFlags(context, field, sortFlags(context, daemon, flags));
}
