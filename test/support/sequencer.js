import Sequencer from '@jest/test-sequencer';

/** The longest files start first, so that none is left to run alone at the end. */
const LONGEST = [
  'day-two',
  'objects',
  'durability',
  'bootstrap',
  'adoption',
  'hosts-forky',
  'hosts-debian-13',
  'proof',
  'faults',
  'secrets',
  'console',
];

/** Likewise. Passing faults mostly wait, so they run beside the longest file, which keeps the processors busy. */
const MATRIX = [
  'reconfiguration-lasting',
  'reconfiguration-passing',
  'day-two',
  'members',
  'bootstrap-passing-hosts',
  'bootstrap-passing-engine',
  'bootstrap-lasting-early',
  'bootstrap-lasting-late',
  'rollback',
];
const ORDER = [...MATRIX.map((name) => `faults/${name}`), ...LONGEST.map((name) => `e2e/${name}`)];

function rank({ path }) {
  const index = ORDER.findIndex((name) => path.endsWith(`/${name}.test.ts`));
  return index < 0 ? ORDER.length : index;
}

export default class extends Sequencer {
  sort(tests) {
    return super.sort(tests).toSorted((a, b) => rank(a) - rank(b));
  }
}
