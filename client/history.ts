// What a cluster remembers of its runs. It is read from the control-plane hosts, so it is the same on every machine.
import { directly } from '../activities/direct.js';
import { filesOf } from '../activities/store/files.js';
import { readState, requireAnswers } from '../activities/store/state.js';
import { writeClusterFile } from '../config/write.js';
import { sourcesOf } from '../policy/fields.js';
import { toldRun, unfinishedOf, type ToldRun } from '../policy/unfinished.js';
import { isControlPlane } from '../render/view.js';
import type { ClusterSpec } from '../schemas/cluster/index.js';
import { InputError } from '../schemas/failure.js';
import type { ClusterRecord, RunEntry, Unfinished } from '../schemas/stored/record.js';
import { fileEdits, runsInFull, type FileEdit } from './edits.js';
import { withEnding } from './ending.js';

export type PastRun = ToldRun & Pick<RunEntry, 'moreEdits'> & { edits: FileEdit[] };

export interface PastFile {
  number: number;
  /** As YAML. */
  text: string;
  /** The paths in it that could not be made relative. */
  absolutePaths: string[];
  /** Its references and local charts that later runs changed or dropped, and those runs. */
  changedSince: { field: string; runs: number[] }[];
  /** Later runs of which the record does not have every edit. */
  unknownSince: number[];
}

function recordOf(spec: ClusterSpec): Promise<ClusterRecord | undefined> {
  return directly(async (context) => {
    const state = await readState(context, spec, spec.hosts.filter(isControlPlane));
    requireAnswers(state, 0);
    return state.record;
  });
}

function noSuchRun({ name }: ClusterSpec, number: number): never {
  throw new InputError(`${name} remembers no run ${number}. slipway history lists its runs.`);
}

/** Oldest first. */
export const runsOf = (record: ClusterRecord | undefined): PastRun[] =>
  (record ? runsInFull(record) : []).map((run) => ({
    ...toldRun(run),
    edits: fileEdits(run.edits ?? []),
    moreEdits: run.moreEdits,
  }));

export async function readHistory(spec: ClusterSpec): Promise<{ runs: PastRun[]; unfinished: Unfinished | undefined }> {
  const record = await recordOf(spec);
  const unfinished = unfinishedOf(record);
  return { runs: await Promise.all(runsOf(record).map((run) => withEnding(spec, run, unfinished))), unfinished };
}

export function fileOf(record: ClusterRecord, number: number): PastFile {
  const run = record.runs.find((each) => each.number === number) ?? noSuchRun(record.spec, number);
  const files = filesOf(record);
  const spec = files.get(number);
  if (!spec) {
    const kept = files.size > 0 ? ` The latest that it has is that of run ${Math.max(...files.keys())}.` : '';
    throw new InputError(`${record.name} has not kept the cluster file of run ${number}.${kept}`);
  }
  const later = runsOf(record).filter((each) => each.number > number);
  const changedSince = [...sourcesOf(spec).keys()].flatMap((source) => {
    const touches = ({ field }: FileEdit): boolean => ['.', '['].some((next) => `${source}.`.startsWith(field + next));
    const runs = later.filter(({ edits }) => edits.some(touches)).map((each) => each.number);
    return runs.length > 0 ? [{ field: source, runs }] : [];
  });
  const unknownSince = later.filter(({ moreEdits }) => moreEdits).map((each) => each.number);
  return { number, ...writeClusterFile(spec, run.file?.directory), changedSince, unknownSince };
}

/** The cluster file that a run was started with. */
export const readPastFile = async (spec: ClusterSpec, number: number): Promise<PastFile> =>
  fileOf((await recordOf(spec)) ?? noSuchRun(spec, number), number);
