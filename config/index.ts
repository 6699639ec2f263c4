export { loadClusterFile, loadHostList, type ClusterFile } from './load.js';
export { ClusterFileError, type FileProblem } from './problem.js';
