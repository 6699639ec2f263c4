import { dirname, resolve } from 'node:path';
import { refusedKeys } from '../schemas/cluster/daemon-config.js';
import { clusterSpec, type ClusterSpec } from '../schemas/cluster/index.js';
import { nodeName } from '../schemas/cluster/names.js';
import { schedule } from '../schemas/cluster/upkeep.js';
import { DEFAULT_VERSION } from '../schemas/cluster/versions.js';
import { clusterWarnings, endOfLifeWarnings } from '../schemas/cluster/warnings.js';
import { fault, problemsOf, type FieldPath, type Problem } from '../schemas/issues.js';
import { interpret } from './interpret.js';
import { ClusterFileError, formatProblem, placeOf, problemAt, refusal, START, type FileProblem } from './problem.js';
import { readText } from './read-text.js';
import { entryAt, nearestEntry, parseTree } from './tree.js';

type Fields = Record<string, unknown>;

export interface ClusterFile {
  /** Absolute. Messages name the file as the caller did. */
  path: string;
  spec: ClusterSpec;
  warnings: string[];
  /** Such as `cluster.yaml:31`, if the user wrote that field. */
  locate(field: FieldPath): string | undefined;
}

/** The parser is slow to load, so a file with no schedule does without it. */
async function cronProblems(section: unknown): Promise<Problem[]> {
  const tasks = Object.entries(schedule.safeParse(section).data ?? {});
  if (tasks.length === 0) return [];
  const { cronFault } = await import('./cron.js');
  return tasks.flatMap(([task, { cron }]) => {
    const found = cronFault(cron);
    return found ? [{ path: ['schedule', task, 'cron'], ...found }] : [];
  });
}

/** Throws a `ClusterFileError` with every problem that can be found in one pass. */
export const loadClusterFile = (file: string): Promise<ClusterFile> => load(file, (data) => data);

/** For a file that need only list hosts, whose names and roles are then read from them. */
export const loadHostList = (file: string): Promise<ClusterFile> =>
  load(file, ({ kubernetes, hosts, ...data }) => ({
    ...{ apiVersion: 'slipway/v1', kind: 'Cluster', name: 'kubernetes', ...data },
    kubernetes: { version: DEFAULT_VERSION, ...(kubernetes as object) },
    hosts: Array.isArray(hosts) ? hosts.map(asHost) : hosts,
  }));

function asHost(given: unknown, index: number): unknown {
  const host = typeof given === 'string' ? { address: given } : (given as { address?: unknown } | null);
  const name = nodeName.safeParse(host?.address).data ?? `host-${index + 1}`;
  return { name, ...host, role: 'control-plane' };
}

async function load(file: string, complete: (data: Fields) => Fields): Promise<ClusterFile> {
  const path = resolve(file);
  const { tree, problems } = parseTree(file, await readText(file));
  if (tree.kind !== 'mapping') {
    const message = tree.kind === 'scalar' && !tree.text ? 'the file is empty' : 'the file is not a mapping of fields';
    throw refusal(file, START, fault(message, 'Write apiVersion, kind, name, kubernetes and hosts at its top level.'));
  }
  // As in Compose files, these are a place to define anchors.
  for (const key of tree.entries.keys()) if (key.startsWith('x-')) tree.entries.delete(key);

  const place = ({ path, ...found }: Problem): FileProblem => problemAt(nearestEntry(tree, path), path, found);
  const data = complete(interpret(tree, clusterSpec, dirname(path)) as Fields);
  const { data: spec, error } = clusterSpec.safeParse(data);
  const ofFields = error ? problemsOf(error) : refusedKeys(spec, spec.kubernetes.version);
  problems.push(...[...ofFields, ...(await cronProblems(data.schedule))].map(place));
  if (!spec || problems.length > 0) throw new ClusterFileError(problems);

  return {
    path,
    spec,
    warnings: [...clusterWarnings(spec), ...endOfLifeWarnings(spec)].map(place).map(formatProblem),
    locate(field) {
      const entry = entryAt(tree, field);
      return entry && placeOf(entry);
    },
  };
}
