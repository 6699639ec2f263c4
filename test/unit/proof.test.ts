// What the proof makes of what it sees, and what a run holds against itself.
import { describe, expect, jest, test } from '@jest/globals';
import { lacksPods } from '../../activities/proof/addons.js';
import { doubtsOfEtcd } from '../../activities/proof/etcd.js';
import { ailmentOfNode } from '../../activities/proof/nodes.js';
import { isStalled, refusalOf } from '../../activities/proof/objects.js';
import { Trial } from '../../activities/proof/trial.js';
import { Output } from '../../activities/remote/script.js';
import { Evidence } from '../../policy/evidence.js';
import { turnsWithScouts } from '../../policy/turns.js';
import { proofPod } from '../../render/proof.js';
import { covers } from '../../schemas/protocol/proof.js';
import { hostsOf, specOf, targetsIn } from '../support/spec.js';

describe('an excuse', () => {
  const excusesOf = (failures, unchecked = []) => {
    const evidence = new Evidence();
    evidence.begin({ failures, excused: [], unchecked }, ['cp1', 'w1']);
    return (symptom) => evidence.excused.some((excuse) => covers(excuse, symptom));
  };
  const dns = (host) => ({ part: 'traffic', subject: 'dns', host, message: '' });

  test('covers the same thing on the same host, and nothing else', () => {
    const excuses = excusesOf([dns('w1')]);
    expect([dns('w1'), dns('cp1'), dns(undefined), { ...dns('w1'), subject: 'service' }].map(excuses)).toEqual([
      ...[true, false, false, false],
    ]);
  });

  test('that holds for the pods of every host holds for a new host too', () => {
    expect(excusesOf([dns('cp1'), dns('w1')])(dns('w2'))).toBe(true);
  });

  test('covers what was hidden behind a fault, but not what merely did not apply', () => {
    const excuses = excusesOf([], [dns(undefined), { part: 'controllers', message: '', hidden: true }]);
    expect([dns('w1'), { part: 'controllers', subject: 'Job' }].map(excuses)).toEqual([false, true]);
  });
});

describe('a trial', () => {
  const doubt = (host) => ({ part: 'nodes', host, nature: 'refusal', message: 'no', withheld: 'foreign words' });
  const trialAt = (moment, excused = [], run: object = { proofTimeoutSeconds: 1 }) => {
    const { hosts, ...settings } = specOf({ run });
    const context = { note: () => undefined, withheld: [] };
    return new Trial(context, { settings, controlPlanes: [] }, { moment, parts: ['nodes'], hosts: [], excused });
  };

  test('waits out a doubt that passes', async () => {
    const trial = trialAt('turn');
    await trial.settle(async (round) => (round < 2 ? [doubt('w1')] : []));
    expect(trial.proof).toEqual({ failures: [], excused: [], unchecked: [] });
  });

  test.each([
    ['turn', 120],
    ['before', 60],
  ])("outwaits a watcher's longest pause: at %s, %d s", async (moment, seconds) => {
    const trial = trialAt(moment, [], {});
    const clock = jest.spyOn(Date, 'now');
    const look = async (round) => {
      clock.mockReturnValue(round * seconds * 1000);
      return round < 2 ? [{ ...doubt('w1'), nature: 'pending' }] : [];
    };
    await trial.settle(look).finally(() => clock.mockRestore());
    expect(trial.proof.failures).toEqual([]);
  });

  test('fails on one that stays, with the foreign text withheld, and tells the other parts to stop', async () => {
    const trial = trialAt('turn', [{ part: 'nodes', host: 'w2' }]);
    await trial.settle(async () => [doubt('w1'), doubt('w2')]);
    expect(trial.proof).toMatchObject({ failures: [{ host: 'w1' }], excused: [{ host: 'w2' }] });
    expect(JSON.stringify(trial.proof)).not.toContain('foreign words');
    expect(trial.context.signal.aborted).toBe(true);
  });

  test('goes on to the other parts before a run, when all that is wrong is wanted', async () => {
    const trial = trialAt('before');
    await trial.settle(async () => [doubt('w1')]);
    expect([trial.proof.failures.length, trial.context.signal.aborted]).toEqual([1, false]);
  });
});

describe('a Node', () => {
  const STARTED = Date.parse('2030-01-01T00:00:10Z');
  const node = (time, more = [], allocatable = {}) => ({
    status: { allocatable, conditions: [{ type: 'Ready', status: 'True', lastHeartbeatTime: time }, ...more] },
  });

  test.each([
    ['has reported since', node('2030-01-01T00:00:10Z'), undefined],
    ['was Ready only before', node('2030-01-01T00:00:09Z'), 'its kubelet has not reported since it started'],
    ['is missing', undefined, 'its kubelet has not reported since it started'],
    [
      'is under pressure',
      node('2030-01-01T00:00:11Z', [{ type: 'DiskPressure', status: 'True' }]),
      'its kubelet reports DiskPressure, and evicts pods',
    ],
    ['has reserved all', node('2030-01-01T00:00:11Z', [], { cpu: '0' }), 'its kubelet leaves no cpu for pods'],
  ])('that %s', (_, seen, message) => expect(ailmentOfNode(seen, STARTED)?.message).toBe(message));

  test('whose kubelet has only renewed its lease since has reported too', () => {
    expect(ailmentOfNode(node('2030-01-01T00:00:09Z'), STARTED, '2030-01-01T00:00:11.000000Z')).toBeUndefined();
  });
});

test('etcd is doubted for an alarm, a silent member, and a host that is no member', () => {
  const member = (n) => `id${n}, started, cp${n}, https://192.0.2.${n}:2380, https://192.0.2.${n}:2379, false`;
  const status = [{ Endpoint: 'https://192.0.2.1:2379', Status: { errors: ['memberID:7 alarm:NOSPACE '] } }];
  const members = Buffer.from([member(1), member(2)].join('\n')).toString('base64');
  const output = new Output({
    code: 0,
    stderr: '',
    stdout: `status\t${JSON.stringify(status)}\ntext\tmembers\t${members}`,
  });
  const doubts = doubtsOfEtcd(output, targetsIn(specOf({ hosts: hostsOf(3, 0) })));
  expect(doubts.map(({ host, subject }) => host ?? subject)).toEqual(['NOSPACE', 'cp3', 'cp2']);
});

test("a refusal names a webhook, and repeats none of the webhook's words", () => {
  const body = { message: 'admission webhook "gate.example.com" denied the request: token hush is bad' };
  expect(refusalOf('no write', { status: 400, body }).message).toBe(
    'no write (the webhook gate.example.com denies it)',
  );
});

test.each([
  [504, 'Timeout: request did not complete within requested timeout - context deadline exceeded', true],
  [500, 'etcdserver: request timed out', true],
  [500, 'failed calling webhook "gate.example.com": context deadline exceeded', false],
  [500, 'etcdserver: mvcc: database space exceeded', false],
  [403, 'no timeout may be longer than 5 s', false],
])('a server is stalled only if it waited for its store: %d %s', (status, message, stalled) => {
  expect(isStalled({ status, body: { message } })).toBe(stalled);
});

test("the proof's pod tolerates its node's taints, but not pressure", () => {
  const taints = [{ key: 'gpu' }, { key: 'node.kubernetes.io/memory-pressure' }];
  const keys = proofPod({ id: 'a', maker: 'run' }, 'pause', 'w1', taints).spec.tolerations.map(({ key }) => key);
  expect(keys).toContain('gpu');
  expect(keys.join()).not.toContain('pressure');
});

test('the first worker node of a group has a turn of its own, unless a control plane of that group went first', () => {
  const hosts = hostsOf(1, 5).map((host, index) => (index > 3 ? { ...host, group: 'gpu' } : host));
  const spec = specOf({ hosts, groups: { gpu: {} }, run: { maxUnavailable: 4 } });
  const order = (among) => turnsWithScouts(spec, among, () => true).map((turn) => turn.map(({ name }) => name).join());
  expect(order(targetsIn(spec))).toEqual(['cp1', 'w4', 'w1,w2,w3,w5']);
  expect(order(targetsIn(spec).slice(1))).toEqual(['w1', 'w4', 'w2,w3,w5']);
});

test.each([
  [{ workloads: [{ name: 'shop/web' }] }, 'run.checks.workloads.0.name'],
  [{ commands: [{ run: ' ' }] }, 'run.checks.commands.0.run'],
  [{ http: [{ url: 'https://user:password@example.com/' }] }, 'run.checks.http.0.url'],
])('run.checks refuses %j', (checks, path) => {
  expect(() => specOf({ run: { checks } })).toThrow(
    expect.objectContaining({
      issues: [expect.objectContaining({ path: path.split('.').map((part) => (part === '0' ? 0 : part)) })],
    }),
  );
});

test.each([
  ['has no available pod', { replicas: 2 }, { unavailableReplicas: 2 }, true],
  ['has not been acted on', { replicas: 2 }, {}, true],
  ['has one of its pods', { replicas: 2 }, { availableReplicas: 1, unavailableReplicas: 1 }, false],
  ['is scaled to nothing', { replicas: 0 }, {}, false],
  ['has been paused from its start', { replicas: 2, paused: true }, {}, false],
  ['was paused later, and has lost its pods', { replicas: 2, paused: true }, { unavailableReplicas: 2 }, true],
])('whether an add-on lacks pods if it %s', (_, spec, status, lacks) => {
  expect(lacksPods({ apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'web' }, spec, status })).toBe(lacks);
});
