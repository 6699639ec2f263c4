import { describe, expect, test } from '@jest/globals';
import { filesOf, withFile } from '../../activities/store/files.js';
import { appliedGoals } from '../../policy/applied.js';
import { atCommitPoint, atEnd, latestUndoable, onHop, withNewRun } from '../../policy/record.js';
import { safeguards } from '../../policy/safeguards.js';
import { clusterRecord, type ClusterRecord } from '../../schemas/stored/record.js';
import { hostsOf, membersOf, specOf as fileOf, targetsIn } from '../support/spec.js';

/** As preflight fills it in. */
const specOf = (fields = {}) => fileOf({ etcd: { version: '3.5.30' }, ...fields });

const FLAG = { controlPlane: { apiServer: { extraArgs: { 'bad-flag': 'x' } } } };
const hosts = hostsOf(3, 2);
const everyone = hosts.map(({ name }) => name);

/** As a host would store it and give it back. */
const stored = (record: ClusterRecord) => clusterRecord.parse(JSON.parse(JSON.stringify(record)));

function begin(record: ClusterRecord | undefined, workflow: string, fields?: object) {
  const spec = fields && specOf({ hosts, ...fields });
  const entry = { number: (record?.runs.length ?? 0) + 1, workflow, runId: 'id', by: 'ana', startedAt: '' };
  return stored(withNewRun(record, { entry, uid: 'uid', goal: spec && { spec, members: membersOf(spec) } }));
}
const end = (record: ClusterRecord, ending: object) =>
  stored(atEnd(record, { outcome: 'failed', decisions: [], ...ending }, 'then'));
const succeed = (record: ClusterRecord, reached = everyone, objects = true) =>
  end(record, { outcome: 'succeeded', reached: { hosts: reached, objects } });
const undo = (record: ClusterRecord) => end(record, { undone: record.runs.at(-1)!.number });
const rollBack = (record: ClusterRecord) =>
  end(begin(record, 'rollback'), { outcome: 'succeeded', undone: latestUndoable(record)!.number });

/** The hosts, and `objects`, to which upkeep would give a spec with this text in it. */
const having = (record: ClusterRecord, text: string) =>
  appliedGoals(record).flatMap(({ spec: { hosts: own, ...settings }, objects }) => [
    ...own.filter((host) => JSON.stringify([host, settings]).includes(text)).map(({ name }) => name),
    ...(objects && JSON.stringify(settings).includes(text) ? ['objects'] : []),
  ]);

const built = succeed(atCommitPoint(begin(undefined, 'bootstrap', {}), { after: 1 }));

describe('an edit', () => {
  const limited = succeed(begin(built, 'bootstrap', FLAG), ['w1'], false);

  test('stays on the hosts that it reached, through any upkeep', () => {
    expect(built.applied).toBeUndefined();
    expect(having(limited, 'bad-flag')).toEqual(['w1']);
    const repaired = end(begin(limited, 'certs'), { outcome: 'succeeded' });
    expect([repaired.spec, repaired.applied]).toEqual([limited.spec, limited.applied]);
    expect(rollBack(repaired).applied).toEqual(limited.applied);
  });

  test('stays there when another goes to other hosts', () => {
    const second = succeed(begin(limited, 'bootstrap', { kubelet: { config: { maxPods: 7 } } }), ['w2'], false);
    expect([having(second, 'bad-flag'), having(second, 'maxPods')]).toEqual([['w1'], ['w2']]);
    expect(rollBack(second)).toMatchObject({ spec: limited.spec, applied: limited.applied });
  });

  test('leaves nothing apart once it is everywhere, or nowhere', () => {
    expect(succeed(begin(limited, 'bootstrap', FLAG)).applied).toBeUndefined();
    expect(succeed(begin(limited, 'bootstrap', {}), ['w1'], false).applied).toBeUndefined();
  });

  test('of one host waits for that host alone', () => {
    const labelled = hosts.map((host) => (host.name === 'w2' ? { ...host, labels: { zone: 'north' } } : host));
    const record = succeed(begin(built, 'bootstrap', { hosts: labelled }), ['w1'], false);
    expect(record.applied).toMatchObject([{ spec: { hosts: [{ name: 'w2', labels: {} }] }, objects: false }]);
    expect(having(record, 'north')).toEqual([]);
  });

  test('is not applied by a run that failed and kept what it did, but for the hosts that it finished', () => {
    const kept = end(begin(built, 'bootstrap', FLAG), { reached: { hosts: ['cp1'], objects: false } });
    expect(having(kept, 'bad-flag')).toEqual(['cp1']);
  });

  test('stops upkeep while its run has not ended', () => {
    const problemsOf = (record: ClusterRecord) => {
      const copies = everyone
        .slice(0, 3)
        .map((name) => ({ name, record, hasKeys: true, hasEtcdData: true, isLearner: false }));
      const request = { purpose: 'repair', spec: record.spec, takeOver: false } as const;
      return safeguards({ record, copies }, request, targetsIn(record.spec), []).problems.map(({ message }) => message);
    };
    const cut = begin(built, 'bootstrap', FLAG);
    expect(problemsOf(cut)).toEqual([expect.stringContaining('run 2 (apply) by ana has not ended')]);
    expect([problemsOf(rollBack(cut)), problemsOf(limited)]).toEqual([[], []]);
  });
});

describe('a rollback to a commit point leaves the record as the hosts are', () => {
  const removal = atCommitPoint(begin(built, 'bootstrap', FLAG), { after: 5, removed: ['cp3'] });

  test.each([
    ['its own', undo(removal)],
    ['a later one', rollBack(succeed(removal))],
  ])('after the removal of a control plane: %s', (_, record) => {
    expect(record.spec).toEqual(specOf({ hosts: hosts.filter(({ name }) => name !== 'cp3') }));
    expect(record.applied).toBeUndefined();
  });

  test('after a control plane has joined, with a group of its own', () => {
    const joiner = { name: 'cp4', address: '192.0.2.4', role: 'control-plane', group: 'new' };
    const fields = { hosts: [...hosts, joiner], groups: { new: {} } };
    const record = undo(atCommitPoint(begin(built, 'bootstrap', { ...fields, ...FLAG }), { after: 5 }));
    expect([record.spec, record.applied]).toEqual([specOf(fields), undefined]);
  });

  test('after the hosts have all of it, and the add-ons none', () => {
    const reached = { hosts: everyone, objects: false };
    const record = undo(
      atCommitPoint(begin(built, 'bootstrap', { addons: { metricsServer: {} } }), { after: 5, reached }),
    );
    expect(having(record, 'metricsServer')).toEqual(everyone);
  });

  test('of a first build that stopped at its add-ons', () => {
    const record = undo(atCommitPoint(begin(undefined, 'bootstrap', { addons: { metricsServer: {} } }), { after: 5 }));
    expect(having(record, 'metricsServer')).toEqual(everyone);
  });

  test("after an upgrade's point of no return, whose versions stay", () => {
    const [from, to] = ['1.34.3', '1.34.5'].map((kubernetes) => ({ kubernetes, etcd: built.spec.etcd.version }));
    const record = undo(atCommitPoint(onHop(begin(built, 'upgrade', FLAG), from!, to!), { after: 5 }));
    expect(record).toMatchObject({ spec: { kubernetes: { version: '1.34.5' } }, unfinished: { from } });
    expect(having(record, 'bad-flag')).toEqual([]);
  });
});

describe('the run that rollback undoes', () => {
  const applied = succeed(begin(built, 'bootstrap', FLAG));
  const halfway = end(begin(applied, 'maintain'), {});
  const whole = (record: ClusterRecord, workflow: string) => end(begin(record, workflow), { outcome: 'succeeded' });

  test.each([
    ['a maintenance that failed and kept what it did', halfway, 3],
    ['one that was terminated', begin(applied, 'maintain'), 3],
    ['the apply before it, once that is undone', rollBack(halfway), 2],
    ['the apply, after a maintenance that undid itself', undo(begin(applied, 'maintain')), 2],
    ['the apply, after a later maintenance got through', whole(halfway, 'maintain'), 2],
    ['still the maintenance, after a defragmentation', whole(halfway, 'defragment'), 3],
    ['none, after a reset that is unfinished', end(begin(applied, 'reset'), {}), undefined],
  ])('is %s', (_, record, number) => expect(latestUndoable(record)?.number).toBe(number));

  test('leaves the spec alone if it is a maintenance', () => {
    expect(rollBack(halfway).spec).toEqual(applied.spec);
  });
});

test("each run's file is kept, and one recorded without is found from what a rollback goes back to", () => {
  const [second, third] = [specOf({ hosts, ...FLAG }), specOf({ hosts, namespaces: { team: 'present' } })];
  const unfiled = succeed(begin(built, 'bootstrap', FLAG));
  const record = stored(withFile(begin(unfiled, 'bootstrap', { namespaces: { team: 'present' } }), third, '/work'));
  expect([...filesOf(record)]).toEqual([
    [3, third],
    [2, second],
    [1, built.spec],
  ]);
});
