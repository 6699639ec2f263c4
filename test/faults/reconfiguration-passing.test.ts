import { Matrix } from '../support/faults-matrix.js';
import { PASSING_FAULTS } from '../support/faults-strikes.js';

new Matrix('faults-reconfiguration-passing').convergesEverywhere('reconfiguration', PASSING_FAULTS);
