// Every activity: what it takes and gives, and how it is to be called. Nothing else goes by an activity's name.
import type { ClusterSpec } from '../cluster/spec.js';
import type { HostStep, ObjectStep } from '../steps.js';
import type { KeyPart } from '../stored/keys.js';
import type { Versions } from '../stored/record.js';
import type { AdoptingName, AdoptionMove, AdoptionState } from './adoption.js';
import type {
  Binding,
  ObjectSurvey,
  Opening,
  OpenRequest,
  Recorded,
  ResetTarget,
  RollbackTarget,
  Route,
  Survey,
} from './findings.js';
import type { RunInput, RunName, Source } from './inputs.js';
import type { Delivery } from './notice.js';
import type { Excused, Proof, ProofRequest } from './proof.js';
import type { ClaimRequest, CommitPoint, Ending, Removal, Standing } from './requests.js';
import type { Dependents, Move, RotationRequest, RotationState } from './rotation.js';
import type { Failure, RunSummary } from './run.js';
import type {
  Answers,
  ChangeSummary,
  Claim,
  HostUndo,
  HostWork,
  ObjectOutcome,
  ObjectsRequest,
  Problem,
  Scope,
  StepOptions,
  Target,
  UndoRange,
  Write,
} from './scope.js';

export interface Traits<Input = never> {
  /** `find` comes before the run has a scope. `read` gets the scope, and `write` a sequence for the fence as well. */
  kind: 'find' | 'read' | 'write';
  /** The paths of the result's sentences, which are redacted. All else is data. The empty path is the whole result. */
  prose?: string[];
  /** `proposal` is a `ChangeSummary`, `changes` says what was done, and each of `failures` fails a host, as those of a `proof` do. */
  result?: 'proposal' | 'changes' | 'failures' | 'proof';
  /** What a rollback must then go over. */
  touches?: 'hosts' | 'objects';
  /** It gives up soon, since a host that is gone must not hold up the rollback of the others. */
  brisk?: true;
  /** A worker node that lags behind in it may be left out. The rest are undoing, or have a time limit of their own. */
  mayLag?: true;
  /** A cancellation waits for it, so that the record is never left in doubt. */
  uninterrupted?: true;
  /** It does not show in the run's progress. */
  unlisted?: true;
  /** Deriving an archive's key from its passphrase keeps the worker from its heartbeats for seconds. */
  opensArchive?: (input: Input) => boolean;
}

interface Row<Input, Result> extends Traits<Input> {
  /** Never set. It carries the types. */
  types?: [Input, Result];
}

const rowsOf =
  <Base>(kind: Traits['kind']) =>
  <Input = unknown, Result = void>(traits: Omit<Traits<Input>, 'kind'> = {}): Row<Base & Input, Result> => ({
    kind,
    ...traits,
  });

const find = rowsOf<unknown>('find');
const read = rowsOf<{ scope: Scope }>('read');
const readHost = rowsOf<{ scope: Scope; host: Target }>('read');
const write = rowsOf<Write>('write');
const writeHost = rowsOf<Write & { host: Target }>('write');

type OfSpec = { spec: ClusterSpec };
type Joining = { joiner: Target };

const brisk = true;
const mayLag = true;
const WHOLE = [''];
const PROBLEMS = ['problems.message'];
const FINDINGS = ['failures.message', 'excused.message', 'unchecked.message'];
const SUMMARY = ['lines', 'losses', 'questions.*.lines', 'effects.losses'];
const PROPOSAL = { result: 'proposal', prose: SUMMARY } satisfies Partial<Traits>;
const HOST_CHANGES = { result: 'changes', prose: WHOLE, touches: 'hosts', mayLag } satisfies Partial<Traits>;
const RECORD = { uninterrupted: true, unlisted: true } as const;
const opensArchive = ({ from }: { from?: Source | undefined }): boolean => !!from && 'archive' in from;

export const ACTIVITIES = {
  readRecord: find<OfSpec, Recorded>({ prose: ['holder'] }),
  openCluster: find<OpenRequest, Opening>({ prose: [...PROBLEMS, 'holder', 'overwrites'], opensArchive }),
  planUpgrade: find<OfSpec & { via: string[]; limit?: string[] | undefined }, Route>({ prose: PROBLEMS }),
  findRollback: find<OfSpec & { by?: string }, RollbackTarget>({ prose: ['holder', 'overwrites', 'title'] }),
  findReset: find<OfSpec, ResetTarget>({ prose: ['holder', 'unreachable.message'] }),
  bindPlan: find<{ workflow: RunName; input: RunInput }, Binding>({ prose: PROBLEMS, opensArchive: () => true }),
  proposePlan: find<{ workflow: RunName; input: RunInput }, (ChangeSummary & { where: string })[]>({ prose: SUMMARY }),
  awaitTurn: find<OfSpec>(),
  takeBackup: find<OfSpec & { createdAt: string }, NonNullable<RunSummary['archive']> & { removed: string[] }>({
    opensArchive: () => true,
  }),
  postNotice: find<Delivery>(),

  claimCluster: read<ClaimRequest, Claim & Standing>({ ...RECORD, opensArchive }),
  markCommitPoint: write<CommitPoint, Standing | undefined>(RECORD),
  beginHop: write<{ from: Versions }, Standing | undefined>(RECORD),
  noteRemoval: write<Removal, Standing | undefined>(RECORD),
  finishRun: write<Ending, Standing | undefined>({ ...RECORD, brisk }),

  surveyHost: readHost<{ uid: string | undefined; checksOnly: boolean; toVersion?: string | undefined }, Survey>({
    prose: PROBLEMS,
    mayLag,
  }),
  pendingOnHost: readHost<unknown, HostWork>({ mayLag }),
  /** `outside` names the control planes that the run will not change, so that their firewalls stay as they are. */
  checkReachability: read<{ hosts: Target[]; outside?: string[] }, Problem[]>({ prose: ['message'] }),
  planHost: readHost<StepOptions & { step: HostStep }, ChangeSummary>({ ...PROPOSAL, mayLag }),
  applyHost: writeHost<StepOptions & { step: HostStep }, string[]>(HOST_CHANGES),
  applyHostSteps: writeHost<StepOptions & { steps: HostStep[] }, string[]>(HOST_CHANGES),
  /** `bystanders` are members that need nothing, and may have the programs. */
  transferPrograms: write<{ hosts: Target[]; bystanders: Target[]; steps: readonly HostStep[] }>({
    brisk,
    unlisted: true,
  }),
  tryBinaries: readHost({ mayLag }),
  confirmVersions: readHost<{ daemons: string[] }>(),
  runCommand: writeHost<{ command: string }>(),
  rebootHost: writeHost(),
  resetHost: writeHost<unknown, string[]>({ prose: WHOLE }),

  surveyObjects: read<ObjectsRequest & { mayBeDown: boolean; isEmpty?: boolean }, ObjectSurvey | null>({
    prose: SUMMARY.map((path) => `pending.*.${path}`),
    unlisted: true,
  }),
  planObjects: read<ObjectsRequest & { step: ObjectStep }, ChangeSummary>(PROPOSAL),
  applyObjects: write<
    ObjectsRequest &
      Answers & { step: ObjectStep; isEmpty?: boolean; excused?: Excused | undefined; planned?: string[] | undefined },
    ObjectOutcome
  >({ result: 'changes', prose: ['lines', 'left'], touches: 'objects' }),
  awaitReady: read<{ hosts: Target[] }, Omit<Failure, 'step'>[]>({ result: 'failures', prose: ['message'] }),
  /** For `patienceSeconds` a refusal is tried again, since the pod that causes it may be on its way out. */
  drainNode: writeHost<{ patienceSeconds?: number }>(),
  awaitNode: readHost(),
  uncordonNodes: write<{ names?: string[] | undefined }>({ brisk }),
  deleteNodes: write<{ names: string[] }>(),

  checkQuorum: readHost<{ leaving: boolean }>(),
  planEtcdJoin: read<Joining, ChangeSummary>(PROPOSAL),
  addEtcdLearner: write<Joining & { replace: boolean }, string[]>(),
  promoteEtcdLearner: write<Joining>(),
  removeEtcdMember: writeHost(),
  defragmentEtcd: writeHost<{ last: boolean }, string>({ prose: WHOLE }),
  saveSnapshot: writeHost(),
  unpackSnapshot: writeHost<{ from: Source }>({ opensArchive }),
  swapEtcdData: writeHost(),

  findRotation: find<OfSpec & RotationRequest, RotationState>({ prose: PROBLEMS }),
  moveKeys: write<{ move: Move; parts: KeyPart[]; by: string }>({ uninterrupted: true }),
  publishTrust: write(),
  restartKubelet: writeHost(),
  awaitTokens: readHost(),
  rewriteSecrets: write<unknown, string>({ prose: WHOLE }),
  findDependents: read<unknown, Dependents>({ prose: ['others'] }),
  restartPods: write<unknown, string>({ prose: WHOLE }),
  forgetOldKeys: writeHost(),
  compactEtcd: writeHost(),
  revokeAgain: write(),

  findAdoption: find<OfSpec & { workflow: AdoptingName }, AdoptionState>({ prose: [...PROBLEMS, 'dependents'] }),
  moveAdoption: write<{ move: AdoptionMove }>({ uninterrupted: true }),
  /** Has kubeadm's kube-proxy pods leave these nodes, or come back to them. */
  moveProxyPods: write<{ names: string[]; leave: boolean }>(),
  inheritDns: write(),
  forgetKubeadm: writeHost<unknown, string[]>({ prose: WHOLE }),
  removeKubeadmObjects: write(),
  /** Gives what does not work, once the hosts are kubeadm's again. */
  handBack: write<{ hosts: Target[] }, string[]>({ prose: WHOLE }),

  undoEtcdJoins: write<UndoRange>({ brisk }),
  planHostUndo: writeHost<UndoRange, HostUndo>({ ...PROPOSAL, brisk }),
  undoHost: writeHost<UndoRange & Answers & { founded?: boolean }, string[]>({ prose: WHOLE, brisk }),
  planObjectUndo: write<UndoRange & { spared?: string[] }, ChangeSummary>({ ...PROPOSAL, brisk }),
  undoObjects: write<UndoRange & Answers & { spared?: string[] }, ObjectOutcome>({ prose: ['lines', 'left'], brisk }),
  releaseHost: writeHost({ brisk }),

  prove: read<ProofRequest, Proof>({ result: 'proof', prose: FINDINGS }),
  takeLead: write<{ leader: Target; daemons: string[]; deposes: boolean }>({ brisk, unlisted: true }),
  clearEtcdAlarm: write({ brisk, unlisted: true }),
  /** In place of the proof, for a run that release 0.1.0 began. */
  checkHealth: read<{ hosts: string[] }, boolean>({ brisk }),
};

export type ActivityName = keyof typeof ACTIVITIES;
export type InputOf<Name extends ActivityName> = NonNullable<(typeof ACTIVITIES)[Name]['types']>[0];
export type ResultOf<Name extends ActivityName> = NonNullable<(typeof ACTIVITIES)[Name]['types']>[1];
export type Activities = { [Name in ActivityName]: (input: InputOf<Name>) => Promise<ResultOf<Name>> };

/** Those that are called once for each host. */
export type HostActivity = {
  [Name in ActivityName]: InputOf<Name> extends { host: Target } ? Name : never;
}[ActivityName];

export const traitsOf = (name: ActivityName): Traits => ACTIVITIES[name];
