import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Artifacts } from '../activities/artifacts/index.js';
import { masked } from '../activities/secrets/resolve.js';
import { file } from '../render/resource.js';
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
  const files = [
    ...renderTree(masked(settings), hosts),
    file('run.json', `${JSON.stringify({ version: 1, by: whoAmI(), spec }, null, 2)}\n`),
  ];
  try {
    for (const { path, content, mode } of files) {
      await mkdir(dirname(join(directory, path)), { recursive: true });
      await writeFile(join(directory, path), content, { mode: mode | OWNER_WRITES });
    }
  } catch (error) {
    throw new InputError(`Cannot write to ${directory}: ${(error as Error).message}`);
  }
  return files.map(({ path }) => path);
}
