import { ApplicationFailure } from '@temporalio/common';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import type { Activities } from '../../schemas/protocol/activities.js';
import type { ChangeSummary, Pending, Problem } from '../../schemas/protocol/scope.js';
import { KEY_PARTS } from '../../schemas/stored/keys.js';
import type { Versions } from '../../schemas/stored/record.js';
import { membersOf, targetsIn } from './spec.js';

type Name = keyof Activities;
type Result<N extends Name> = Awaited<ReturnType<Activities[N]>>;

/** The cluster that a run finds. */
export interface World {
  /** A cluster that has never been built, in place of a healthy one. */
  fresh?: boolean;
  /** The work on each host, by name. `*` stands for the hosts not named. */
  pending?: Record<string, Pending>;
  objects?: Pending;
  problems?: Problem[];
  holder?: string;
  /** Fields of what preflight finds. */
  opening?: Partial<Result<'openCluster'>>;
  /** The versions that an upgrade goes through, beginning with those that run. */
  route?: Versions[];
  /** Runs before the usual fake. It may wait or throw, and what it returns stands in for the usual result. */
  on?: {
    [N in Name]?: (input: Parameters<Activities[N]>[0]) => Result<N> | undefined | Promise<Result<N> | undefined>;
  };
}

/** Activities that have no result. */
const SILENT: Name[] = [
  'checkQuorum',
  'promoteEtcdLearner',
  'removeEtcdMember',
  'undoEtcdJoins',
  'drainNode',
  'awaitNode',
  'uncordonNodes',
  'deleteNodes',
  'runCommand',
  'rebootHost',
  'transferPrograms',
  'tryBinaries',
  'saveSnapshot',
  'beginHop',
  'noteRemoval',
  'confirmVersions',
  'unpackSnapshot',
  'swapEtcdData',
  'postNotice',
  'awaitTurn',
  'takeLead',
  'clearEtcdAlarm',
  'moveKeys',
  'publishTrust',
  'restartKubelet',
  'awaitTokens',
  'forgetOldKeys',
  'compactEtcd',
  'moveAdoption',
  'moveProxyPods',
  'inheritDns',
  'removeKubeadmObjects',
];

export const RUN_NUMBER = 7;
export const PLAN_DIGEST = '0123456789abcdef';
/** What `rollback` finds to undo. */
export const EARLIER_RUN = { run: 6, after: 4 };

export function change(fields: Partial<ChangeSummary> = {}): ChangeSummary {
  return { lines: ['update /etc/example'], digest: 'first', disruptive: false, losses: [], ...fields };
}

/** An activity's failure that no retry cures. */
export function fail(message: string, type = 'SlipwayError'): never {
  throw ApplicationFailure.nonRetryable(message, type);
}

/** Activities that succeed and touch nothing. They read `world` at each call, so a test may change it during a run. */
export function fakeActivities(spec: ClusterSpec, world: World): Partial<Activities> {
  const pendingOn = (name: string) => world.pending?.[name] ?? world.pending?.['*'] ?? {};
  const controlPlanes = spec.hosts.filter(({ role }) => role === 'control-plane').map(({ name }) => name);
  const done = async () => undefined;
  const problemsOf = (name?: string) => (world.problems ?? []).filter(({ host }) => host === name);
  return {
    openCluster: async () => ({
      addresses: {},
      hostKeys: Object.fromEntries(controlPlanes.map((name) => [name, `key-of-${name}`])),
      uid: world.fresh ? undefined : 'uid',
      revision: world.fresh ? undefined : 1,
      founded: !world.fresh,
      membersChanged: !!world.fresh,
      recordStale: !!world.fresh,
      holder: world.holder,
      problems: problemsOf(undefined),
      newcomers: world.fresh ? spec.hosts.map(({ name }) => name) : [],
      deferred: [],
      leaving: [],
      etcdJoiners: world.fresh ? controlPlanes : [],
      ...world.opening,
    }),
    surveyHost: async ({ host: { name } }) => ({
      problems: problemsOf(name),
      pending: pendingOn(name),
      hostKey: `key-of-${name}`,
      isNew: !!world.fresh,
      resolvers: ['192.0.2.53'],
    }),
    checkReachability: async () => [],
    surveyObjects: async ({ hosts }) => ({
      pending: world.objects ?? {},
      notReady: world.fresh ? hosts.map(({ name }) => name) : [],
    }),
    claimCluster: async () => ({ uid: 'uid', number: RUN_NUMBER, pins: {}, proves: true, notesRemovals: true }),
    planHost: async ({ host, step }) => pendingOn(host.name)[step] ?? change({ lines: [] }),
    applyHost: async () => [],
    applyHostSteps: async () => [],
    planObjects: async ({ step }) => world.objects?.[step] ?? change({ lines: [] }),
    applyObjects: async () => ({ lines: [], left: [] }),
    awaitReady: async () => [],
    markCommitPoint: async () => undefined,
    findRollback: async () => ({
      ...EARLIER_RUN,
      hosts: targetsIn(spec),
      revision: 1,
      holder: world.holder,
      founded: true,
      newcomers: [],
      cordons: false,
    }),
    planHostUndo: async () => change({ lines: ['restore /etc/example'] }),
    undoHost: async () => [],
    planObjectUndo: async () => change({ lines: ['remove Secret default/pull'] }),
    undoObjects: async () => ({ lines: ['remove Secret default/pull'], left: [] }),
    prove: async () => ({ failures: [], excused: [], unchecked: [] }),
    releaseHost: async () => undefined,
    finishRun: async () => undefined,
    readRecord: async () => ({ spec, holder: world.holder, now: '2030-01-01T00:00:00.000Z' }),
    pendingOnHost: async ({ host }) => pendingOn(host.name),
    planUpgrade: async () => {
      const [from, ...stops] = world.route!;
      return { recorded: from!, from: from!, stops, resumed: false, problems: [] };
    },
    planEtcdJoin: async () => change(),
    addEtcdLearner: async () => ['cp1=https://192.0.2.1:2380'],
    defragmentEtcd: async ({ host }) => `etcd on ${host.name}: from 9.0 to 2.0 MiB.`,
    takeBackup: async () => ({ path: '/backups/new.tar.age', bytes: 1000, encrypted: true, removed: [] }),
    bindPlan: async () => ({ digest: PLAN_DIGEST, problems: [], subjects: [], hosts: {} }),
    proposePlan: async () => [],
    findReset: async () => ({
      uid: 'uid',
      hosts: targetsIn(spec),
      revision: 1,
      highestSeen: 6,
      holder: world.holder,
      unreachable: [],
    }),
    resetHost: async () => [],
    findRotation: async () => ({ parts: [...KEY_PARTS], problems: [] }),
    findDependents: async () => ({ restartable: { names: [], count: 0 }, others: [] }),
    restartPods: async () => 'Restarted 1 pod.',
    rewriteSecrets: async () => 'etcd has all 2 Secrets under the key in use.',
    findAdoption: async ({ workflow }) => {
      if (workflow === 'adopt') return { members: membersOf(spec), runs: [], problems: [] };
      const claimable = { hosts: targetsIn(spec), ailing: [], revision: 1, highestSeen: 6, holder: world.holder };
      return { stage: 'held', runs: [1, 3], claimable, problems: [] };
    },
    forgetKubeadm: async () => [],
    handBack: async () => [],
    ...Object.fromEntries(SILENT.map((name) => [name, done])),
  };
}
