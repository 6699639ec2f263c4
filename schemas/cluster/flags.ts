// Flags that old guides and old clusters still have. The binary on the host judges all others.
import { minorNumber } from './versions.js';

interface Retirement {
  daemons: string[];
  flags: string[];
  /** What to do now, as a sentence. */
  instead: string;
  /** The first 1.x minor without them, where that is a supported one. */
  since?: number;
}

const API = 'kube-apiserver';
const CONTROLLERS = 'kube-controller-manager';
const SCHEDULER = 'kube-scheduler';
const KUBELET = 'kubelet';
const PROXY = 'kube-proxy';

const NOTHING = 'Remove it: nothing takes its place.';
const CLOUD = 'Use controlPlane.cloudProvider and a cloud controller manager.';
const HTTPS_ONLY = 'Remove it: only HTTPS is served, to clients with a kubeconfig.';

const retired = (daemons: string[], flags: string, instead: string, since?: number): Retirement => ({
  daemons,
  flags: flags.split(' '),
  instead,
  since,
});

export const RETIRED_FLAGS: Retirement[] = [
  retired(
    [API, CONTROLLERS, SCHEDULER],
    'log-file log-dir log-file-max-size logtostderr alsologtostderr stderrthreshold',
    'Use controlPlane.logs.',
  ),
  retired([KUBELET, PROXY], 'log-file log-dir logtostderr alsologtostderr', 'Remove it: the journal has the log.'),
  retired([API, CONTROLLERS, SCHEDULER], 'port address', HTTPS_ONLY),
  retired([API], 'insecure-port insecure-bind-address', HTTPS_ONLY),
  retired([API], 'basic-auth-file', 'List the users under auth.tokens.'),
  retired([API], 'etcd-quorum-read', 'Remove it: reads always need a quorum.'),
  retired([API], 'service-account-api-audiences', 'Write api-audiences.'),
  retired([API], 'experimental-encryption-provider-config', 'Remove it: Slipway encrypts Secrets at rest.'),
  retired([API], 'kubelet-https enable-swagger-ui target-ram-mb repair-malformed-updates tls-ca-file', NOTHING),
  retired([API], 'ssh-user ssh-keyfile', 'Use Konnectivity, through egress-selector-config-file.'),
  retired([API], 'cloud-provider cloud-config', CLOUD, 33),
  retired([CONTROLLERS], 'pod-eviction-timeout', "Use the API server's default-unreachable-toleration-seconds."),
  retired([CONTROLLERS], 'experimental-cluster-signing-duration', 'Write cluster-signing-duration.'),
  retired([CONTROLLERS], 'horizontal-pod-autoscaler-use-rest-clients enable-taint-manager', NOTHING),
  retired([SCHEDULER], 'policy-config-file algorithm-provider', 'Give it a KubeSchedulerConfiguration with config.'),
  retired([KUBELET], 'allow-privileged', 'Use controlPlane.apiServer.allowPrivileged.'),
  retired([KUBELET], 'network-plugin cni-bin-dir cni-conf-dir non-masquerade-cidr', 'Use network.plugin.'),
  retired(
    [KUBELET],
    'container-runtime docker-endpoint image-pull-progress-deadline',
    'Remove it: the runtime is containerd.',
  ),
  retired([KUBELET], 'api-servers require-kubeconfig cadvisor-port keep-terminated-pod-volumes', NOTHING),
  retired([KUBELET], 'cloud-config', CLOUD, 34),
  retired([KUBELET], 'pod-infra-container-image', 'Use kubernetes.imageRegistry.', 35),
  retired([PROXY], 'resource-container udp-timeout proxy-port-range', NOTHING),
];

/** What replaces a flag that this Kubernetes version lacks, if it is one known to be gone. */
export function replacementOf(daemon: string, flag: string, version: string): string | undefined {
  const minor = minorNumber(version);
  // The daemons read _ as -.
  const name = flag.replaceAll('_', '-');
  return RETIRED_FLAGS.find(
    ({ daemons, flags, since = 0 }) => daemons.includes(daemon) && flags.includes(name) && minor >= since,
  )?.instead;
}

/** API server flags that still parse, and then stop it starting because Slipway sets `rival`. */
export const CONFLICTING_FLAGS = [
  {
    flag: /^admission-control$/,
    rival: 'enable-admission-plugins',
    instead: 'Use controlPlane.apiServer.admissionPlugins.',
  },
  { flag: /^anonymous-auth$/, rival: 'authentication-config', instead: 'Use auth.anonymous.' },
  { flag: /^oidc-/, rival: 'authentication-config', instead: 'Use auth.oidc.' },
];

/** The names of the flags that a daemon's error mentions. */
export function flagsIn(text: string): string[] {
  return [...new Set([...text.matchAll(/(?<![\w-])--?([a-z](?:[\w.-]*\w)?)/g)].map(([, name = '']) => name))];
}
