// The workflows, by the names that Temporal knows. policy/workflows.ts has the phases of each run.
import { refuseType, workflowOf } from './engine/workflow.js';

export const bootstrap = workflowOf('bootstrap');
/** The command's name, which people type. */
export const apply = workflowOf('bootstrap');
export const upgrade = workflowOf('upgrade');
export const rotate = workflowOf('rotate');
export const adopt = workflowOf('adopt');
export const finishAdoption = workflowOf('finishAdoption');
export const abortAdoption = workflowOf('abortAdoption');
export const drift = workflowOf('drift');
export const certs = workflowOf('certs');
export const maintain = workflowOf('maintain');
export const defragment = workflowOf('defragment');
export const backup = workflowOf('backup');
export const restore = workflowOf('restore');
export const rollback = workflowOf('rollback');
export const reset = workflowOf('reset');

export { fanOut } from './engine/fleet.js';
export { notify } from './notify.js';
export { schedule } from './schedule.js';
export default refuseType;
