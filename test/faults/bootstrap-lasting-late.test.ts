// After the first commit point.
import { Matrix, STEPS } from '../support/faults-matrix.js';

new Matrix('faults-bootstrap-late').bootstrapIsUndone(STEPS.bootstrap.slice(STEPS.bootstrap.indexOf('nodes')));
