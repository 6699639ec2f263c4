// The pods that kubectl refuses to evict, and those whose end it would wait for in vain.
import { chunks } from '../../../policy/turns.js';
import type { Finding, Pod, Situation } from './model.js';
import { describePods, unless } from './wording.js';

/** As many as a list of names shows whole. */
const PODS_IN_A_LINE = 8;

function lines(found: Pod[], describe: (pods: string) => string): Finding[] {
  return [false, true].flatMap((isDoubtful) =>
    chunks(
      found.filter(({ mayFinish }) => mayFinish === isDoubtful),
      PODS_IN_A_LINE,
    ).map((some) =>
      isDoubtful
        ? unless('the Job ends first', describe(describePods(some)))
        : { message: describe(describePods(some)) },
    ),
  );
}

export function podBlockers({ evicted, options }: Situation): Finding[] {
  const living = evicted.filter(({ isEnding }) => !isEnding);
  // With no grace period, the API server drops a pod without its kubelet's word.
  const isStuck = ({ isEnding, health, hasFinalizers }: Pod): boolean =>
    isEnding && health === 'failing' && (hasFinalizers || options.gracePeriodSeconds !== 0);
  return [
    ...lines(
      living.filter(({ hasEmptyDir }) => hasEmptyDir && !options.deleteEmptyDirData),
      (named) => `the emptyDir data of ${named} would be lost. Set run.drain.deleteEmptyDirData to allow that.`,
    ),
    ...lines(
      living.filter(({ owner }) => !owner && !options.force),
      (named) => `no controller would replace ${named}. Set run.drain.force to allow that.`,
    ),
    ...lines(
      evicted.filter(isStuck),
      (named) => `the deletion of ${named} is stuck. Look for a finalizer, or for a kubelet that is down.`,
    ),
  ];
}
