import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Artifacts } from '../activities/artifacts/index.js';
import { masked } from '../activities/secrets/resolve.js';
import { file, type FileResource } from '../render/resource.js';
import { renderTree } from '../render/tree.js';
import { withChoices } from '../schemas/cluster/choices.js';
import type { ClusterSpec } from '../schemas/cluster/index.js';
import { InputError } from '../schemas/failure.js';
import { whoAmI } from './connect.js';

/** So that the same directory can be written again. */
const OWNER_WRITES = 0o200;

/** Writes each host's files, the objects and the workflow's input, and gives their paths within the directory. */
export async function writeRendered(spec: ClusterSpec, directory: string): Promise<string[]> {
  const choices = await new Artifacts(spec.kubernetes.artifacts).firstChoices(spec);
  const { hosts, ...settings } = withChoices(spec, choices);
  const [paths, made] = [[] as string[], new Set<string>()];
  // With a call for each of a fleet's many small files, waiting for the thread pool would be most of the time.
  const write = ({ path, content, mode }: FileResource): void => {
    const target = join(directory, path);
    try {
      if (!made.has(dirname(path))) mkdirSync(dirname(target), { recursive: true });
      writeFileSync(target, content, { mode: mode | OWNER_WRITES });
    } catch (error) {
      throw new InputError(`Cannot write to ${directory}: ${(error as Error).message}`);
    }
    made.add(dirname(path));
    paths.push(path);
  };
  for (const each of renderTree(masked(settings), hosts)) write(each);
  write(file('run.json', `${JSON.stringify({ version: 1, by: whoAmI(), spec }, null, 2)}\n`));
  return paths;
}
