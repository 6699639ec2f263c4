// The scored controls of the CIS Kubernetes Benchmark 1.12, by their numbers, and what each means on Slipway's hosts.
import { kubeconfigPath, SSL } from '../render/paths.js';

export type Daemon =
  'kube-apiserver' | 'kube-controller-manager' | 'kube-scheduler' | 'etcd' | 'kubelet' | 'kube-proxy';

/** A daemon as it runs on one host. */
export interface Running {
  /** The last value of each flag. */
  flags: Map<string, string>;
  /** The file that its `--config` names. */
  config: Record<string, unknown>;
  /** The files that say how it is started. */
  definitions: string[];
  /** A path, and for a directory that is looked into, all that is in it. */
  filesAt(path: string): { path: string; mode: number; owner: string }[];
}

/** Says what is wrong, if anything is. */
type Test = (daemon: Running) => string | false | undefined;

export interface Control {
  id: string;
  daemon: Daemon;
  title: string;
  test: Test;
}

type Paths = (daemon: Running) => string[];

const definitions: Paths = (daemon) => daemon.definitions;
const named =
  (flag: string): Paths =>
  ({ flags }) => [flags.get(flag) ?? `the file of --${flag}`];

function eachFile(paths: Paths, judge: (file: ReturnType<Running['filesAt']>[number]) => string | false): Test {
  return (daemon) =>
    paths(daemon)
      .flatMap((path) => (daemon.filesAt(path).length > 0 ? daemon.filesAt(path).map(judge) : `${path} is missing`))
      .find(Boolean);
}

const within = (most: number, paths: Paths): Test =>
  eachFile(paths, ({ path, mode }) => (mode & ~most) !== 0 && `${path} has the mode ${mode.toString(8)}`);

const ownedBy = (user: string, paths: Paths): Test =>
  eachFile(paths, ({ path, owner }) => owner !== `${user}:${user}` && `${path} belongs to ${owner}`);

/** `value` is undefined for a flag that is not given. */
function flag(name: string, holds: (value: string | undefined) => boolean): Test {
  return ({ flags }) => !holds(flags.get(name)) && `--${name} is ${flags.get(name) || 'not set'}`;
}

/** As Go reads a boolean. */
const isOn = (value: string | undefined): boolean => /^(1|t|true)$/i.test(value ?? '');
const isOff = (value: string | undefined): boolean => /^(0|f|false)$/i.test(value ?? '');

const given =
  (...names: string[]): Test =>
  (daemon) =>
    names.map((name) => flag(name, Boolean)(daemon)).find(Boolean);
const lists = (name: string, item: string): Test => flag(name, (value = '') => value.split(',').includes(item));
const lacks = (name: string, item: string): Test => flag(name, (value = '') => !value.split(',').includes(item));
const atLeast = (name: string, least: number): Test => flag(name, (value) => Number(value) >= least);
const notOn = (name: string): Test => flag(name, (value) => !isOn(value));
const onLoopback = flag('bind-address', (value) => value === '127.0.0.1' || value === '::1');
const unprofiled = flag('profiling', isOff);

/** A flag wins over the configuration file. */
function setting(name: string, path: string, holds: (value: string | undefined) => boolean): Test {
  return (daemon) => {
    if (daemon.flags.has(name)) return flag(name, holds)(daemon);
    const found = path
      .split('.')
      .reduce<unknown>((each, key) => (each as Running['config'] | undefined)?.[key], daemon.config);
    const value = (found as string | boolean | null | undefined)?.toString();
    return !holds(value) && `${path} is ${value || 'not set'}`;
  };
}

type Row = [id: string, title: string, test: Test];

/** Two controls, one for the mode and one for the owner. */
const privateFiles = (ids: [string, string], what: string, paths: Paths): Row[] => [
  [ids[0], `Only root can read ${what}`, within(0o600, paths)],
  [ids[1], `Root owns ${what}`, ownedBy('root', paths)],
];

const ROWS: Record<Daemon, Row[]> = {
  'kube-apiserver': [
    ...privateFiles(['1.1.1', '1.1.2'], "the API server's definition", definitions),
    ...privateFiles(['1.1.13', '1.1.14'], "the administrator's kubeconfig", () => [kubeconfigPath('admin')]),
    ['1.1.19', 'Root owns the certificates and keys', ownedBy('root', () => [SSL])],
    ['1.2.2', 'The API server takes no static tokens', flag('token-auth-file', (value) => !value)],
    ['1.2.4', 'The API server shows kubelets a certificate', given('kubelet-client-certificate', 'kubelet-client-key')],
    ['1.2.5', "The API server checks kubelets' certificates", given('kubelet-certificate-authority')],
    [
      '1.2.6',
      'The API server does not allow everything',
      flag('authorization-mode', (value) => !!value && !value.includes('AlwaysAllow')),
    ],
    ['1.2.7', 'Kubelets are authorized as nodes', lists('authorization-mode', 'Node')],
    ['1.2.8', 'Rights come from roles', lists('authorization-mode', 'RBAC')],
    ['1.2.10', 'Admission does not let everything in', lacks('enable-admission-plugins', 'AlwaysAdmit')],
    ['1.2.12', 'Pods get service accounts at admission', lacks('disable-admission-plugins', 'ServiceAccount')],
    [
      '1.2.13',
      'Nothing is made in a missing or dying namespace',
      lacks('disable-admission-plugins', 'NamespaceLifecycle'),
    ],
    ['1.2.14', 'A kubelet can change only its own node and pods', lists('enable-admission-plugins', 'NodeRestriction')],
    ['1.2.15', 'The API server serves no profiles', unprofiled],
    ['1.2.16', 'There is an audit log', given('audit-log-path', 'audit-policy-file')],
    ['1.2.17', 'The audit log is kept for 30 days', atLeast('audit-log-maxage', 30)],
    ['1.2.18', 'Ten old audit logs are kept', atLeast('audit-log-maxbackup', 10)],
    ['1.2.19', 'An audit log may grow to 100 MB', atLeast('audit-log-maxsize', 100)],
    ['1.2.21', 'A deleted token is refused', flag('service-account-lookup', (value) => !isOff(value))],
    ['1.2.22', 'Tokens are checked by a key of their own', given('service-account-key-file')],
    ['1.2.23', 'The API server shows etcd a certificate', given('etcd-certfile', 'etcd-keyfile')],
    ['1.2.24', 'The API server has a serving certificate', given('tls-cert-file', 'tls-private-key-file')],
    ['1.2.25', "The API server checks clients' certificates", given('client-ca-file')],
    ['1.2.26', "The API server checks etcd's certificate", given('etcd-cafile')],
    ['1.2.30', "Pods' tokens are not stretched to a year", flag('service-account-extend-token-expiration', isOff)],
  ],
  'kube-controller-manager': [
    ...privateFiles(['1.1.3', '1.1.4'], "the controller manager's definition", definitions),
    ...privateFiles(['1.1.17', '1.1.18'], "the controller manager's kubeconfig", named('kubeconfig')),
    ['1.3.2', 'The controller manager serves no profiles', unprofiled],
    ['1.3.3', 'Each controller has an account of its own', flag('use-service-account-credentials', isOn)],
    ['1.3.4', 'The controller manager has a key for tokens', given('service-account-private-key-file')],
    ['1.3.5', "Pods are given the API server's CA", given('root-ca-file')],
    [
      '1.3.6',
      'Kubelets may renew their serving certificates',
      lacks('feature-gates', 'RotateKubeletServerCertificate=false'),
    ],
    ['1.3.7', 'The controller manager listens on loopback', onLoopback],
  ],
  'kube-scheduler': [
    ...privateFiles(['1.1.5', '1.1.6'], "the scheduler's definition", definitions),
    ...privateFiles(['1.1.15', '1.1.16'], "the scheduler's kubeconfig", named('kubeconfig')),
    ['1.4.1', 'The scheduler serves no profiles', unprofiled],
    ['1.4.2', 'The scheduler listens on loopback', onLoopback],
  ],
  etcd: [
    ...privateFiles(['1.1.7', '1.1.8'], "etcd's definition", definitions),
    ['1.1.11', "Only its owner can enter etcd's data directory", within(0o700, named('data-dir'))],
    ['1.1.12', "The user etcd owns etcd's data directory", ownedBy('etcd', named('data-dir'))],
    ['2.1', 'etcd serves its clients over TLS', given('cert-file', 'key-file')],
    ['2.2', 'etcd asks its clients for certificates', flag('client-cert-auth', isOn)],
    ['2.3', 'etcd does not sign its own certificate for clients', notOn('auto-tls')],
    ['2.4', "etcd's members talk over TLS", given('peer-cert-file', 'peer-key-file')],
    ['2.5', "etcd's members ask each other for certificates", flag('peer-client-cert-auth', isOn)],
    ['2.6', 'etcd does not sign its own certificate for members', notOn('peer-auto-tls')],
  ],
  kubelet: [
    ...privateFiles(['4.1.1', '4.1.2'], "the kubelet's definition", definitions),
    ...privateFiles(['4.1.5', '4.1.6'], "the kubelet's kubeconfig", named('kubeconfig')),
    ...privateFiles(['4.1.9', '4.1.10'], "the kubelet's configuration", named('config')),
    [
      '4.2.1',
      'The kubelet refuses anonymous callers',
      setting('anonymous-auth', 'authentication.anonymous.enabled', (value) => !isOn(value)),
    ],
    [
      '4.2.2',
      'The kubelet does not allow everything',
      setting('authorization-mode', 'authorization.mode', (value) => value !== 'AlwaysAllow'),
    ],
    [
      '4.2.3',
      "The kubelet checks clients' certificates",
      setting('client-ca-file', 'authentication.x509.clientCAFile', Boolean),
    ],
    [
      '4.2.6',
      'The kubelet looks after its iptables chains',
      setting('make-iptables-util-chains', 'makeIPTablesUtilChains', (value) => !isOff(value)),
    ],
    [
      '4.2.10',
      "The kubelet's own renewal of certificates is not turned off",
      setting('rotate-certificates', 'rotateCertificates', (value) => !isOff(value)),
    ],
  ],
  'kube-proxy': [
    [
      '4.3.1',
      "kube-proxy's metrics are on loopback",
      setting('metrics-bind-address', 'metricsBindAddress', (value = '127.0.0.1') => /^(127\.|\[?::1\b)/.test(value)),
    ],
  ],
};

export const BENCHMARK = 'CIS Kubernetes Benchmark 1.12';

export const CONTROLS: Control[] = Object.entries(ROWS)
  .flatMap(([daemon, rows]) => rows.map(([id, title, test]) => ({ id, daemon: daemon as Daemon, title, test })))
  .sort((a, b) => a.id.localeCompare(b.id, 'en', { numeric: true }));
