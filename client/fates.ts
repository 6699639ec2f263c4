// Which of a run's changes stand, which failed, and which a rollback took back.
import type { Fate, Traced } from './timeline.js';

const UNDOS = ['undoHost', 'undoObjects'];

/** `isUndoneLater` says that `slipway rollback` has taken the run back to its last commit point. */
export function withFates(spans: Traced[], isUndoneLater = false): Traced[] {
  const isDone = ({ state }: Traced): boolean => state === 'done';
  const undos = new Map(
    spans.filter((span) => UNDOS.includes(span.activity) && isDone(span)).map((span) => [span.place, span]),
  );
  const committed = spans.findLast((span) => span.activity === 'markCommitPoint' && isDone(span))?.sequence ?? 0;
  const planned = new Map<string, string[]>();

  function fateOf(span: Traced): Fate | undefined {
    if (UNDOS.includes(span.activity)) return isDone(span) ? 'undoing' : 'undoing-failed';
    const after = undos.get(span.place)?.after ?? (isUndoneLater ? committed : Infinity);
    const isUndone = (span.sequence ?? 0) > after;
    if (isDone(span)) return isUndone ? 'undone' : undefined;
    return isUndone ? 'failed-undone' : 'failed';
  }

  return spans.map((span) => {
    // A host's undo says only what it left. What it does is in the plan just before it.
    if (span.activity === 'planHostUndo') {
      planned.set(span.place, span.changes);
      return { ...span, changes: [] };
    }
    const changes =
      span.activity === 'undoHost' && span.state !== 'running' ? (planned.get(span.place) ?? []) : span.changes;
    return { ...span, changes, fate: fateOf(span) };
  });
}
