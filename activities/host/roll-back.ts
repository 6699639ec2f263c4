import { PLACEHOLDER_KEYS } from '../../render/view.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { HostUndo, Scope, Target, UndoRange, Write } from '../../schemas/protocol/scope.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import type { Context } from '../context.js';
import { beganEtcdData, checkQuorum, requireNoMember } from '../etcd/members.js';
import { approvalIdOf, summarise, type Change } from '../remote/change.js';
import { commit, type Operation } from '../remote/commit.js';
import { isAboutObjects, readJournals, type Journal } from '../remote/journal.js';
import type { Remote } from '../ssh/index.js';
import { tokenOf } from '../store/record.js';
import { remembered } from '../store/state.js';
import { INVENTORY, observe } from './observe.js';
import { undoChanges, undoQuestions } from './undo.js';

export interface UndoRequest extends UndoRange {
  scope: Scope;
  host: Target;
}

interface HostChanges {
  remote: Remote;
  /** With those about objects, which are another activity's to undo. */
  journals: Journal[];
  changes: Change[];
  /** A member that works is about to make way for kubeadm's. */
  handsEtcdBack?: boolean;
}

const ofHost = (journals: Journal[]): Journal[] => journals.filter((each) => !isAboutObjects(each));

export async function findUndo(
  context: Context,
  request: UndoRequest,
  spared: (loss: Change) => boolean = () => false,
): Promise<HostChanges> {
  const remote = await context.tools.connect(request.scope.settings, request.host);
  const journals = await readJournals(context, remote, request.run, request.after);
  const entries = ofHost(journals).flatMap((each) => each.entries);
  if (entries.length === 0) return { remote, journals, changes: [] };
  const focus = { health: '*', images: false, entries: true } as const;
  const seen = await observe(context, remote, undoQuestions(entries), 'settled', focus);
  const handsEtcdBack =
    entries.some((entry) => entry.kind === 'kubeadm-pod' && entry.name === 'etcd') &&
    seen.unit('etcd').active &&
    seen.healthy('etcd');
  return { remote, journals, changes: undoChanges(seen, entries, request.run, spared), handsEtcdBack };
}

export const isVisible = ({ subject }: Change): boolean => subject !== INVENTORY;

const interrupts = (changes: Change[], how: Change['action'], service: string): boolean =>
  changes.some(({ action, subject, disruptive }) => action === how && subject === service && disruptive);

/** A host can be put back with every control plane down. A digest then has no key, and nothing secret may go into it. */
async function digesting(
  context: Context,
  scope: Scope,
): Promise<{ keys: KeyBundle; safe: (change: Change) => Change }> {
  const { keys } = await remembered(context, scope).catch(() => ({ keys: undefined }));
  return { keys: keys ?? PLACEHOLDER_KEYS, safe: (change) => (keys ? change : { ...change, fingerprint: '' }) };
}

export async function summariseUndo(
  context: Context,
  scope: Scope,
  { journals, changes }: HostChanges,
): Promise<HostUndo> {
  const { keys, safe } = await digesting(context, scope);
  const summary = summarise(changes.filter(isVisible).map(safe), keys);
  const ids = changes.filter(({ loss }) => loss).map((change) => approvalIdOf(safe(change), keys));
  const stopsKubelet = interrupts(changes, 'stop', 'kubelet');
  return {
    ...summary,
    ...(stopsKubelet && { effects: { ...summary.effects, drains: ['the node'] } }),
    ...(ids.length > 0 && { questions: { overwrite: { ids, lines: [], irreversible: true } } }),
    steps: [...new Set(journals.map(({ step }) => step))],
    stopsKubelet,
  };
}

/** Raising the fence waits for a commit in progress and shuts out any that is late, so what is read next holds. */
async function raiseFence(context: Context, request: Write & { host: Target }): Promise<void> {
  const remote = await context.tools.connect(request.scope.settings, request.host);
  await commit(context, remote, [['fence', tokenOf(context, request)], ['clear_stage']]);
}

export async function planHostUndo(context: Context, request: InputOf<'planHostUndo'>): Promise<HostUndo> {
  await raiseFence(context, request);
  return summariseUndo(context, request.scope, await findUndo(context, request));
}

/** Returns what it left as it is: the losses that were not approved. */
export async function undoHost(context: Context, request: InputOf<'undoHost'>): Promise<string[]> {
  const { scope, host, approved, founded } = request;
  await raiseFence(context, request);
  const digests = approved.length > 0 && (await digesting(context, scope));
  const left: string[] = [];
  const spared = (loss: Change): boolean =>
    !(digests && approved.includes(approvalIdOf(digests.safe(loss), digests.keys))) &&
    left.push(`${loss.subject} was ${loss.why}, and stays`) > 0;
  const { remote, changes, ...found } = await findUndo(context, request, spared);
  const journals = ofHost(found.journals);
  if (journals.length === 0) return [];
  if (founded && journals.some(beganEtcdData)) await requireNoMember(context, scope, host);
  if (founded && (interrupts(changes, 'restart', 'etcd') || found.handsEtcdBack))
    await checkQuorum(context, { scope, host, leaving: false });
  await commit(context, remote, [
    ['fence', tokenOf(context, request)],
    ...changes.flatMap((change) => change.operations),
    ['reload'],
    ...journals.map(({ base }): Operation => ['forget', base]),
  ]);
  return left;
}

/** Frees a host of a cluster that never came up, so that it can be given to any other. */
export async function releaseHost(context: Context, request: InputOf<'releaseHost'>): Promise<void> {
  const remote = await context.tools.connect(request.scope.settings, request.host);
  await commit(context, remote, [['fence', tokenOf(context, request)], ['spare_copies'], ['release', 'failed']]);
}
