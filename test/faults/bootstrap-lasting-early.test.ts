// Up to the first commit point.
import { Matrix, STEPS } from '../support/faults-matrix.js';

new Matrix('faults-bootstrap-early').bootstrapIsUndone(STEPS.bootstrap.slice(0, STEPS.bootstrap.indexOf('nodes')));
