// Changes that do no harm, though many look as if they might. Each must pass, and stays for the cases after it.
import { spawn } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { stringify } from 'yaml';
import { LONG, type TestCluster } from '../support/cluster.js';
import { exercise, workloadOf } from '../support/exercise.js';
import {
  addon,
  apiServer,
  change,
  clusterInUse,
  controllers,
  coredns,
  deadWebhook,
  etcd,
  kubelet,
  kubeProxy,
  scheduler,
  schedulerProfile,
  watchSettings,
  type Change,
} from '../support/proof-matrix.js';

jest.setTimeout(LONG);

function restrictedPods(): Change {
  const path = '/etc/admission/config.yaml';
  const configuration = {
    apiVersion: 'pod-security.admission.config.k8s.io/v1',
    kind: 'PodSecurityConfiguration',
    defaults: { enforce: 'restricted' },
  };
  const head = { apiVersion: 'apiserver.config.k8s.io/v1', kind: 'AdmissionConfiguration' };
  const content = stringify({ ...head, plugins: [{ name: 'PodSecurity', configuration }] });
  return apiServer({ extraFiles: [{ path, content }], extraArgs: { 'admission-control-config-file': path } });
}

const onWorker = (w1: object): Change => ({
  edit: (cluster) => ({ hosts: cluster.hosts({ cp1: {}, cp2: {}, cp3: {}, w1 }) }),
});

const HARMLESS: Record<string, Change> = {
  'API server: no audit log': apiServer({ audit: { enabled: false } }),
  'API server: sends clients away at times': apiServer({ extraArgs: { 'goaway-chance': 0.02 } }),
  'API server: no batch/v1 CronJobs': apiServer({ extraArgs: { 'runtime-config': 'batch/v1/cronjobs=false' } }),
  'API server: one more admission plugin': apiServer({ admissionPlugins: { enable: ['DenyServiceExternalIPs'] } }),

  'controllers: none for TTLs': controllers({ controllers: '*,-ttl' }),
  'controllers: finished pods go at once': controllers({ 'terminated-pod-gc-threshold': 1 }),
  'controllers: a longer lease': controllers({
    'leader-elect-lease-duration': '30s',
    'leader-elect-renew-deadline': '20s',
  }),

  'scheduler: fewer streams': scheduler({ extraArgs: { 'http2-max-streams-per-connection': 500 } }),
  'scheduler: packs nodes': schedulerProfile({
    pluginConfig: [{ name: 'NodeResourcesFit', args: { scoringStrategy: { type: 'MostAllocated' } } }],
  }),

  'etcd: a larger quota': etcd({ 'quota-backend-bytes': 4_000_000_000 }),
  'etcd: slower elections': etcd({ 'heartbeat-interval': 250, 'election-timeout': 2500 }),

  'kubelet: fewer pods': kubelet({ maxPods: 20 }),
  'kubelet: reserves memory': kubelet({ systemReserved: { memory: '200Mi' } }),
  'kubelet: reports seldom': kubelet({ nodeStatusUpdateFrequency: '30s', nodeStatusReportFrequency: '10m' }),
  'kubelet: seccomp and a limit on processes': kubelet({ seccompDefault: true, podPidsLimit: 200 }),

  'kube-proxy: syncs in batches': kubeProxy({ iptables: { minSyncPeriod: '5s' } }),
  'kube-proxy: masquerades all': kubeProxy({ iptables: { masqueradeAll: true } }),

  'containerd: a mirror': change(undefined, {
    containerd: { mirrors: { 'other.slipway.test': ['http://127.0.0.1:1'] } },
  }),

  'nodes: a label': onWorker({ labels: { pool: 'web' } }),
  'nodes: a taint on the only worker': onWorker({ taints: [{ key: 'dedicated', effect: 'NoExecute' }] }),
  'nodes: control planes take pods': change(undefined, { controlPlane: { schedulable: true } }),

  'DNS: one replica': coredns({ replicas: 1 }),
  'DNS: three replicas': coredns({ replicas: 3 }),

  'add-on: slow to be ready': addon(
    'default',
    workloadOf('Deployment', 'slow', {
      container: { readinessProbe: { tcpSocket: { port: 8080 }, initialDelaySeconds: 20 } },
    }),
  ),
  'add-on: a Job that ends': addon(
    'default',
    workloadOf('Job', 'once', { script: 'true', pod: { restartPolicy: 'Never' } }),
  ),
  'add-on: workloads with no pods': addon(
    'default',
    workloadOf('Deployment', 'parked', { spec: { replicas: 0 } }),
    workloadOf('DaemonSet', 'elsewhere', { pod: { nodeSelector: { pool: 'none' } } }),
  ),
  'add-on: a dead webhook that fails open': addon('default', deadWebhook({ failurePolicy: 'Ignore' })),
  'add-on: a dead webhook for pods that opt in': addon(
    'default',
    deadWebhook({ objectSelector: { matchLabels: { inject: 'always' } } }),
  ),
  'API server: restricted Pod Security everywhere': restrictedPods(),
};

let cluster: TestCluster;

beforeAll(async () => {
  cluster = await clusterInUse('long-harmless');
});
afterAll(() => cluster?.down());

async function expectPassed({ daemon, edit }: Change) {
  const reached = await watchSettings(cluster, daemon);
  const back = cluster.edit(edit(cluster));
  const { code, output } = await cluster.run('apply', '--yes');
  if (code !== 0) {
    back();
    throw new Error(`apply exited ${code}:\n${output}`);
  }
  if (daemon) expect(await reached()).toEqual(['cp1', 'cp2', 'cp3', ...(/kubelet|proxy/.test(daemon) ? ['w1'] : [])]);
  expect(await cluster.planned()).toEqual([]);
  await exercise(cluster);
  expect(await cluster.kubectl('get pods,services,jobs,configmaps -A -l slipway/proof -o name')).toBe('');
}

test.each(Object.entries(HARMLESS))('%s', (_, each) => expectPassed(each));

test('busy machine: every daemon at once', async () => {
  const spinners = Array.from({ length: 2 * availableParallelism() }, () =>
    spawn('timeout', ['900', 'sha256sum', '/dev/zero']),
  );
  const fields = {
    etcd: { extraArgs: { 'snapshot-count': 5000 } },
    controlPlane: { verbosity: 1 },
    kubelet: { config: { containerLogMaxFiles: 3 } },
    kubeProxy: { config: { configSyncPeriod: '20m' } },
    addons: { coredns: { replicas: 4 } },
  };
  await expectPassed(change('kubelet', fields)).finally(() => spinners.forEach((each) => each.kill()));
});
