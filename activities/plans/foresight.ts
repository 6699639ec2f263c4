// What each activity would find or change, from one look at the cluster as it is before the run.
import { isLoginFailure, reachOf, triage } from '../../policy/preflight.js';
import type { Run } from '../../policy/run.js';
import { assignMembers } from '../../render/addresses.js';
import { isControlPlane } from '../../render/view.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { ActivityName, InputOf, ResultOf } from '../../schemas/protocol/activities.js';
import type { ObjectSurvey, Opening } from '../../schemas/protocol/findings.js';
import type { ChangeSummary, HostWork, Scope, Target } from '../../schemas/protocol/scope.js';
import type { HostStep } from '../../schemas/steps.js';
import type { Member } from '../../schemas/stored/record.js';
import { shownOf } from '../kube/change.js';
import type { ObjectStepChanges } from '../objects/converge.js';
import type { Change } from '../remote/change.js';
import type { Reads } from './reads.js';
import type { Foresight, Found } from './walk.js';

type Entries = {
  [Name in ActivityName]?: (input: InputOf<Name>) => Promise<Foresight & { result?: ResultOf<Name> }> | Foresight;
};

const NOTHING: ChangeSummary = { lines: [], digest: '', disruptive: false, losses: [] };
const at = (step: string, changes: Change[] = []): Found[] => changes.map((change) => ({ ...change, step }));
const giving =
  <Input, Result>(read: (input: Input) => Promise<Result>) =>
  async (input: Input): Promise<{ result: Result }> => ({ result: await read(input) });

export class Forecast {
  readonly warnings: string[] = [];
  /** Something that the run would change could not be looked at. */
  hasGaps = false;
  /** The hosts whose changes are all known, and that are in use. */
  readonly knownHosts: string[] = [];
  knowsObjects = false;
  private opening: Opening | undefined;
  private members: Member[] = [];
  private readonly onHosts = new Map<
    string,
    { pending: HostWork; done: Set<string>; unshown: Map<HostStep, Change[]> }
  >();
  private objects: Promise<(ObjectSurvey & { changes: ObjectStepChanges }) | undefined> | undefined;
  private readonly undoing = new Map<string, Change[]>();

  constructor(
    private readonly run: Run,
    private readonly reads: Reads,
  ) {}

  /** An activity with no entry finds nothing, and succeeds. */
  readonly foresee = async (activity: ActivityName, input: never): Promise<Foresight> =>
    (await this.entries[activity]?.(input)) ?? {};

  /** Nothing is claimed, and an upgrade is shown at the versions with which it ends. */
  private scopeOf({ claim, ...scope }: Scope): Scope {
    return this.run.known.route ? { ...scope, settings: this.run.input.spec } : scope;
  }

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

  /** A step's changes are shown where the run first comes to it. */
  private applied({ name }: Target, steps: HostStep[], isWhole: boolean): Foresight {
    const { unshown, done } = this.onHosts.get(name) ?? {};
    const changes = steps.flatMap((step) => at(step, unshown?.get(step)));
    for (const step of steps) {
      unshown?.delete(step);
      if (isWhole) done?.add(step);
    }
    return { changes };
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
    readRecord: giving((input) => this.reads.readRecord(input)),
    planUpgrade: giving((input) => this.reads.planUpgrade(input)),
    findRollback: giving((input) => this.reads.findRollback(input)),
    findReset: giving((input) => this.reads.findReset(input)),
    openCluster: giving((input) => this.open(input)),
    // Trying the ways between hosts takes listeners on them.
    checkReachability: () => ({ result: [] }),
    claimCluster: () => ({ result: { uid: '', number: 0, pins: {} } }),
    checkHealth: () => ({ result: true }),

    surveyHost: async (input) => {
      const { changes, ...result } = await this.reads.surveyHost({
        ...input,
        scope: this.scopeOf(input.scope),
        members: this.members,
      });
      this.onHosts.set(input.host.name, { pending: result.pending, done: new Set(), unshown: new Map(changes) });
      if (result.isNew === false) this.knownHosts.push(input.host.name);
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

    surveyObjects: async ({ mayBeDown, ...request }) => {
      const { founded = false, origin } = this.opening ?? {};
      // Saved data is not opened to see which objects it has.
      if (origin) this.hasGaps = true;
      else {
        const whole = { ...request, scope: this.scopeOf(request.scope), members: this.members };
        this.objects ??= this.unlessDown("the cluster's objects", this.reads.surveyObjects(whole, !founded));
      }
      const found = await this.objects;
      this.knowsObjects = founded && found !== undefined;
      return { result: found ?? (mayBeDown ? null : { pending: {}, notReady: [] }) };
    },
    applyObjects: async ({ step }) => ({
      changes: at(step, shownOf(new Map((await this.objects)?.changes).get(step) ?? [])),
    }),

    planEtcdJoin: async (input) => {
      // A member that leaves first, and whose address the joiner takes, is gone by then.
      const isFree = this.opening?.leaving.some(({ nodeAddress }) => nodeAddress === input.joiner.nodeAddress);
      const scope = this.scopeOf(input.scope);
      return {
        result:
          (!isFree && (await this.unlessDown("etcd's members", this.reads.planEtcdJoin({ ...input, scope })))) ||
          NOTHING,
      };
    },
    defragmentEtcd: () => ({ result: '' }),
    takeBackup: async (input) => {
      const { path, surplus, unknown } = await this.reads.archive(input);
      this.warnings.push(
        ...unknown.map(
          (each) => `${each} cannot be opened to see which cluster's it is, so it stays and is not counted.`,
        ),
      );
      const removals = surplus.map((subject) => ({ step: 'snapshot', action: 'remove', subject, irreversible: true }));
      return {
        result: { path, bytes: 0, encrypted: false, removed: [] },
        changes: [{ step: 'snapshot', action: 'write', subject: path }, ...removals],
      };
    },
    // A removal's own line says that its host is cleaned.
    resetHost: async ({ scope, host }) => ({
      result: [],
      changes: this.opening ? [] : at('reset', await this.reads.hostReset(scope.settings, host)),
    }),

    planHostUndo: async (input) => {
      const found = await this.unlessDown(
        input.host.name,
        this.reads.hostUndo({ ...input, scope: this.scopeOf(input.scope) }),
      );
      this.undoing.set(input.host.name, found?.changes ?? []);
      return { result: found?.summary ?? NOTHING };
    },
    undoHost: ({ host }) => ({ result: [], changes: at('rollback', this.undoing.get(host.name)) }),
    undoObjects: async (input) => {
      const found = await this.unlessDown(
        "the cluster's objects",
        this.reads.objectUndo({ ...input, scope: this.scopeOf(input.scope) }),
      );
      this.warnings.push(...(found?.left ?? []).map((what) => `Left: ${what}`));
      return { changes: at('rollback', shownOf(found?.changes ?? [])) };
    },
  };
}
