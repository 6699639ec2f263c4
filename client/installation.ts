import { prepareDirectory } from '../workers/embedded/directory.js';
import { enginePaths, stateDirectory } from '../workers/paths.js';

export { built, JSON_SCHEMA } from '../workers/paths.js';

/** The part of the state directory that no other user can enter or replace. */
export async function privateDirectory(): Promise<string> {
  const paths = enginePaths(stateDirectory());
  await prepareDirectory(paths);
  return paths.directory;
}
