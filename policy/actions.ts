// What a run has decided to do next, as data. The engine carries each action out, and a plan prints it.
import { shortDigest } from '../schemas/digest.js';
import type { ActivityName, HostActivity, InputOf, ResultOf } from '../schemas/protocol/activities.js';
import type { Failure, Fault } from '../schemas/protocol/run.js';
import type { ChangeSummary, Effects, ObjectOutcome, Target } from '../schemas/protocol/scope.js';
import type { HostStep } from '../schemas/steps.js';
import type { Decision } from '../schemas/stored/record.js';

/** The name under which work on the API server shows in progress. */
export const CLUSTER = 'cluster';

/** Actions in order. Each `yield` gives what came of its action, or throws a `RunFailure`. */
export type Actions<Result = void> = Generator<Action, Result, unknown>;

/** A phase gives `done` to end its run there, as a success. */
export type Outcome = 'done' | undefined;

/** Ends a run. */
export class RunFailure extends Error {
  constructor(readonly faults: Fault[]) {
    super('The run failed.');
  }
}

/** What a plan says of something that is no resource. */
export interface Statement {
  /** It begins with its verb. */
  sentence: string;
  /** Unset for the hosts of its call, or else the whole cluster. */
  host?: string | undefined;
  /** No rollback takes it back. */
  irreversible?: boolean;
  needsApproval?: boolean;
  /** The hosts whose pods it evicts, or true for its own. */
  drains?: string[] | true;
}

/** An activity's input, less what the engine adds. */
export type Given<Name extends ActivityName> = Omit<InputOf<Name>, 'scope' | 'sequence' | 'host'>;

/** One activity, for the cluster or on each of `hosts` side by side. */
export interface Call {
  type: 'call';
  step: string;
  activity: ActivityName;
  input: object;
  hosts?: Target[];
  /** A pause holds before it, and `run.onFailure` and `run.maxFailedHosts` say what its failure means. */
  isStep: boolean;
  /** In place of the step's name, in Temporal's timeline and in a host's fault that names no step. */
  title?: string;
  /** Where it does several steps at once: those that each host has. */
  parts?: Map<string, HostStep[]>;
  shows?: Statement[] | undefined;
}

/** What a gate asks about: changes, by the host that each is on. */
export type Proposal = [where: string, changes: ChangeSummary][];

/** `--yes` answers an overwrite and a deletion. A `grave` deletion waits for an approval that names its gate. */
export type GateKind = 'step' | 'overwrite' | 'deletion' | 'grave';

/** Waits for a decision on what `propose` finds. With nothing to show, there is no gate. */
export interface AskAtGate {
  type: 'gate';
  step: string;
  kind: GateKind;
  propose: () => Actions<Proposal>;
  /** What `propose` has just given. */
  first?: Proposal;
  /** As for a call. */
  isStep: boolean;
  /** A cancellation ends the wait even in a rollback, which has undone nothing yet. */
  cancellable?: boolean;
  /** In place of the proposal's losses. */
  shows?: Statement[];
}

export interface Verdict {
  decision?: Decision | undefined;
  proposal: Proposal;
}

/** Changes objects, after the gates for what overwrites somebody else's and for deletions. */
export interface ChangeObjects {
  type: 'change-objects';
  propose: () => Actions<Proposal>;
  /** False if there is no sign yet of anything to ask. */
  asks: boolean;
  /** Its input gets the gates' answers. */
  apply: Call;
}

export type Action =
  | Call
  | AskAtGate
  | ChangeObjects
  /** A place where a pause holds. */
  | { type: 'boundary'; step: string }
  | { type: 'progress'; step: string; hosts: string[]; state: 'waiting' | 'failed' }
  /** For the plan alone: something that the run does by going on at all. */
  | { type: 'announce'; step: string; sentence: string }
  /** Where the histories of a release have the marker of a Temporal patch. */
  | { type: 'patched'; id: string }
  /** A run ends here, and a plan goes on to show what it can. */
  | { type: 'refuse'; failures: Failure[] }
  /** Nothing cancels these, since half a rollback is worse than either end of it. */
  | { type: 'roll-back'; actions: Actions };

export interface FleetOutcome<Name extends HostActivity> {
  results: [host: string, result: ResultOf<Name>][];
  faults: Fault[];
}

type ClusterActivity = Exclude<ActivityName, HostActivity>;
type Extras = Pick<Call, 'shows' | 'parts' | 'title'>;

export const namesOfHosts = (hosts: { name: string }[]): string[] => hosts.map(({ name }) => name);

/** One activity, whose failure ends the run. */
export function* call<Name extends ClusterActivity>(
  step: string,
  activity: Name,
  input: Given<Name>,
  extras?: Extras,
): Actions<ResultOf<Name>> {
  return (yield { type: 'call', step, activity, input, isStep: false, ...extras }) as ResultOf<Name>;
}

/** Gives undefined where the actions fail, so that the run goes on. */
export function* attempt<Result>(
  actions: Actions<Result>,
  onFailure?: (faults: Fault[]) => void,
): Actions<Result | undefined> {
  try {
    return yield* actions;
  } catch (error) {
    if (!(error instanceof RunFailure)) throw error;
    onFailure?.(error.faults);
    return undefined;
  }
}

/** One activity on each host. The caller decides what a failure means. */
export function* callOnHosts<Name extends HostActivity>(
  step: string,
  activity: Name,
  hosts: Target[],
  input: Given<Name>,
  extras?: Extras,
): Actions<FleetOutcome<Name>> {
  return (yield { type: 'call', step, activity, input, hosts, isStep: false, ...extras }) as FleetOutcome<Name>;
}

export function* runStep<Name extends ClusterActivity>(
  step: string,
  activity: Name,
  input: Given<Name>,
  extras?: Extras,
): Actions<ResultOf<Name>> {
  return (yield { type: 'call', step, activity, input, isStep: true, ...extras }) as ResultOf<Name>;
}

/** Gives the results of the hosts that were not left out. */
export function* runStepOnHosts<Name extends HostActivity>(
  step: string,
  activity: Name,
  hosts: Target[],
  input: Given<Name>,
  extras?: Extras,
): Actions<Map<string, ResultOf<Name>>> {
  const outcome = yield { type: 'call', step, activity, input, hosts, isStep: true, ...extras };
  return new Map((outcome as FleetOutcome<Name>).results);
}

export function* changeObjects(
  propose: () => Actions<Proposal>,
  asks: boolean,
  apply: Omit<Call, 'type'>,
): Actions<ObjectOutcome> {
  return (yield { type: 'change-objects', propose, asks, apply: { type: 'call', ...apply } }) as ObjectOutcome;
}

export function* askAtGate(gate: Omit<AskAtGate, 'type'>): Actions<Verdict> {
  return (yield { type: 'gate', ...gate }) as Verdict;
}

/** A gate's `propose` for changes that are known without asking a host. `identity` makes the gate's ID. */
export function proposing(lines: string[], identity = lines, effects?: Partial<Effects>): () => Actions<Proposal> {
  return function* () {
    return [[CLUSTER, { lines, losses: lines, digest: shortDigest(identity), disruptive: true, effects }]];
  };
}
