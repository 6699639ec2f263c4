// What daemons and Kubernetes say when they fail, and what that means. In each table the first row that fits wins.

export interface Explanation {
  cause: string;
  advice?: string | undefined;
  /** The trouble is that of something else, which has a finding of its own. */
  follows?: boolean | undefined;
}

/** `$1` in `cause` is the group of the form that a line has. */
export type Cause = Explanation & { shows: RegExp[] };

export const REPAIR = 'Run slipway drift FILE --repair.';
const CORRECT = 'If the cluster file sets it, correct that and apply. Otherwise run slipway drift FILE --repair.';
const REPLACE = 'Replace the host: see "Add, replace or remove a host" in docs/members.md.';
const EDIT_ADDON = "Correct the add-on's settings, and apply again.";
export const RENEW = 'Run slipway certs FILE --renew.';
export const START = 'Start it with systemctl, or run slipway drift FILE --repair.';
export const FREE_SPACE = 'Free some space there, or enlarge it.';

export const DAEMON_CAUSES: Cause[] = [
  {
    shows: [/(?:unknown flag|flag provided but not defined): -+([\w.-]+)/],
    cause: 'It does not know the flag --$1.',
    advice: CORRECT,
  },
  {
    shows: [/invalid (?:argument|value) .* for (?:flag |\\?"(?:-\w, )?)-+([\w.-]+)/],
    cause: 'It refuses the value of --$1.',
    advice: CORRECT,
  },
  {
    shows: [/:(\d+): bind: address already in use/, /Address already in use\) for \[.*:(\d+)\]/],
    cause: 'Port $1 is in use.',
    advice: 'Stop the program that listens there.',
  },
  { shows: [/no space left on device/i], cause: 'A disk that it writes to is full.', advice: FREE_SPACE },
  {
    // A daemon that runs also misses files that it can do without.
    shows: [
      /(?:command failed|"fatal"|Error: ).*\b(?:open|stat) (\/[^\s:]+): no such file/,
      /hostPath type check failed: (\/\S+) is not a/,
      /Failed to locate executable (\/[^\s:]+)/,
    ],
    cause: 'The file $1 is missing.',
    advice: REPAIR,
  },
  { shows: [/Failed to load environment files/], cause: 'Its file in /etc/default is missing.', advice: REPAIR },
  {
    shows: [
      /failed to load (?:TOML:|kubelet config file, path:) (\/[^\s:,]+)/,
      /Could not process manifest file.* path="(\/[^"]+)"/,
    ],
    cause: 'It cannot make sense of $1.',
    advice: CORRECT,
  },
  {
    // From version 2 on, containerd does not name the file.
    shows: [/containerd: failed to (?:load|unmarshal) TOML/],
    cause: 'It cannot make sense of /etc/containerd/config.toml, or of a file that it imports there.',
    advice: CORRECT,
  },
  {
    // What a server says of its clients' certificates is no trouble of its own, unless the client is its health check.
    shows: [
      /^(?!.*(?:Unable to authenticate|rejected connection(?!.*"127\.0\.0\.1:))).*(?:certificate has expired|tls: expired certificate)/,
    ],
    cause: 'A certificate that it shows or is shown has expired, or a clock is wrong.',
    advice: RENEW,
  },
  { shows: [/result 'oom-kill'/], cause: 'It ran out of memory.', advice: 'Give the host more memory.' },
  {
    shows: [/permanently removed from the cluster/],
    cause: 'The other members of etcd have removed this one.',
    advice: REPLACE,
  },
  {
    shows: [/cannot fetch cluster info from peer urls/, /has already been bootstrapped/],
    cause: 'Its data in /var/lib/etcd is gone.',
    advice: 'Mount it again if you can. Otherwise see "What to do after a loss" in docs/backup.md.',
  },
  { shows: [/ErrImagePull|ImagePullBackOff/], cause: 'Its image cannot be pulled.', advice: CORRECT },
  {
    shows: [/containerd\.sock: connect: /, /container runtime is down/],
    cause: 'It cannot reach containerd.',
    follows: true,
  },
  {
    shows: [/^\[-\]etcd failed/, /error creating storage factory|Error creating leases/, /:2379: connect: /],
    cause: 'It cannot use etcd.',
    follows: true,
  },
  {
    shows: [
      /has no server available/,
      /command failed.* Get \\"https:/,
      /resource lock .*: Get "https:/,
      /[Ll]eaderelection lost/,
    ],
    cause: 'It gets no answer from an API server.',
    follows: true,
  },
];

/** By the answer to a request with the kubelet's own credentials. */
export const REFUSALS: Cause[] = [
  {
    shows: [/^HTTP 401/, /^curl: .* alert (?:certificate|bad certificate|unknown ca)/],
    cause: 'The API server does not accept its certificate.',
    advice: RENEW,
  },
  {
    shows: [/^HTTP 403/],
    cause: 'The API server knows it, but does not let it read its own Node.',
    advice: "Check that the API server's authorization modes include Node.",
  },
  { shows: [/^curl: \(60\)/], cause: "It does not accept the API server's certificate.", advice: RENEW },
  { shows: [/^curl: \((?:58|77)\)/], cause: 'Its certificate, its key or its CA cannot be read.', advice: REPAIR },
];

export const ALARMS: Cause[] = [
  {
    shows: [/alarm[: ]NOSPACE/i],
    cause: 'Its database has reached its quota, so it refuses every write.',
    advice: 'Run slipway defragment FILE. If that frees too little, raise quota-backend-bytes in etcd.extraArgs.',
  },
  { shows: [/alarm[: ]CORRUPT/i], cause: "A member's data differs from the others'.", advice: REPLACE },
];

export const NODE_CAUSES: Cause[] = [
  { shows: [/container runtime is down/], cause: 'Its kubelet cannot reach containerd.' },
  {
    shows: [/NetworkPluginNotReady/],
    cause: 'It has no pod network: containerd finds nothing that it can use in /etc/cni/net.d.',
    advice: "Mend the pod network's add-on, or run slipway drift FILE --repair.",
  },
  { shows: [/PLEG is not healthy/], cause: 'containerd is too slow to list its containers.' },
  { shows: [/Kubelet (?:stopped posting|never posted)/], cause: 'Its kubelet does not report to the API server.' },
  { shows: [/^DiskPressure/], cause: 'Its kubelet finds too little disk space, and evicts pods.', advice: FREE_SPACE },
  { shows: [/^MemoryPressure/], cause: 'Its kubelet finds too little memory, and evicts pods.' },
  { shows: [/^PIDPressure/], cause: 'It runs too many processes.' },
];

export const POD_CAUSES: Cause[] = [
  {
    shows: [/^(?:ErrImagePull|ImagePullBackOff|ErrImageNeverPull|InvalidImageName)\b/, /Failed to pull image/],
    cause: 'Its image cannot be pulled.',
    advice: "Check the image's name, the registry's credentials, and that the node reaches the registry.",
  },
  {
    shows: [/^Unschedulable: .*?Insufficient ([\w./-]*\w)/],
    cause: 'No node that would take its pod has enough $1 left.',
    advice: 'Lower its requests, or add a node.',
  },
  {
    shows: [/^Unschedulable: .*unbound .*PersistentVolumeClaim/],
    cause: 'Its pod waits for a volume.',
    advice: "Check the claim's storage class.",
  },
  { shows: [/^Unschedulable: /], cause: 'No node will take its pod.', advice: 'Check taints, selectors and cordons.' },
  {
    shows: [
      /^(?:CreateContainerConfigError|FailedMount|FailedCreate): .*\b((?:secret|configmap|serviceaccount) "[\w.-]+") not found/,
    ],
    cause: 'It needs the $1, which does not exist.',
    advice: 'Create that, or correct the name.',
  },
  { shows: [/^OOMKilled/], cause: 'Its container runs out of memory.', advice: 'Raise its memory limit.' },
  {
    shows: [/^(?:StartError|RunContainerError)/],
    cause: "Its container's command cannot be started.",
    advice: EDIT_ADDON,
  },
  { shows: [/^Unhealthy: (?:Liveness|Startup) probe failed/], cause: 'Its container fails a probe, and is restarted.' },
  { shows: [/ exited with status (\d+)$/], cause: 'Its container exits with status $1.' },
  { shows: [/^Unhealthy: Readiness probe failed/], cause: 'Its container runs, but fails its readiness probe.' },
  { shows: [/^Failed(?:Mount|AttachVolume): /], cause: 'A volume of its pod cannot be mounted.' },
  {
    shows: [/^(?:FailedCreatePodSandBox|NetworkNotReady): /],
    cause: "The node cannot set up its pod's sandbox or network.",
  },
  { shows: [/^FailedCreate: /], cause: 'The API server refuses its pods.', advice: EDIT_ADDON },
];

/** The first cause that any of the lines shows, with the last line that shows it in each way. */
export function explain(causes: Cause[], said: string[]): (Explanation & { lines: string[] }) | undefined {
  for (const { shows, cause, ...rest } of causes) {
    const matches = shows.map((form) => said.map((line) => form.exec(line)).findLast(Boolean)).filter((each) => !!each);
    const lines = [...new Set(matches.map(({ input }) => input))];
    if (matches[0]) return { ...rest, cause: cause.replace('$1', () => matches[0]?.[1] ?? ''), lines };
  }
  return undefined;
}
