import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { withFile } from '../../activities/store/files.js';
import { fileWarnings, printHistory } from '../../cli/history.js';
import { Printer } from '../../cli/output.js';
import { fileOf, runsOf } from '../../client/history.js';
import { compacted, editsOf, type Goal } from '../../policy/edits.js';
import { InputError } from '../../schemas/failure.js';
import type { ClusterRecord } from '../../schemas/stored/record.js';
import { hostsOf, specOf } from '../support/spec.js';
import { runOf } from '../support/team.js';

/** The record of a cluster to which each of these was applied in turn, from /repo. */
function recordOf(...goals: Goal[]): ClusterRecord {
  const head = { version: 1 as const, revision: 1, uid: 'u', name: 'test', founded: true, members: [] };
  let record: ClusterRecord = { ...head, ...goals[0]!, runs: [] };
  for (const [index, goal] of goals.entries()) {
    const run = runOf(index + 1, 'ana', { edits: editsOf(record, goal) });
    record = withFile({ ...record, ...goal, runs: compacted([...record.runs, run]) }, goal.spec, '/repo');
  }
  return record;
}

/** The lines under the last run. */
function printed(record: ClusterRecord): string[] {
  const lines: string[] = [];
  const out = new Printer({});
  out.say = (...more) => void lines.push(...more);
  printHistory(out, runsOf(record));
  return lines
    .slice(lines.findLastIndex((line) => /^\d/.test(line)) + 1)
    .map((line) => out.paint(undefined, line).trim());
}

const withManifest = (objects: Record<string, string>): Goal => ({
  spec: specOf({ addons: { manifests: [{ name: 'app', source: { file: '/repo/app.yaml' } }] } }),
  contents: {
    'addons.manifests[app].source': {
      digest: JSON.stringify(objects),
      items: Object.fromEntries(
        Object.entries(objects).map(([name, each]) => [name, { digest: each, parts: { data: each } }]),
      ),
    },
  },
});

test('a run shows its note and each field with its values, and a long value only as changed', () => {
  const record = recordOf(
    { spec: specOf({ kubelet: { extraArgs: { v: 1, long: 'a'.repeat(99), gone: 'present' } } }) },
    { spec: specOf({ hosts: hostsOf(1, 2), kubelet: { extraArgs: { v: 2, long: 'b'.repeat(99), come: '#x' } } }) },
  );
  record.runs[1]!.note = 'commit\n3 \u001b[2Jabc';
  expect(printed(record).sort()).toEqual([
    'Note: commit 3 abc',
    'hosts[w2]: added',
    'kubelet.extraArgs.come: set to "#x"',
    'kubelet.extraArgs.gone: removed (was "present")',
    'kubelet.extraArgs.long: changed',
    'kubelet.extraArgs.v: 1 -> 2',
  ]);
});

test('a run that was rolled back only to a commit point does not pass for undone', () => {
  const record = recordOf({ spec: specOf({ hosts: hostsOf(1, 2) }) }, { spec: specOf({ hosts: hostsOf(1, 1) }) });
  record.runs[1]!.outcome = 'rolled-back';
  expect(printed(record)).toEqual(['hosts[w2]: removed']);
  record.runs[1]!.kept = true;
  expect(printed(record)).toEqual(['What the run did before its last commit point stays.', 'hosts[w2]: removed']);
});

test('objects behind a reference are named, and an earlier file says that they have changed since', () => {
  const record = recordOf(withManifest({ A: '1', B: '1', C: '1' }), withManifest({ A: '2', C: '1', D: '1' }));
  expect(printed(record)).toEqual(
    ['A changed', 'B removed', 'D added'].map((what) => `addons.manifests[app].source: ${what}`),
  );
  expect(parse(fileOf(record, 1).text).addons).toEqual({ manifests: [{ name: 'app', source: { file: 'app.yaml' } }] });
  expect(fileWarnings(fileOf(record, 1))).toEqual(['addons.manifests[app].source has been changed since, by run 2.']);
  expect(fileWarnings(fileOf(record, 2))).toEqual([]);
});

test('hundreds of edits take a few lines, and the JSON has more of them than the record keeps', () => {
  const hosts = hostsOf(1, 149);
  const edited = hosts.map((host) => ({ ...host, labels: { zone: 'a', rack: host.name } }));
  const record = recordOf({ spec: specOf({ hosts }) }, { spec: specOf({ hosts: edited }) });
  expect(record.runs[1]!.moreEdits).toBe(200);
  expect(runsOf(record)[1]!.edits).toHaveLength(300);
  const lines = printed(record);
  expect(lines).toHaveLength(11);
  expect(lines).toContain('hosts[cp1, w1, w10, w100, w101, w102 and 144 more].labels.zone: set to "a"');
  expect(lines.at(-1)).toBe('and 141 more, which --json lists');
});

test('a run that is unknown, or whose file was not kept, is an input error', () => {
  const record = recordOf({ spec: specOf() }, { spec: specOf() });
  record.runs[0] = runOf(1, 'ana', { outcome: 'failed' });
  expect(() => fileOf(record, 3)).toThrow(new InputError('test remembers no run 3. slipway history lists its runs.'));
  expect(() => fileOf(record, 1)).toThrow(/has not kept the cluster file of run 1\. .* run 2\./);
});
