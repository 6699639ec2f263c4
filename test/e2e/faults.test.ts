// A sample of the fault matrix, which SLIPWAY_SEED picks: each fault once. The whole is in test/faults.
import fc from 'fast-check';
import { BEFORE_FOUNDING, BETWEEN, Matrix, SEED, STEPS } from '../support/faults-matrix.js';
import { PASSING_FAULTS, type PassingFault } from '../support/faults-strikes.js';

const dice = fc.sample(fc.noBias(fc.nat(999)), { seed: SEED, numRuns: 100 }).values();
const takeOne = (points: string[]): string => points.splice(dice.next().value! % points.length, 1)[0]!;

const matrix = new Matrix('e2e-faults');

matrix.bootstrapIsUndone([takeOne([...BEFORE_FOUNDING])], ['a step that always fails']);

const left = [...STEPS.bootstrap, ...BETWEEN];
const faults = PASSING_FAULTS.map((fault): [string, PassingFault] => [takeOne(left), fault]);
matrix.converges('bootstrap', faults.map(([point, fault]) => `${fault} at ${point}`).join(', '), faults);

matrix.reconfigurationIsUndone([takeOne([...BEFORE_FOUNDING])], ['a full disk']);
