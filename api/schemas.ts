// `slipway/schemas`. It has no effects, so a workflow of the user's own may import it.
export { clusterSpec, type ClusterSpec } from '../schemas/cluster/index.js';
export {
  INPUTS as workflowInputs,
  type GivenInput as WorkflowInput,
  type WorkflowName,
} from '../schemas/protocol/inputs.js';
export { describeIssues } from '../schemas/issues.js';
export { notice, type Notice } from '../schemas/protocol/notice.js';
export {
  signalInput,
  type Gate,
  type Progress,
  type RunSummary,
  type SignalInput,
  type SignalName,
} from '../schemas/protocol/run.js';
