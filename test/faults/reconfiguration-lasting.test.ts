import { Matrix, STEPS } from '../support/faults-matrix.js';

new Matrix('faults-reconfiguration-lasting').reconfigurationIsUndone(STEPS.reconfiguration);
