// When a run proves its cluster, and what it does with the answer.
import { describe, expect, test } from '@jest/globals';
import { hostsOf } from '../support/spec.js';
import { useTemporal, type Scenario } from '../support/workflow.js';
import { change } from '../support/workflow-activities.js';

const start = useTemporal();

const restarts = (...steps) => Object.fromEntries(steps.map((step) => [step, change({ disruptive: true })]));
const finding = (fields = {}) => ({ part: 'nodes', message: 'a new pod does not start on it', ...fields });
const proof = (fields = {}) => ({ failures: [], excused: [], unchecked: [], ...fields });
const failingAt = (at, fields) => (input) =>
  input.moment === at && (!fields?.host || input.hosts[0].name === fields.host)
    ? proof({ failures: [finding(fields)] })
    : undefined;
const controlPlane = { 'control-plane': { disruptive: true, restarts: ['kube-apiserver', 'kube-scheduler'] } };

describe('the proof is made', () => {
  test.concurrent('before the first change, after each turn, and at the end', async () => {
    const run = await start({
      spec: { hosts: hostsOf(3, 1) },
      pending: { cp1: controlPlane, cp2: controlPlane, cp3: controlPlane, w1: restarts('kubelet') },
    });
    await run.end();
    await run.record('bootstrap-proved');
    expect(run.log('applyHost', 'prove', 'takeLead', 'finishRun')).toEqual([
      'prove before all cp1 cp2 cp3 w1',
      'applyHost control-plane cp1',
      'takeLead',
      'prove turn etcd+api+controllers+nodes+traffic cp1',
      'applyHost control-plane cp2',
      'takeLead',
      'prove turn etcd+api cp2',
      'applyHost control-plane cp3',
      'takeLead',
      'prove turn etcd+api cp3',
      'applyHost kubelet w1',
      'prove end all cp1 cp2 cp3 w1',
      'finishRun',
    ]);
    expect(run.inputs('takeLead').map(({ deposes }) => deposes)).toEqual([true, false, false]);
  });

  test.concurrent('before each commit point of a new cluster, and not again for files that nothing reads', async () => {
    const run = await start({
      fresh: true,
      pending: { cp1: { etcd: change(), kubelet: change(), 'addon-files': change() }, w1: { kubelet: change() } },
      objects: { dns: change() },
    });
    await run.end();
    expect(run.log('prove', 'markCommitPoint')).toEqual([
      ...['prove turn etcd+api cp1', 'markCommitPoint', 'prove turn api+controllers cp1', 'markCommitPoint'],
      ...['prove end all cp1 w1', 'markCommitPoint'],
    ]);
  });

  test.concurrent.each<[string, Scenario]>([
    ['a first build that is tried again', { fresh: true }],
    [
      'a restore',
      { workflow: 'restore', input: { yes: true, from: { beforeUpgrade: true } }, opening: { origin: 'the snapshot' } },
    ],
  ])('of no pod between the turns of %s, whose API server may be yet to start', async (_, scenario) => {
    const run = await start({ ...scenario, pending: { '*': restarts('runtime', 'kubelet') } });
    expect(await run.end()).toMatchObject({ state: 'succeeded' });
    expect(run.log('prove').filter((line) => /nodes| all /.test(line))).toEqual(['prove end all cp1 w1']);
  });

  test.concurrent('after a change to objects alone, and never by a run with nothing to do', async () => {
    const [addons, idle] = await Promise.all([start({ objects: { addons: change() } }), start()]);
    await Promise.all([addons.end(), idle.end()]);
    expect(addons.log('prove')).toEqual(['prove before all cp1 w1', 'prove end all cp1 w1']);
    expect(idle.log('prove', 'claimCluster')).toEqual([]);
  });

  test.concurrent(
    'without the traffic of a host that joins under a limit, to which the rest have no route',
    async () => {
      const joining = { pending: { w1: { kubelet: change() } }, opening: { newcomers: ['w1'] } };
      const runs = await Promise.all([start({ ...joining, input: { limit: ['w1'] } }), start(joining)]);
      await Promise.all(runs.map((run) => run.end()));
      expect(runs.map((run) => run.inputs('prove').at(-1).unrouted)).toEqual([['w1'], undefined]);
    },
  );

  test.concurrent('on a drained node before it is back in service, and the checks once it is', async () => {
    const run = await start({
      workflow: 'maintain',
      spec: { run: { checks: { workloads: [{ name: 'web' }] } } },
      input: { limit: ['w1'], reboot: true },
    });
    await run.end();
    expect(run.log('prove', 'rebootHost', 'uncordonNodes').slice(1, -1)).toEqual([
      'rebootHost w1',
      'prove drained nodes+traffic w1 cp1',
      'uncordonNodes',
      'prove turn checks w1',
    ]);
  });
});

describe('a proof that fails', () => {
  test.concurrent('says once what several of its tests found in the same words', async () => {
    const message = 'its API server reviews no access';
    const failures = ['kubelets', 'kube-proxy'].map((subject) =>
      finding({ part: 'api', host: 'cp1', subject, message }),
    );
    const run = await start({ pending: { cp1: controlPlane }, on: { prove: () => proof({ failures }) } });
    const summary = await run.end();
    expect(summary.warnings).toContain(`Broken before this run: cp1: ${message}`);
    expect(summary.failures).toEqual([{ step: 'proof', host: 'cp1', message }]);
  });

  test.concurrent('stops the change at the first worker node of a group, whatever maxUnavailable is', async () => {
    const hosts = hostsOf(1, 4).map((host, index) => (index > 2 ? { ...host, group: 'gpu' } : host));
    const run = await start({
      spec: { hosts, groups: { gpu: {} }, run: { maxUnavailable: '100%' } },
      pending: { '*': restarts('kubelet') },
      on: { prove: failingAt('turn', { host: 'w3' }) },
    });
    const { error } = await run.end();
    await run.record('bootstrap-proof-failed');
    expect(run.log('applyHost')).toEqual(['applyHost kubelet cp1', 'applyHost kubelet w3']);
    expect(error.split('\n')).toEqual([
      'w3: proof failed: a new pod does not start on it',
      expect.stringMatching(/^Rolled back cp1, w3\. The cluster is healthy\.$/),
    ]);
  });

  test.concurrent('pauses the run where the file says so, and is made again on resume', async () => {
    const world = {
      spec: { run: { onFailure: 'pause' } },
      objects: { dns: change() },
      on: { prove: failingAt('end') },
    };
    const run = await start(world);
    expect((await run.paused()).step).toBe('proof');
    world.on.prove = () => undefined;
    await run.signal('resume');
    expect((await run.end()).state).toBe('succeeded');
    expect(run.log('prove').filter((line) => line.includes(' end '))).toHaveLength(2);
  });

  test.concurrent('leaves a worker node out where that is allowed, and proves the rest', async () => {
    const run = await start({
      spec: { hosts: hostsOf(1, 2), run: { maxFailedHosts: 1 } },
      pending: { cp1: {}, '*': restarts('kubelet') },
      on: { prove: failingAt('turn', { host: 'w1' }) },
    });
    expect((await run.end()).leftOut).toMatchObject([{ host: 'w1', step: 'proof' }]);
    expect(run.log('prove').at(-1)).toBe('prove end all w2 cp1');
  });

  test.concurrent('after a rollback is what the run says of the cluster', async () => {
    const prove = (input) => failingAt('end')(input) ?? failingAt('undone', { host: 'cp1' })(input);
    const { rollback } = await (await start({ objects: { dns: change() }, on: { prove } })).end();
    expect(rollback).toMatchObject({ healthy: false, symptoms: ['cp1: a new pod does not start on it'] });
  });

  test.concurrent('stops a rollback that a person asked for before the next host', async () => {
    const run = await start({
      workflow: 'rollback',
      spec: { hosts: hostsOf(3, 0) },
      on: { planHostUndo: () => change({ disruptive: true }), prove: failingAt('turn', { host: 'cp3' }) },
    });
    expect((await run.end()).rollback).toMatchObject({ hosts: ['cp3'], complete: false });
    expect(run.log('undoHost')).toEqual(['undoHost cp3']);
  });
});

describe('what was broken before', () => {
  test.concurrent('is reported, is excused from then on, and is still named at the end', async () => {
    const broken = finding({ host: 'w1', subject: 'pod' });
    const run = await start({
      objects: { dns: change() },
      on: { prove: ({ moment }) => proof(moment === 'before' ? { failures: [broken] } : { excused: [broken] }) },
    });
    expect(await run.end()).toMatchObject({
      state: 'succeeded',
      warnings: ['Broken before this run: w1: a new pod does not start on it'],
      proof: { broken: ['w1: a new pod does not start on it'] },
    });
    expect(run.inputs('prove')[1].excused).toEqual([{ part: 'nodes', host: 'w1', subject: 'pod' }]);
  });

  test.concurrent('stops the run if it is a check of nothing, unless the run may bring what it names', async () => {
    const prove = failingAt('before', {
      part: 'checks',
      message: 'Deployment default/wbe does not exist',
      absent: true,
    });
    const world = { pending: { w1: restarts('kubelet') }, on: { prove } };
    const [slip, bringing] = await Promise.all([start(world), start({ ...world, objects: { addons: change() } })]);
    expect((await slip.end()).error).toContain(
      'Deployment default/wbe does not exist, so its check would guard nothing.',
    );
    expect(slip.log('applyHost')).toEqual([]);
    expect((await bringing.end()).state).toBe('succeeded');
  });

  test.concurrent('has its alarm cleared, if it is a full etcd, once every member has had its turn', async () => {
    const run = await start({
      spec: { hosts: hostsOf(3, 0) },
      pending: { '*': restarts('etcd') },
      on: { prove: failingAt('before', { part: 'etcd', subject: 'NOSPACE' }) },
    });
    await run.end();
    expect(run.log('applyHost', 'clearEtcdAlarm').slice(-2)).toEqual(['applyHost etcd cp3', 'clearEtcdAlarm']);
  });
});
