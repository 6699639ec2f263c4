import { describe, expect, test } from '@jest/globals';
import { compareService } from '../../activities/host/compare-services.js';
import { requirePlanned, subjectDigest, type Change } from '../../activities/remote/change.js';
import { observed } from '../support/observation.js';
import { planIn } from '../support/plan.js';
import { hostsOf, specOf } from '../support/spec.js';
import { change, fakeActivities, type World } from '../support/workflow-activities.js';

const lines = ({ changes }) => changes.map(({ host = 'cluster', action, subject }) => `${host}: ${action} ${subject}`);

describe.each([false, true])("a plan's digest, where the cluster is new: %s,", (fresh) => {
  const tokenAt = (file: string) => ({ auth: { tokens: [{ user: 'ci', token: { file } }] } });
  const digestOf = async (world: World = {}, fields = {}, input = {}) =>
    (
      await planIn(
        { fresh, pending: { w1: { kubelet: change() } }, ...world },
        specOf({ ...tokenAt('/a/token'), ...fields }),
        'bootstrap',
        input,
      )
    ).digest;

  test('is the same for another person, checkout and login', async () => {
    const fields = { ...tokenAt('/b/token'), ssh: { user: 'ci' } };
    const world = { opening: { overwrites: ['undo run 6'] } };
    expect(await digestOf(world, fields, { by: 'ben', yes: true, note: 'abc123' })).toBe(await digestOf());
  });

  test("differs with a change's contents, its host, a field of the file and the manner of the run", async () => {
    const digests = await Promise.all([
      digestOf(),
      digestOf({ pending: { w1: { kubelet: change({ digest: 'second' }) } } }),
      digestOf({ pending: { cp1: { kubelet: change() } } }),
      digestOf({ objects: { addons: change() } }),
      digestOf({}, { schedule: { certs: { cron: '@daily' } } }),
      digestOf({}, { run: { drain: { force: true } } }),
    ]);
    expect(new Set(digests).size).toBe(digests.length);
  });
});

test('a half-built cluster is founded on no second host: its one joiner joins', async () => {
  const world = { fresh: true, opening: { uid: 'uid', etcdJoiners: ['cp2'] } };
  expect(lines(await planIn(world, specOf({ hosts: hostsOf(2, 0) })))).toEqual([
    'cp2: join etcd as a learner, then promote it',
  ]);
});

test.each([
  [[], []],
  [['replace the etcd member cp2, whose data is gone'], [true]],
])('a member that joins again needs approval only if etcd says that it is lost: %j', async (losses, asked) => {
  const world = {
    opening: { recordStale: true, etcdJoiners: ['cp2'] },
    on: { planEtcdJoin: () => change({ losses }) },
  };
  const { changes } = await planIn(world, specOf({ hosts: hostsOf(2, 0) }));
  expect(changes.map(({ needsApproval }) => needsApproval)).toEqual([...asked, false]);
});

test('a take-over shows the run that it displaces and the safeguard that it waives', async () => {
  const world = { holder: 'run 3', opening: { recordStale: true, waived: ['waive the majority safeguard'] } };
  const plan = await planIn(world, specOf(), 'bootstrap', { takeOver: true });
  expect(lines(plan)).toEqual(['cluster: take the cluster from run 3', 'cluster: waive the majority safeguard']);
});

test("a rollback's plan begins with the run that it undoes", async () => {
  const findRollback = async (input) => ({
    ...(await fakeActivities(input.spec, {}).findRollback!(input)),
    title: 'run 6 (maintain) by cy',
  });
  expect(lines(await planIn({ on: { findRollback } }, specOf(), 'rollback'))[0]).toBe(
    'cluster: undo run 6 (maintain) by cy',
  );
});

describe('a run that is bound to a plan', () => {
  const planned = ['/etc/a', '/opt/kubernetes-v1.34.3/kubelet'].map((subject) => subjectDigest({ subject }));
  const making =
    (action, subject, disruptive = false) =>
    () =>
      requirePlanned([{ action, subject, disruptive } as Change], planned);

  test.each([
    ['update', '/etc/a'],
    ['create', '/opt/kubernetes-v1.33.9/kubelet'],
    ['start', 'kubelet'],
    ['load', 'br_netfilter'],
  ])('may %s %s', (action, subject) => expect(making(action, subject)).not.toThrow());

  test.each([
    ['update', '/etc/b', false],
    ['create', '/etc/b', false],
    ['remove', 'Namespace team', false],
    ['restart', 'etcd', true],
  ])('may not %s %s', (action, subject, disruptive) =>
    expect(making(action, subject, disruptive)).toThrow(`it would ${action} ${subject}, which the plan did not show`),
  );
});

test('a daemon that keeps crashing does not change the digest, and one that somebody stopped does', () => {
  const service = { kind: 'service', name: 'app', inputs: ['/etc/app'] } as const;
  const counted = (ActiveState: string) => {
    const seen = observed({
      units: { app: { state: ActiveState } },
      unhealthy: ['app'],
    });
    return compareService(seen, service, () => 'new', 1).filter(({ incidental }) => !incidental).length;
  };
  expect(['activating', 'active', 'inactive'].map(counted)).toEqual([0, 0, 1]);
});
