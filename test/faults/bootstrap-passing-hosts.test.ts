import { Matrix } from '../support/faults-matrix.js';
import { OF_ENGINE, PASSING_FAULTS } from '../support/faults-strikes.js';

const faults = PASSING_FAULTS.filter((fault) => !OF_ENGINE.includes(fault));
new Matrix('faults-bootstrap-hosts').convergesEverywhere('bootstrap', faults);
