import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readText } from '../read-text.js';
import type { Draft } from './draft.js';
import type { Key } from './key.js';
import type { Report } from './report.js';

export interface ImportOptions {
  pillars: string[];
  /** The cluster file to write. */
  out: string;
  grains?: string | undefined;
  /** Fields of a cluster file that have the last word, such as `hosts` and `ssh`. */
  hosts?: string | undefined;
  /** Salt's file root, for what the states take from `salt://`. */
  fileRoot?: string | undefined;
  kubernetesVersion?: string | undefined;
  keepEtcd?: boolean | undefined;
}

/** What every part of the translation works with. */
export interface Context {
  options: ImportOptions;
  draft: Draft;
  report: Report;
  /** The Kubernetes version of the new cluster. */
  version: string;
  /** The pillar of the first master, which speaks for the whole cluster. */
  pillar: Key;
  grains: Key;
}

/** The file at `salt://path`, if the user gave a file root that has it. */
export async function servedFile(
  { options }: Context,
  path: string,
): Promise<{ file: string; text: string } | undefined> {
  if (options.fileRoot === undefined) return undefined;
  // As on Salt's file server, no path leads out of the root.
  const file = join(options.fileRoot, join('/', path));
  return existsSync(file) ? { file, text: await readText(file) } : undefined;
}

/** Salt allowed names that Kubernetes does not. */
export function kubernetesName(key: Key, given = key.text()): string | undefined {
  const name = given?.toLowerCase().replaceAll('_', '-');
  if (name !== given) key.warn(`${given} becomes ${name}, since a name in Kubernetes has no capital and no _.`);
  return name;
}
