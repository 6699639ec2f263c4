import { Matrix } from '../support/faults-matrix.js';
import { OF_ENGINE } from '../support/faults-strikes.js';

new Matrix('faults-bootstrap-engine').convergesEverywhere('bootstrap', OF_ENGINE);
