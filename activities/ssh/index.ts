export { StuckLogin } from './errors.js';
export { SshPool, type PoolOptions } from './pool.js';
export type { Remote, RunOptions, RunResult, SshTarget } from './remote.js';
