// The cluster file of each run that the record remembers.
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import { kindOf } from '../../policy/kinds.js';
import type { ClusterSpec } from '../../schemas/cluster/spec.js';
import { shortDigest } from '../../schemas/digest.js';
import type { ClusterRecord } from '../../schemas/stored/record.js';

/** Of JSON. The oldest files make room. */
const MOST_CHARACTERS = 2 ** 24;
const COMPRESSION = { params: { [constants.BROTLI_PARAM_QUALITY]: 5, [constants.BROTLI_PARAM_LGWIN]: 24 } };

function filesIn({ files }: ClusterRecord): Record<string, ClusterSpec> {
  return files ? (JSON.parse(brotliDecompressSync(Buffer.from(files, 'base64')).toString()) as never) : {};
}

/** The record with this as its latest run's file. */
export function withFile(record: ClusterRecord, spec: ClusterSpec, directory?: string): ClusterRecord {
  const digest = shortDigest(spec);
  const twin = record.runs.findLast(({ file }) => file?.digest === digest)?.file;
  const file = { digest, directory: directory ?? (twin ?? record.runs.findLast((run) => run.file)?.file)?.directory };
  const runs = record.runs.map((run) => (run === record.runs.at(-1) ? { ...run, file } : run));
  const known = { ...filesIn(record), [digest]: spec };
  let room = MOST_CHARACTERS;
  const kept = [...new Set(runs.toReversed().map((run) => run.file?.digest ?? ''))].flatMap((key) =>
    known[key] && (room -= JSON.stringify(known[key]).length) >= 0 ? [[key, known[key]]] : [],
  );
  return {
    ...record,
    runs,
    files: brotliCompressSync(JSON.stringify(Object.fromEntries(kept)), COMPRESSION).toString('base64'),
  };
}

/** By run number. Where a run was recorded with no file, it is what the next run that can be undone would go back to. */
export function filesOf(record: ClusterRecord): Map<number, ClusterSpec> {
  const files = filesIn(record);
  const found = new Map<number, ClusterSpec>();
  let after: ClusterSpec | undefined = record.spec;
  for (const { number, file, undo, outcome, workflow } of record.runs.toReversed()) {
    const spec = file ? files[file.digest] : outcome === 'succeeded' && after;
    if (spec) found.set(number, spec);
    if (kindOf(workflow).goal || workflow === 'rollback') after = undo?.after === 0 ? undo.spec : undefined;
  }
  return found;
}
