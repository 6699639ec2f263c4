// What Slipway does to objects that are not its own alone, as an operator meets it. kubectl is the judge.
import { afterAll, afterEach, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { merge } from '../../render/documents.js';
import type { KubeObject } from '../../render/object.js';
import type { Plan } from '../../schemas/protocol/plan.js';
import { eventually, inLongRuns, LONG, TestCluster } from '../support/cluster.js';
import {
  answer,
  configMap,
  declare,
  kubectlWith,
  object,
  podOf,
  read,
  secret,
  steady,
  workload,
} from '../support/objects.js';

jest.setTimeout(LONG);

let cluster: TestCluster;

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'e2e-objects', hosts: 1, provesLater: true });
  cluster.edit({ run: { readyTimeoutSeconds: 90 } });
  await cluster.apply();
});
afterEach(async () => {
  // A test that failed may have left a gate open.
  if (expect.getState().assertionCalls !== expect.getState().numPassingAsserts) await cluster.run('cancel');
});
afterAll(() => cluster?.down());

const get = (what: string) => read(cluster, what);
const patch = (what: string, change: object) => cluster.kubectl(`patch ${what} -p '${JSON.stringify(change)}'`);
const planText = async (...args: string[]) => (await cluster.run(args[0] ?? 'plan', ...args.slice(1))).output;
const succeeds = async ({ ended }: ReturnType<TestCluster['start']>) => expect(await ended).toMatchObject({ code: 0 });
const base64 = (text: string) => Buffer.from(text).toString('base64');
const originals = async () =>
  (await cluster.kubectl('get secrets -n kube-system -o name')).match(/slipway-original/g) ?? [];

describe('an object that was there before', () => {
  test('is as it was after a run that fails, and the next run leaves it', async () => {
    await cluster.kubectl('create secret generic s --from-literal=theirs=x');
    const found = await get('secret s');
    declare(
      cluster,
      secret('s', { ours: 'y' }),
      object('v1', 'Service', 'bad', { spec: { ports: [{ port: 99999 }] } }),
    );
    const { code, output } = await cluster.run('apply', '--yes');
    expect(output).toContain('Service default/bad: spec.ports[0].port is invalid');
    expect(output).toContain('Rolled back');
    expect(code).toBe(1);
    expect((await get('secret s')).metadata.managedFields).toEqual(found.metadata.managedFields);
    expect(steady(await get('secret s'))).toEqual(steady(found));
    expect(await originals()).toEqual([]);

    declare(cluster);
    expect((await cluster.apply()).decisions).toEqual([]);
    expect(await get('secret s')).toMatchObject({ metadata: { uid: found.metadata.uid }, data: found.data });
  });

  test('is taken over only when asked, keeps its other keys, and is given back', async () => {
    await kubectlWith(cluster, 'apply', configMap('shared', { theirs: '1', both: 'theirs', later: 'theirs' }));
    await cluster.kubectl('label node cp1 rack=theirs');
    const found = steady(await get('configmap shared'));
    declare(cluster, configMap('shared', { ours: '2', both: 'ours', later: 'ours' }));
    const back = cluster.edit({ hosts: cluster.hosts({ cp1: { labels: { rack: 'ours' } } }) });

    let apply = cluster.start('apply');
    expect(await answer(cluster, apply, 'reject')).toMatch(
      /take over ConfigMap default\/shared[^]*kubectl-client-side-apply/,
    );
    expect((await apply.ended).output).toContain('Skipped: take over ConfigMap default/shared');
    expect(steady(await get('configmap shared'))).toEqual(found);

    apply = cluster.start('apply');
    await answer(cluster, apply, 'approve');
    await succeeds(apply);
    expect((await get('configmap shared')).data).toEqual({ theirs: '1', ours: '2', both: 'ours', later: 'ours' });
    expect((await get('node cp1')).metadata.labels.rack).toBe('ours');

    back();
    declare(cluster, configMap('shared', { ours: '2', both: 'ours' }));
    await cluster.json('apply');
    expect((await get('configmap shared')).data).toEqual({ theirs: '1', ours: '2', both: 'ours', later: 'theirs' });

    declare(cluster);
    cluster.edit({ hosts: cluster.hosts({ cp1: { labels: { other: 'ours' } } }) });
    expect((await cluster.json('apply')).decisions).toEqual([]);
    expect(steady(await get('configmap shared'))).toEqual(found);
    expect((await get('node cp1')).metadata.labels.rack).toBe('theirs');
    expect(await originals()).toEqual([]);
  });
});

describe('a rollback', () => {
  test("asks before it overwrites someone's edits, and keeps a copy", async () => {
    declare(cluster, configMap('settings', { a: '1' }));
    await cluster.apply();
    const found = steady(await get('configmap settings'));
    declare(cluster, configMap('settings', { a: '2', added: '3' }), secret('token', { a: 'first' }));
    const { number } = await cluster.apply();
    await patch('configmap settings', { data: { b: 'edited' } });
    await patch('secret token', { stringData: { a: 'edited-secret' } });

    const rollback = cluster.start('rollback');
    expect(await answer(cluster, rollback, 'approve')).toMatch(
      /settings \(changed by someone since\)\n.*kubectl-patch: data.b/,
    );
    expect(await answer(cluster, rollback, 'approve', 2)).toContain(
      'remove Secret default/token (changed by someone since)',
    );
    await succeeds(rollback);
    expect(rollback.output).not.toContain(base64('edited-secret'));
    expect(steady(await get('configmap settings'))).toEqual(found);
    expect(await get('secret token')).toBeUndefined();
    const copies = `/var/lib/slipway/overwritten/${number}/objects`;
    expect(await cluster.sh('cp1', `cat ${copies}/ConfigMap/default/settings.yaml`)).toContain('b: edited');
    expect(await cluster.sh('cp1', `cat ${copies}/Secret/default/token.yaml`)).toContain(base64('edited-secret'));
  });

  test("takes nothing that the run itself gave back or cleared for someone's edit", async () => {
    const service = (name: string, spec: object) => object('v1', 'Service', name, { spec });
    const ports = [{ port: 80, nodePort: 30_080 }];
    await kubectlWith(
      cluster,
      'create',
      configMap('lent', { key: 'theirs' }),
      workload('Deployment', 'lent', { replicas: 0 }),
      service('lent', { type: 'LoadBalancer', ports, externalTrafficPolicy: 'Local', sessionAffinity: 'ClientIP' }),
      service('alias', { type: 'NodePort', ports: [{ port: 80 }] }),
    );
    declare(cluster, configMap('lent', { key: 'ours' }), configMap('settings', { a: '1' }));
    await cluster.apply();
    const all = async () => (await get('configmap/lent deployment/lent service/lent service/alias')).items.map(steady);
    const found = await all();
    declare(
      cluster,
      configMap('lent', {}),
      configMap('settings', { a: '1' }),
      workload('Deployment', 'lent', { replicas: 0, strategy: { type: 'Recreate' } }),
      service('lent', { type: 'ClusterIP', sessionAffinity: 'None' }),
      service('alias', { type: 'ExternalName', externalName: 'alias.test' }),
    );
    await cluster.apply();
    expect((await get('configmap lent')).data).toEqual({ key: 'theirs' });
    expect(await planText('rollback', '--plan')).not.toContain('someone');

    // To remove what was given back is an edit.
    await patch('configmap lent', { data: { key: null } });
    expect((await planText('rollback', '--plan')).match(/\S+ \S+ \(changed by someone since\)/g)).toEqual([
      'ConfigMap default/lent (changed by someone since)',
    ]);
    await cluster.json('rollback', '--yes');
    expect(await all()).toEqual(found);
    await cluster.json('rollback', '--yes');
    await cluster.kubectl('delete configmap/lent deployment/lent service/lent service/alias');
  });

  test('leaves the number of replicas to whoever scaled', async () => {
    const version = (value: string) =>
      declare(cluster, workload('Deployment', 'web', {}, { env: [{ name: 'V', value }] }));
    version('1');
    await cluster.apply();
    await cluster.kubectl('scale deployment web --replicas 3');
    version('2');
    await cluster.apply();
    await cluster.json('rollback');
    expect((await get('deployment web')).spec.template.spec.containers[0].env).toEqual([{ name: 'V', value: '1' }]);
    version('3');
    await cluster.apply();
    expect((await get('deployment web')).spec.replicas).toBe(3);
  });
});

describe('a deletion', () => {
  test('that can be undone waits at a gate all the same, and names what goes with it', async () => {
    declare(cluster);
    const plan = await planText();
    expect(plan).toMatch(
      /remove Deployment default\/web\n +with it: Pod default\/web-[^]*with it: ReplicaSet default\/web-/,
    );
    expect(plan).toMatch(
      /, 1 deletion\.\n[^]*Needs approval:\n {2}remove Deployment default\/web\nEverything can be undone/,
    );
    const found = steady(await get('deployment web'));
    const apply = cluster.start('apply');
    await apply.says(/Waiting for approval of addons:\n/);
    expect(await get('deployment web')).toBeDefined();
    await cluster.json('approve');
    await succeeds(apply);
    expect(await get('deployment web')).toBeUndefined();
    expect(await cluster.kubectl('get pods -o name')).toBe('');
    await cluster.json('rollback');
    expect(steady(await get('deployment web'))).toEqual(found);
  });

  test('spares what has the policy keep, and says where it is not known who made an object', async () => {
    const annotations = { 'helm.sh/resource-policy': 'keep' };
    declare(cluster, secret('kept', { a: 'b' }, { metadata: { annotations } }), configMap('old', {}));
    await cluster.apply();
    await cluster.kubectl('annotate configmap old slipway/origin-');
    declare(cluster);
    const apply = cluster.start('apply');
    const gate = await answer(cluster, apply, 'approve');
    expect(gate).toContain('remove ConfigMap default/old (it is not known who made it)');
    expect(gate).not.toContain('kept');
    await succeeds(apply);
    const kept = await get('secret kept');
    expect([kept.data, kept.metadata.annotations, kept.metadata.labels]).toEqual([
      { a: base64('b') },
      annotations,
      undefined,
    ]);
  });

  test("names others' objects that Kubernetes would take along, by whatever way", async () => {
    const names = { kind: 'Widget', plural: 'widgets' };
    const versions = [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }];
    const spec = { group: 'slipway.test', scope: 'Namespaced', names, versions };
    const definition = object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'widgets.slipway.test', { spec });
    declare(cluster, definition, object('v1', 'ServiceAccount', 'robot'), configMap('parent', {}));
    cluster.edit({ namespaces: { team: 'present' } });
    await cluster.apply();
    const { uid } = (await get('configmap parent')).metadata;
    const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'parent', uid }];
    const annotations = { 'kubernetes.io/service-account.name': 'robot' };
    await kubectlWith(
      cluster,
      'create',
      object('slipway.test/v1', 'Widget', 'theirs'),
      secret('child', {}, { metadata: { ownerReferences } }),
      secret('login', {}, { metadata: { annotations }, type: 'kubernetes.io/service-account-token' }),
      configMap('notes', {}, { metadata: { namespace: 'team' } }),
    );
    declare(cluster);
    cluster.edit({ namespaces: { team: 'absent' } });
    const { changes } = await cluster.json<Plan>('plan');
    const lost = changes
      .filter(({ irreversible }) => irreversible)
      .map(({ subject, details }) => [subject, details![0]]);
    expect(Object.fromEntries(lost)).toEqual({
      'Namespace team': 'lost with it: ConfigMap team/notes',
      'CustomResourceDefinition widgets.slipway.test': 'lost with it: Widget.slipway.test default/theirs',
      'ServiceAccount default/robot': 'lost with it: Secret default/login',
      'ConfigMap default/parent': 'lost with it: Secret default/child',
    });
    cluster.edit({ namespaces: null });
    await cluster.apply();
    await eventually('what the plan named to be gone', async () => !(await get('secret child login'))?.items?.length);
  });
});

describe('a volume', () => {
  const request = { accessModes: ['ReadWriteOnce'], storageClassName: 'local' };
  const database = (replicas: number) =>
    workload(
      'StatefulSet',
      'db',
      {
        replicas,
        podManagementPolicy: 'Parallel',
        persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete', whenScaled: 'Delete' },
        volumeClaimTemplates: [
          { metadata: { name: 'data' }, spec: { ...request, resources: { requests: { storage: '1Mi' } } } },
        ],
      },
      {
        volumeMounts: [{ name: 'data', mountPath: '/data' }],
        command: ['sh', '-c', 'echo row >>/data/rows; exec sleep 9999'],
      },
    );
  const claims = () =>
    cluster.kubectl(`get pvc -o 'jsonpath={range .items[*]}{.metadata.name}{.metadata.deletionTimestamp} {end}'`);

  beforeAll(async () => {
    const volume = (n: number) =>
      object('v1', 'PersistentVolume', `disk-${n}`, {
        spec: {
          ...request,
          capacity: { storage: '1Mi' },
          persistentVolumeReclaimPolicy: 'Delete',
          hostPath: { path: `/tmp/disk-${n}`, type: 'DirectoryOrCreate' },
          claimRef: { namespace: 'default', name: `data-db-${n}` },
        },
      });
    await kubectlWith(cluster, 'create', volume(0), volume(1));
  });

  test('outlives the rollback of the run that made it, even with --yes', async () => {
    declare(cluster, database(2));
    await cluster.apply();
    const { rollback } = await cluster.json('rollback', '--yes');
    expect(rollback!.left.join()).toContain('PersistentVolumeClaim default/data-db-0');
    await eventually('the pods to go', async () => !(await cluster.kubectl('get pods,sts -o name')).includes('db'));
    expect(await claims()).toBe('data-db-0 data-db-1');
    expect(await cluster.sh('cp1', 'cat /tmp/disk-0/rows /tmp/disk-1/rows')).toBe('row\nrow');
  });

  test('is named as lost, behind a gate, when its StatefulSet shrinks or leaves the file', async () => {
    await cluster.apply();
    await eventually('the claims to be owned', async () => (await get('pvc data-db-0')).metadata.ownerReferences);
    declare(cluster, database(1));
    expect(await planText()).toMatch(
      /Needs approval: update StatefulSet default\/db, and lose .*disk-1 with its data, .*data-db-1\n/,
    );

    declare(cluster);
    const plan = await planText();
    expect(plan).toMatch(
      /Cannot be undone:\n {2}Needs approval: remove StatefulSet default\/db, and lose .*disk-0.*data-db-0/,
    );
    expect(plan).not.toContain('Everything can be undone');
    const apply = cluster.start('apply');
    const gate = await answer(cluster, apply, 'reject');
    expect(gate).toMatch(
      /cannot be undone[^]*PersistentVolume disk-0 with its data[^]*PersistentVolumeClaim default\/data-db-0/,
    );
    await succeeds(apply);
    expect(await claims()).toBe('data-db-0 data-db-1');

    await cluster.apply();
    await eventually('the claims to go', async () => (await claims()) === '');
    expect(await planText('rollback', '--plan')).toContain('the run deleted PersistentVolumeClaim default/data-db-0');
  });
});

describe('what a run asks of Kubernetes', () => {
  const exits = (script: string) => ({ command: ['sh', '-c', script] });
  const once = (script: string) => podOf(exits(script), { restartPolicy: 'Never' });
  const job = (name: string, script: string, spec = {}) =>
    object('batch/v1', 'Job', name, { spec: { backoffLimit: 0, template: { spec: once(script) }, ...spec } });
  const claim = (name: string, storageClassName: string) =>
    object('v1', 'PersistentVolumeClaim', name, {
      spec: { storageClassName, accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Mi' } } },
    });
  const podNames = () => cluster.kubectl('get pods -o name');
  const fails = async (): Promise<string> => {
    const { code, output } = await cluster.run('apply', '--yes');
    expect({ code, output }).toMatchObject({ code: 1, output: expect.stringContaining('Rolled back') });
    return output;
  };
  const withTimeout = async <T>(readyTimeoutSeconds: number, work: () => Promise<T>): Promise<T> => {
    cluster.edit({ run: { readyTimeoutSeconds } });
    return work().finally(() => cluster.edit({ run: { readyTimeoutSeconds: 90 } }));
  };

  test('fails before its time is up if containers with no probe keep exiting, and their pods go', async () => {
    declare(
      cluster,
      workload('Deployment', 'crash-deployment', {}, exits('exit 3')),
      workload('DaemonSet', 'crash-daemons', {}, exits('sleep 2; exit 4')),
      workload('StatefulSet', 'crash-set', {}, exits('exit 0')),
    );
    const output = await fails();
    expect(output).toMatch(/Deployment default\/crash-deployment keeps crashing\n.* exited with status 3/);
    expect(output).toMatch(/DaemonSet default\/crash-daemons keeps crashing/);
    expect(output).toMatch(/StatefulSet default\/crash-set keeps crashing\n.* exited with status 0/);
    expect(await podNames()).not.toContain('crash-');
  });

  inLongRuns(() => {
    test.each([
      ['Pod default/bad', object('v1', 'Pod', 'bad', { spec: once('exit 5') })],
      ['Job default/bad', job('bad', 'exit 5')],
      ['Job default/bad', job('bad', 'exit 5', { ttlSecondsAfterFinished: 0 })],
    ])('fails if %s does', async (id, bad) => {
      declare(cluster, bad);
      expect(await fails()).toContain(`${id} failed`);
      expect(await podNames()).not.toContain('bad');
    });

    test('bears with a container that exits until another workload is up, and with a run that mends a crash loop', async () => {
      const shared = (name: string, container: object) => {
        const made = workload('Deployment', name, {}, { ...container, volumeMounts: [{ name: 't', mountPath: '/t' }] });
        const volumes = [{ name: 't', hostPath: { path: '/tmp/turns', type: 'DirectoryOrCreate' } }];
        return merge(made, { spec: { template: { spec: { volumes } } } }) as KubeObject;
      };
      const readinessProbe = { exec: { command: ['ls', '/t/up'] }, periodSeconds: 1, timeoutSeconds: 5 };
      const server = shared('server', { ...exits('sleep 20; touch /t/up; exec sleep 9999'), readinessProbe });
      declare(cluster, server, shared('client', exits('ls /t/up && exec sleep 9999')));
      await cluster.apply();
      const [client] = (await get('pods -l app=client')).items;
      expect(client.status.containerStatuses).toMatchObject([{ ready: true }]);
      expect(client.status.containerStatuses[0].restartCount).toBeGreaterThan(2);

      await cluster.sh('cp1', 'rm /tmp/turns/up');
      await cluster.kubectl('delete pods -l app=client');
      declare(cluster, shared('client', {}));
      await cluster.apply();
      expect((await get('deployment client')).status).toMatchObject({ replicas: 1, availableReplicas: 1 });
      expect(await podNames()).not.toContain('server');
    });

    test('is named with why, where it is not done and nothing has failed', async () => {
      const lazy = { provisioner: 'kubernetes.io/no-provisioner', volumeBindingMode: 'WaitForFirstConsumer' };
      declare(
        cluster,
        object('storage.k8s.io/v1', 'StorageClass', 'lazy', lazy),
        claim('lazy', 'lazy'),
        claim('lost', 'missing'),
        claim('plain', ''),
        job('long', 'sleep 9999'),
        workload('Deployment', 'paused', { paused: true }),
        object('v1', 'Service', 'front', { spec: { type: 'LoadBalancer', ports: [{ port: 80 }] } }),
      );
      const { warnings } = await withTimeout(20, () => cluster.apply());
      expect(warnings.map((each) => each.split('\n')[0]).sort()).toEqual([
        'Deployment default/paused has not rolled out, since it is paused',
        'Job default/long has not completed after 20 s',
        'PersistentVolumeClaim default/lazy is Pending: its storage class waits for a pod to use it (WaitForFirstConsumer)',
        'PersistentVolumeClaim default/lost is Pending: its storage class is missing, or could not provision a volume',
        'PersistentVolumeClaim default/plain is Pending: no volume is free for it, and no storage class makes one',
        'Service default/front has not been given a load balancer yet',
      ]);
      expect(await cluster.kubectl('get pvc lazy lost plain -o jsonpath={..phase}')).toBe('Pending Pending Pending');

      const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'plain' } }];
      declare(cluster, claim('plain', ''), object('v1', 'Pod', 'user', { spec: podOf({}, { volumes }) }));
      expect(await withTimeout(10, fails)).toMatch(
        /Pod default\/user is not available[^]*default\/plain is Pending: no vol/,
      );
      declare(cluster);
      await cluster.apply();
    });

    test('a deletion is named with what holds it, by the next run and in a rollback too', async () => {
      const hold = (what: string, finalizers: string[] | null = ['slipway.test/hold']) =>
        patch(what, { metadata: { finalizers } });
      await cluster.kubectl('create namespace stuck');
      await cluster.kubectl('create configmap inside -n stuck');
      await hold('configmap inside -n stuck');
      declare(cluster, configMap('held', {}), workload('StatefulSet', 'lingers'));
      await cluster.apply();
      await Promise.all([hold('configmap held'), hold('pod lingers-0')]);
      await withTimeout(10, async () => {
        const { rollback } = await cluster.json('rollback', '--yes');
        expect(rollback!.left).toEqual([
          'ConfigMap default/held is still being deleted, held by slipway.test/hold',
          'Pod default/lingers-0 is still being deleted, held by slipway.test/hold',
        ]);
        declare(cluster);
        cluster.edit({ namespaces: { stuck: 'absent' } });
        const stuck =
          'Namespace stuck is still being deleted, held by ConfigMap stuck/inside (finalizer slipway.test/hold)';
        expect((await cluster.apply()).warnings).toEqual([stuck]);
        expect((await cluster.apply()).warnings).toEqual([stuck]);
      });
      for (const what of ['configmap held', 'pod lingers-0', 'configmap inside -n stuck']) await hold(what, null);
      expect((await cluster.apply()).warnings).toEqual([]);
      expect(await get('namespace stuck')).toBeUndefined();
      cluster.edit({ namespaces: null });
    });
  });
});

inLongRuns(() => {
  describe('what kubectl apply takes', () => {
    test('a Job that deletes itself runs once for each version of it', async () => {
      const job = (word: string) => {
        const container = {
          command: ['sh', '-c', `echo ${word} >>/out/runs`],
          volumeMounts: [{ name: 'out', mountPath: '/out' }],
        };
        const volumes = [{ name: 'out', hostPath: { path: '/tmp/job', type: 'DirectoryOrCreate' } }];
        const template = { spec: podOf(container, { restartPolicy: 'Never', volumes }) };
        return object('batch/v1', 'Job', 'migrate', { spec: { ttlSecondsAfterFinished: 0, template } });
      };
      const runs = async () => {
        await cluster.apply();
        await eventually('the Job to go', async () => !(await get('job migrate')));
        return cluster.sh('cp1', 'cat /tmp/job/runs');
      };
      declare(cluster, job('one'));
      expect([await runs(), await runs(), await runs()]).toEqual(['one', 'one', 'one']);
      declare(cluster, job('two'));
      expect(await runs()).toBe('one\ntwo');
    });

    test('a name twice in env, a port under two names, and a change of strategy', async () => {
      const env = (...values: string[]) => values.map((value) => ({ name: 'A', value }));
      const ports = ['http', 'metrics'].map((name) => ({ name, containerPort: 80 }));
      const steps = [
        [{}, { env: env('1', '2'), ports, workingDir: '/tmp' }],
        [{}, { env: env('1', '3'), stdin: true }],
        [{ strategy: { type: 'Recreate' } }, { env: env('4') }],
      ];
      for (const [spec, container] of steps) {
        declare(cluster, workload('Deployment', 'odd', { replicas: 0, ...spec }, container));
        await cluster.apply();
        const live = (await get('deployment odd')).spec;
        const {
          name,
          image,
          imagePullPolicy,
          command,
          resources,
          terminationMessagePath,
          terminationMessagePolicy,
          ...set
        } = live.template.spec.containers[0];
        expect([Object.keys(set).sort(), live]).toMatchObject([Object.keys(container!).sort(), spec]);
        expect(set).toMatchObject(container as never);
        expect(await cluster.planned()).toEqual([]);
      }
    });

    test('a pod in a new namespace, and a ConfigMap made immutable and rolled back', async () => {
      const fresh = object('v1', 'Namespace', 'fresh');
      const pod = object('v1', 'Pod', 'early', { metadata: { namespace: 'fresh' }, spec: podOf() });
      declare(cluster, fresh, pod, configMap('frozen', { a: '1' }));
      await cluster.apply();
      const found = steady(await get('configmap frozen'));
      declare(cluster, fresh, pod, configMap('frozen', { a: '2' }, { immutable: true }));
      await cluster.apply();
      await cluster.json('rollback');
      expect(steady(await get('configmap frozen'))).toEqual(found);
      expect(await get('pod early -n fresh')).toBeDefined();
    });
  });
});
