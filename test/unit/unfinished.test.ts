import { describe, expect, test } from '@jest/globals';
import { naming } from '../../client/text.js';
import { describeOutcome, describeStop } from '../../policy/outcome.js';
import { atCommitPoint, atEnd, onHop, onRemoval, withNewRun } from '../../policy/record.js';
import { routeTo } from '../../policy/route.js';
import { safeguards } from '../../policy/safeguards.js';
import { outcomeOfSummary, toldRun, unfinishedOf } from '../../policy/unfinished.js';
import type { RunSummary } from '../../schemas/protocol/run.js';
import type { Purpose } from '../../schemas/protocol/scope.js';
import { clusterRecord, versionsOf, type ClusterRecord, type Source } from '../../schemas/stored/record.js';
import { hostsOf, membersOf, specOf, targetsIn } from '../support/spec.js';

const spec = specOf({ hosts: hostsOf(2, 1), kubernetes: { version: '1.33.4' } });
const OLD = versionsOf(spec);
const NEW = { ...OLD, kubernetes: '1.34.3' };

/** As a host would store it and give it back. */
const stored = (record: ClusterRecord) => clusterRecord.parse(JSON.parse(JSON.stringify(record)));

function begin(record: ClusterRecord | undefined, workflow: string, source?: Source) {
  const entry = { number: (record?.runs.length ?? 0) + 1, workflow, runId: 'id', by: 'ana', startedAt: '' };
  const hasFile = ['bootstrap', 'upgrade', 'restore'].includes(workflow);
  const goal = hasFile ? { spec: record?.spec ?? spec, members: record?.members ?? membersOf(spec) } : undefined;
  return stored(withNewRun(record, { entry, uid: 'uid', goal, source }));
}
const end = (record: ClusterRecord, ending: object = {}) =>
  stored(atEnd(record, { outcome: 'failed', decisions: [], ...ending }, 'then'));
const succeed = (record: ClusterRecord) => end(record, { outcome: 'succeeded' });
const cancel = (record: ClusterRecord, more = {}) =>
  end(record, { cancelled: true, undone: record.runs.at(-1)!.number, ...more });
const commit = (record: ClusterRecord, milestone = {}) => stored(atCommitPoint(record, { after: 5, ...milestone }));
const outcomes = (record: ClusterRecord) => record.runs.slice(1).map((run) => toldRun(run).outcome);

const built = succeed(commit(begin(undefined, 'bootstrap')));
const hopping = onHop(begin(built, 'upgrade'), OLD, NEW);
const draining = onRemoval(begin(built, 'bootstrap'), { leaving: ['cp2'] });
const halfRemoved = cancel(commit(draining));
const halfReset = begin(built, 'reset');

describe('the record', () => {
  const [upgrade, apply] = ['slipway upgrade FILE', 'slipway apply FILE'];
  test.each<[string, ClusterRecord, string[], string?]>([
    ['an upgrade cancelled before its commit point', cancel(hopping), ['rolled-back']],
    ['one cancelled after it', cancel(commit(hopping)), ['unfinished'], upgrade],
    ['one whose commit point was not written', cancel(hopping, { unrecorded: { after: 5 } }), ['unfinished'], upgrade],
    ['one with a limit', succeed(commit(hopping)), ['unfinished'], upgrade],
    ['other work after a terminated one', succeed(begin(hopping, 'maintain')), ['unfinished', 'succeeded'], upgrade],
    [
      'one that is finished',
      succeed(commit(begin(hopping, 'upgrade'), { finished: true })),
      ['unfinished', 'succeeded'],
    ],
    [
      'one that is undone',
      end(begin(hopping, 'rollback'), { outcome: 'succeeded', undone: 2 }),
      ['rolled-back', 'succeeded'],
    ],
    ['a removal cancelled in its drain', cancel(draining), ['rolled-back']],
    ['one cancelled after its commit point', halfRemoved, ['unfinished'], apply],
    [
      'one that is finished',
      succeed(commit(begin(halfRemoved, 'bootstrap'), { removed: ['cp2'] })),
      ['unfinished', 'succeeded'],
    ],
    [
      'one that is taken back',
      succeed(onRemoval(begin(halfRemoved, 'bootstrap'), { back: ['cp2'] })),
      ['unfinished', 'succeeded'],
    ],
    [
      'one whose taking back is undone',
      cancel(onRemoval(begin(halfRemoved, 'bootstrap'), { back: ['cp2'] })),
      ['unfinished', 'unfinished'],
      apply,
    ],
    [
      'one by a rollback',
      end(onRemoval(begin(built, 'rollback'), { leaving: ['w1'] })),
      ['unfinished'],
      'slipway rollback FILE',
    ],
    [
      'a restore',
      end(begin(built, 'restore', { archive: '/my backups/a' })),
      ['unfinished'],
      "slipway restore FILE --from '/my backups/a'",
    ],
    [
      'one from a survivor',
      end(begin(built, 'restore', { survivor: 'cp1' })),
      ['unfinished'],
      'slipway restore FILE --survivor cp1',
    ],
    ['one that fails in its add-ons', end(commit(begin(built, 'restore'), { finished: true })), ['failed']],
    [
      'a failed apply after a reset',
      cancel(begin(halfReset, 'bootstrap')),
      ['unfinished', 'rolled-back'],
      'slipway reset FILE',
    ],
    ['an apply that builds it up again', succeed(begin(halfReset, 'bootstrap')), ['unfinished', 'succeeded']],
    ['a terminated apply', begin(begin(built, 'bootstrap'), 'certs'), ['abandoned', 'running']],
  ])('tells of %s', (_, record, words, command = undefined) => {
    expect({ words: outcomes(record), command: unfinishedOf(record)?.command }).toEqual({ words, command });
  });

  test('lets an upgrade that stopped after its last hop go on, and no other', () => {
    const hopped = commit(hopping, { finished: true });
    const goesOn = (record: ClusterRecord) => routeTo(record, record.spec, { between: [], via: [] }).resumed;
    expect([hopped, cancel(hopped), succeed(hopped), cancel(hopping)].map(goesOn)).toEqual([true, true, false, false]);
  });
});

describe('the safeguards', () => {
  const refusals = (record: ClusterRecord, purpose: Purpose, file: Partial<typeof spec> = {}) => {
    const { hosts = spec.hosts } = file;
    const copies = hosts
      .filter(({ role }) => role === 'control-plane')
      .map(({ name }) => ({ name, record, hasKeys: true, hasEtcdData: true, isLearner: false }));
    const leaving = targetsIn(spec).flatMap((host) =>
      hosts.some(({ name }) => name === host.name) ? [] : { ...host, alive: false },
    );
    const request = { spec: { ...spec, ...file }, purpose, takeOver: false };
    return safeguards({ record, copies }, request, [], leaving)
      .problems.map(({ message }) => message)
      .join();
  };

  test.each([
    ['removal', halfRemoved],
    ['reset', halfReset],
  ])('hold up repair, and not apply, after an unfinished %s', (what, record) => {
    expect(refusals(record, 'repair')).toContain(`the last ${what} is unfinished`);
    expect(refusals(record, 'apply')).toBe('');
  });

  test('tell someone with a file from before an upgrade which version to put in it', () => {
    const upgraded = succeed(commit(hopping, { finished: true }));
    expect(refusals(upgraded, 'apply')).toContain('Put 1.34.3 in the file');
    expect(refusals(upgraded, 'apply')).not.toContain('slipway upgrade');
    expect(refusals(cancel(commit(hopping)), 'apply')).toMatch(/Put 1.34.3 in the file.*Finish it first with/);
  });

  test('send to an upgrade only a file that it would take', () => {
    expect(refusals(built, 'apply', { kubernetes: { ...spec.kubernetes, version: '1.34.3' } })).toContain(
      'slipway upgrade',
    );
    expect(refusals(built, 'apply', { etcd: { ...spec.etcd, version: '3.9.0' } })).not.toContain('slipway upgrade');
  });

  test('do not miss a control plane that a removal has cleaned', () => {
    const others = spec.hosts.filter(({ name }) => name !== 'cp2');
    expect(refusals(built, 'apply', { hosts: others })).toContain('no majority');
    expect(refusals(halfRemoved, 'apply', { hosts: others })).toBe('');
  });
});

describe("a run's summary", () => {
  const undone = { hosts: [], objects: false, left: [], complete: true, healthy: true };
  const summaryOf = (fields: object) =>
    ({
      workflow: 'bootstrap',
      changed: true,
      results: [],
      problems: [],
      failures: [],
      leftOut: [],
      ...fields,
    }) as unknown as RunSummary;

  test.each<[string, object, object]>([
    ['succeeded', { state: 'succeeded' }, { outcome: 'succeeded' }],
    ['failed', { state: 'failed' }, {}],
    ['cancelled', { state: 'cancelled' }, { cancelled: true }],
    ['rolled-back', { state: 'cancelled', rollback: undone }, { cancelled: true, undone: 2 }],
    ['partly-rolled-back', { state: 'failed', rollback: { ...undone, complete: false } }, { partlyUndone: true }],
  ])('and its entry both say %s', (word, fields, ending) => {
    expect([outcomeOfSummary(summaryOf(fields)), ...outcomes(end(begin(built, 'bootstrap'), ending))]).toEqual([
      word,
      word,
    ]);
  });

  test('calls no cluster healthy that has something unfinished', () => {
    const text = describeOutcome(
      summaryOf({ state: 'cancelled', rollback: undone, unfinished: unfinishedOf(halfRemoved) }),
    );
    expect(text).toContain('The removal of cp2 is unfinished');
    expect(text).not.toContain('healthy');
  });

  test('says that a rollback stopped at a commit point, also where that leaves something unfinished', () => {
    const rollback = { ...undone, kept: true };
    expect(describeOutcome(summaryOf({ state: 'cancelled', rollback, unfinished: unfinishedOf(halfRemoved) }))).toMatch(
      /before its last commit point stays\.\nThe removal of cp2 is unfinished/,
    );
  });
});

test.each([
  ['bootstrap', 2, true],
  ['maintain', 2, true],
  ['bootstrap', undefined, false],
  ['defragment', 2, false],
  ['restore', 2, false],
])('a terminated %s with the number %s points to a rollback only if that would undo it', (workflow, number, does) => {
  const advice = describeStop({ workflow, number, outcome: 'abandoned', unfinished: undefined }).join();
  expect(advice.includes('slipway rollback')).toBe(does);
});

test("a command is printed with the user's file", () => {
  expect(naming('a $& b.yaml', 'Run: slipway reset FILE\nA FILE')).toBe("Run: slipway reset 'a $& b.yaml'\nA FILE");
});
