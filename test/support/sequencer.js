import Sequencer from '@jest/test-sequencer';

/** The longest files start first, so that none is left to run alone at the end. */
const LONGEST = ['day-two', 'objects', 'durability', 'bootstrap', 'addons', 'faults', 'networks', 'charts', 'teams'];

function rank({ path }) {
  const index = LONGEST.findIndex((name) => path.endsWith(`/e2e/${name}.test.ts`));
  return index < 0 ? LONGEST.length : index;
}

export default class extends Sequencer {
  sort(tests) {
    return super.sort(tests).toSorted((a, b) => rank(a) - rank(b));
  }
}
