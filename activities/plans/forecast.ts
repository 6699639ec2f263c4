// What each activity would find or change, from one look at the cluster as it is before the run.
import { CLUSTER } from '../../policy/actions.js';
import { isLoginFailure, reachOf, triage } from '../../policy/preflight.js';
import type { Run } from '../../policy/run.js';
import { assignMembers } from '../../render/addresses.js';
import { isControlPlane } from '../../render/view.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { ActivityName, InputOf, ResultOf } from '../../schemas/protocol/activities.js';
import type { ObjectSurvey, Opening } from '../../schemas/protocol/findings.js';
import type { ChangeSummary, HostWork, ObjectsRequest, Scope, Target } from '../../schemas/protocol/scope.js';
import type { HostStep } from '../../schemas/steps.js';
import { atVersions, versionsAsked, type Member } from '../../schemas/stored/record.js';
import { shownOf } from '../kube/change.js';
import type { Change } from '../remote/change.js';
import type { Reads } from './reads.js';
import type { Prediction, Found } from './walk.js';

type Entries = {
  [Name in ActivityName]?: (input: InputOf<Name>) => Promise<Prediction & { result?: ResultOf<Name> }> | Prediction;
};

const OBJECTS = "the cluster's objects";
const NOTHING: ChangeSummary = { lines: [], digest: '', disruptive: false, losses: [] };
const at = (step: string, changes: Change[] = []): Found[] => changes.map((change) => ({ ...change, step }));

export class Forecast {
  readonly warnings: string[] = [];
  /** Something that the run would change could not be looked at. */
  hasGaps = false;
  /** The hosts that may be in use, and so are held to the plan. */
  knownHosts: string[] = [];
  knowsObjects = false;
  private opening: Opening | undefined;
  private members: Member[] = [];
  private readonly onHosts = new Map<string, { pending: HostWork; done: Set<string> }>();
  /** By host, or `cluster`, and step. Each is shown where the run first comes to it. */
  private readonly unshown = new Map<string, Change[]>();
  private objects: Promise<ObjectSurvey | undefined> | undefined;

  constructor(
    private readonly run: Run,
    private readonly reads: Reads,
  ) {}

  /** An activity with no entry finds nothing, and succeeds. */
  readonly predict = async (activity: ActivityName, input: { scope?: Scope }): Promise<Prediction> => {
    // Nothing is claimed, and an upgrade is shown at the versions with which it ends.
    const { spec, known } = this.run;
    const last = known.route && versionsAsked(this.run.input.spec, known.route.recorded);
    const settings = last ? atVersions(spec, last) : input.scope?.settings;
    const request = input.scope ? { ...input, scope: { ...input.scope, settings, claim: undefined } } : input;
    return (await this.entries[activity]?.(request as never)) ?? {};
  };

  /** Gives undefined, and a warning, where a host or the API server does not answer. */
  private async unlessDown<T>(what: string, work: Promise<T>): Promise<T | undefined> {
    try {
      return await work;
    } catch (error) {
      if (!(error instanceof SlipwayError && error.transient)) throw error;
      this.warnings.push(`The plan leaves out ${what}: ${error.message}`);
      this.hasGaps = true;
      return undefined;
    }
  }

  private pendingOn({ name }: Target): HostWork {
    const { pending = {}, done } = this.onHosts.get(name) ?? {};
    return Object.fromEntries(Object.entries(pending).filter(([step]) => !done?.has(step)));
  }

  private keep(place: string, changes: [step: string, changes: Change[]][]): void {
    for (const [step, each] of changes) this.unshown.set(`${place} ${step}`, each);
  }

  private show(place: string, step: string): Found[] {
    const changes = at(step, this.unshown.get(`${place} ${step}`));
    this.unshown.delete(`${place} ${step}`);
    return changes;
  }

  private applied({ name }: Target, steps: HostStep[], isWhole: boolean): Prediction {
    for (const step of isWhole ? steps : []) this.onHosts.get(name)?.done.add(step);
    return { changes: steps.flatMap((step) => this.show(name, step)) };
  }

  private async surveyObjects(request: ObjectsRequest, isEmpty: boolean): Promise<ObjectSurvey> {
    const { changes, ...survey } = await this.reads.surveyObjects({ ...request, members: this.members }, isEmpty);
    for (const [step, each] of changes) this.keep(CLUSTER, [[step, shownOf(each)]]);
    this.knowsObjects = !isEmpty;
    return survey;
  }

  /** With a majority left, the plan is how the operator sees what to do about a control-plane host that is gone. */
  private async open(request: InputOf<'openCluster'>): Promise<Opening> {
    const { spec, limit } = request;
    const found = await this.reads.openCluster(request);
    const away = found.problems.filter(
      (problem) =>
        isLoginFailure(problem) && spec.hosts.some((host) => host.name === problem.host && isControlPlane(host)),
    );
    const problems = found.problems.filter((problem) => !away.includes(problem));
    const isSpared = found.founded && triage(spec, problems).problems.length === 0;
    const opening = isSpared
      ? { ...found, problems, deferred: [...found.deferred, ...away.map(({ host = '' }) => host)] }
      : found;
    for (const { message } of isSpared ? away : []) {
      this.warnings.push(`${message} A run needs it back, out of the file, or outside --limit.`);
      this.hasGaps = true;
    }
    const { targets, controlPlanes } = reachOf(spec, opening, limit);
    const known = isSpared ? (await this.reads.stored({ settings: spec, controlPlanes })).record?.members : undefined;
    this.members = assignMembers(spec.network.podCidr, targets, known ?? []).filter(
      ({ name }) => !opening.leaving.some((host) => host.name === name),
    );
    return (this.opening = opening);
  }

  private readonly entries: Entries = {
    readRecord: async (input) => ({ result: await this.reads.readRecord(input) }),
    planUpgrade: async (input) => ({ result: await this.reads.planUpgrade(input) }),
    findRollback: async (input) => ({ result: await this.reads.findRollback(input) }),
    findReset: async (input) => ({ result: await this.reads.findReset(input) }),
    findRotation: async (input) => ({ result: await this.reads.findRotation(input) }),
    findAdoption: async (input) => ({ result: await this.reads.findAdoption(input) }),
    // Its gate lists them, once the keys have been made.
    findDependents: () => ({ result: { restartable: { names: [], count: 0 }, others: [] } }),
    openCluster: async (input) => ({ result: await this.open(input) }),
    // Trying the ways between hosts takes listeners on them.
    checkReachability: () => ({ result: [] }),
    claimCluster: () => ({ result: { uid: '', number: 0, pins: {}, proves: true, notesRemovals: true } }),
    prove: () => ({ result: { failures: [], excused: [], unchecked: [] } }),

    surveyHost: async (input) => {
      const { changes, ...result } = await this.reads.surveyHost({ ...input, members: this.members });
      this.onHosts.set(input.host.name, { pending: result.pending, done: new Set() });
      this.keep(input.host.name, changes);
      if (!result.isNew) this.knownHosts.push(input.host.name);
      return { result };
    },
    pendingOnHost: ({ host }) => ({ result: this.pendingOn(host) }),
    planHost: ({ step }) => ({ result: { ...NOTHING, lines: [step] } }),
    applyHost: ({ host, step, part }) => this.applied(host, [step], !part),
    applyHostSteps: ({ host, steps }) => this.applied(host, steps, true),
    // Each hop gives the hosts their work again.
    beginHop: ({ from }) => {
      if (from !== this.run.known.route?.from) for (const { done } of this.onHosts.values()) done.clear();
      return {};
    },

    surveyObjects: async (input) => {
      // Before an adoption, the cluster has none of Slipway's objects, and Slipway no login to it.
      const isEmpty = !this.opening?.founded || !!this.run.known.adoption?.members;
      // Saved data is not opened to see which objects it has.
      if (this.opening?.origin) this.hasGaps = true;
      else this.objects ??= this.unlessDown(OBJECTS, this.surveyObjects(input, isEmpty));
      return { result: (await this.objects) ?? (input.mayBeDown ? null : { pending: {}, notReady: [] }) };
    },
    applyObjects: ({ step }) => ({ changes: this.show(CLUSTER, step) }),

    planEtcdJoin: async (input) => {
      // A member that leaves first, and whose address the joiner takes, is gone by then.
      const isFree = this.opening?.leaving.some(({ nodeAddress }) => nodeAddress === input.joiner.nodeAddress);
      const found = isFree ? undefined : await this.unlessDown("etcd's members", this.reads.planEtcdJoin(input));
      return { result: found ?? NOTHING };
    },
    // What its daemons need once they have been stopped cannot be seen while they run.
    swapEtcdData: ({ host }) => {
      if (this.opening?.ousted?.includes(host.name))
        this.knownHosts = this.knownHosts.filter((name) => name !== host.name);
      return {};
    },
    defragmentEtcd: () => ({ result: '' }),
    takeBackup: async (input) => {
      const { path, surplus, unknown } = await this.reads.archive(input);
      for (const each of unknown)
        this.warnings.push(`${each} cannot be opened to see which cluster's it is, so it stays and is not counted.`);
      const removals = surplus.map((subject) => ({ step: 'snapshot', action: 'remove', subject, irreversible: true }));
      // Its name has the time, which must not tell one plan from another.
      const changes = [{ step: 'snapshot', action: 'write', subject: path, incidental: true }, ...removals];
      return { result: { path, bytes: 0, encrypted: false, removed: [] }, changes };
    },
    // A removal's own line says that its host is cleaned.
    resetHost: async ({ scope, host }) => ({
      result: [],
      changes: this.opening ? [] : at('reset', await this.reads.hostReset(scope.settings, host)),
    }),

    planHostUndo: async (input) => {
      const found = await this.unlessDown(input.host.name, this.reads.hostUndo(input));
      this.keep(input.host.name, [['rollback', found?.changes ?? []]]);
      return { result: found?.summary ?? NOTHING };
    },
    undoHost: ({ host }) => ({ result: [], changes: this.show(host.name, 'rollback') }),
    undoObjects: async (input) => {
      const found = await this.unlessDown(OBJECTS, this.reads.objectUndo(input));
      this.warnings.push(...(found?.left ?? []).map((what) => `Left: ${what}`));
      return { changes: at('rollback', shownOf(found?.changes ?? [])) };
    },
  };
}
