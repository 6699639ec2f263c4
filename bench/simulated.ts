// Stand-ins for the activities, for a fleet that no lab could hold. They touch nothing, and their results are as large
// as a new host's real ones.
import { randomBytes } from 'node:crypto';
import type { ClusterSpec } from '../schemas/cluster/index.js';
import type { Activities } from '../schemas/protocol/activities.js';
import type { ChangeSummary, HostWork, Target } from '../schemas/protocol/scope.js';
import { HOST_STEPS, OBJECT_STEPS, type StepName } from '../schemas/steps.js';
import { KEY_PARTS } from '../schemas/stored/keys.js';
import { versionsOf } from '../schemas/stored/record.js';
import { OLD } from './hosts.js';

const ONLY_ON: Partial<Record<StepName, Target['role']>> = {
  etcd: 'control-plane',
  'control-plane': 'control-plane',
  'addon-files': 'control-plane',
  'api-proxy': 'worker',
};
const RESTARTING: StepName[] = ['etcd', 'control-plane', 'kubelet', 'kube-proxy'];
const UPGRADED: StepName[] = ['binaries', 'control-plane', 'kubelet', 'kube-proxy'];
const ROTATED: StepName[] = ['certificates', 'files', ...RESTARTING];
const LINES = Array.from(
  { length: 40 },
  (_, index) => `create /etc/kubernetes/ssl/a-file-of-the-usual-length-${index}.crt`,
);

const digest = (): string => randomBytes(32).toString('hex');
const hostKey = (): string => `ssh-ed25519 SHA256:${randomBytes(32).toString('base64')}`;
const done = (): Promise<undefined> => Promise.resolve(undefined);
const gives =
  <Input, Output>(make: (input: Input) => Output) =>
  (input: Input): Promise<Output> =>
    Promise.resolve(make(input));

/** A bootstrap finds bare hosts, and an upgrade the minor before the spec's. */
export function simulatedActivities(spec: ClusterSpec, workflow: () => string | undefined): Partial<Activities> {
  const isBuilt = (): boolean => workflow() !== 'bootstrap';
  /** The hosts that have been looked at since the keys last moved. */
  let surveyed: Set<string> | undefined;
  const controlPlanes = spec.hosts.filter(({ role }) => role === 'control-plane').map(({ name }) => name);
  const change = (): ChangeSummary => ({ lines: LINES, digest: digest(), disruptive: false, losses: [] });
  const work = ({ role }: Target, steps: readonly StepName[]): HostWork => {
    const own = steps.filter((step) => (ONLY_ON[step] ?? role) === role);
    return Object.fromEntries(own.map((step) => [step, { disruptive: isBuilt() && RESTARTING.includes(step) }]));
  };
  const pendingOn = (host: Target): HostWork => {
    if (workflow() !== 'rotate') return work(host, isBuilt() ? UPGRADED : HOST_STEPS);
    const isDue = !!surveyed && !surveyed.has(host.name);
    surveyed?.add(host.name);
    return work(host, isDue ? ROTATED : []);
  };
  return {
    openCluster: gives(() => ({
      addresses: {},
      hostKeys: Object.fromEntries(controlPlanes.map((name) => [name, hostKey()])),
      uid: isBuilt() ? 'uid' : undefined,
      revision: isBuilt() ? 1 : undefined,
      founded: isBuilt(),
      membersChanged: !isBuilt(),
      newcomers: isBuilt() ? [] : spec.hosts.map(({ name }) => name),
      deferred: [],
      leaving: [],
      etcdJoiners: isBuilt() ? [] : controlPlanes,
      recordStale: true,
      holder: undefined,
      problems: [],
    })),
    planUpgrade: gives(() => {
      const from = { ...versionsOf(spec), kubernetes: OLD };
      return { recorded: from, from, stops: [versionsOf(spec)], resumed: false, problems: [] };
    }),
    surveyHost: gives(({ host }) => ({
      problems: [],
      pending: pendingOn(host),
      hostKey: hostKey(),
      isNew: !isBuilt(),
      resolvers: ['192.0.2.53', '192.0.2.54'],
      lastRun: 0,
    })),
    pendingOnHost: gives(({ host, scope }) => (surveyed || scope.claim?.amended === undefined ? pendingOn(host) : {})),
    checkReachability: gives(() => []),
    claimCluster: gives(() => ({ uid: 'uid', number: 1, pins: {}, proves: true })),
    prove: gives(() => ({ failures: [], excused: [], unchecked: [] })),
    takeLead: done,
    // No two hosts have the same lines, which is the most that a gate can cost.
    planHost: gives(({ host }) => ({
      ...change(),
      digest: host.name.padEnd(32, '0'),
      lines: LINES.map((line) => `${line} (${host.name})`),
    })),
    applyHost: gives(() => LINES),
    applyHostSteps: gives(({ steps }) => steps.flatMap(() => LINES)),
    addEtcdLearner: gives(() => []),
    surveyObjects: gives(({ hosts }) => ({
      // The rotation is of a cluster whose objects are as its file says.
      pending: workflow() === 'rotate' ? {} : Object.fromEntries(OBJECT_STEPS.map((step) => [step, change()])),
      notReady: isBuilt() ? [] : hosts.map(({ name }) => name),
    })),
    applyObjects: gives(() => ({ lines: LINES, left: [] })),
    awaitReady: gives(() => []),
    findRotation: gives(() => ({ parts: [...KEY_PARTS], problems: [] })),
    moveKeys: gives(({ move }) => void (surveyed = move === 'settle' ? surveyed : new Set())),
    findDependents: gives(() => ({ restartable: { names: [], count: 0 }, others: [] })),
    rewriteSecrets: gives(() => ''),
    publishTrust: done,
    awaitTokens: done,
    forgetOldKeys: done,
    compactEtcd: done,
    checkQuorum: done,
    defragmentEtcd: gives(({ host }) => `etcd on ${host.name}: from 90.0 to 20.0 MiB.`),
    promoteEtcdLearner: done,
    markCommitPoint: done,
    finishRun: done,
    tryBinaries: done,
    saveSnapshot: done,
    beginHop: done,
    confirmVersions: done,
    drainNode: done,
    awaitNode: done,
    uncordonNodes: done,
  };
}
