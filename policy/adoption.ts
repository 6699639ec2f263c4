// The stages through which a cluster of kubeadm's becomes like any other.
import type { AdoptionMove } from '../schemas/protocol/adoption.js';
import type { Adoption, KeyBundle } from '../schemas/stored/keys.js';

const BEFORE: Record<AdoptionMove, Adoption['stage']> = { readable: 'held', first: 'readable', end: 'first' };

/** A move that does not follow from the present stage changes nothing, so making it twice is the same as once. */
export function advanced(keys: KeyBundle, move: AdoptionMove): KeyBundle {
  if (keys.adoption?.stage !== BEFORE[move]) return keys;
  const adoption = move === 'end' ? undefined : { ...keys.adoption, stage: move };
  return { ...keys, adoption, revision: (keys.revision ?? 0) + 1 };
}

export const WAYS_ON = [
  'Make it final with: slipway adopt FILE --finish',
  'Or give it back to kubeadm with: slipway adopt FILE --abort',
];

export function refusalIn(stage: Adoption['stage']): string {
  return stage === 'held'
    ? 'the cluster can still be given back to kubeadm, and this would end that. First run slipway adopt FILE with --finish or --abort.'
    : 'the adoption is unfinished. Finish it first with: slipway adopt FILE --finish';
}
