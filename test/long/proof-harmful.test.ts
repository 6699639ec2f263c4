// Changes that every daemon starts with, and that break the cluster. Each must be caught at its first host, and undone.
// With SLIPWAY_SHOW_HARM=1 the proof is waived, to show that each does start cleanly and does do harm.
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { eventually, LONG, type TestCluster } from '../support/cluster.js';
import { exercise, workloadOf } from '../support/exercise.js';
import { snapshotOf } from '../support/faults.js';
import {
  addon,
  apiServer,
  change,
  clusterInUse,
  controllers,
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

/** In the lab's range for Services. */
const NO_SERVICE = '198.19.128.53';

/** An add-on that does something to each lab host's network until it is removed. Once would not do: a new pod mends it. */
function networkAgent(harm: string, cure: string): Change {
  const script = `trap '${cure}; exit' TERM; while :; do ${harm}; sleep 0.05; done`;
  const [container, pod] = [
    { securityContext: { privileged: true } },
    { hostNetwork: true, terminationGracePeriodSeconds: 30 },
  ];
  return addon('default', workloadOf('DaemonSet', 'agent', { script, container, pod }));
}

function refusing(resource: string): Change {
  const head = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: 'refuse' } };
  const rule = { apiGroups: ['*'], apiVersions: ['*'], operations: ['CREATE'], resources: [resource] };
  const spec = { matchConstraints: { resourceRules: [rule] }, validations: [{ expression: 'false' }] };
  return addon(
    'default',
    { ...head, kind: 'ValidatingAdmissionPolicy', spec },
    { ...head, kind: 'ValidatingAdmissionPolicyBinding', spec: { policyName: 'refuse', validationActions: ['Deny'] } },
  );
}

const NO_NODE = { nodeSelectorTerms: [{ matchExpressions: [{ key: 'no-such-label', operator: 'Exists' }] }] };
const BUT_SYSTEM = {
  matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'NotIn', values: ['kube-system'] }],
};
/** Outside kube-system, RBAC lets each read only the lease of its own name. */
const FOREIGN_LEASE = { 'leader-elect-resource-name': 'other', 'leader-elect-resource-namespace': 'default' };
const FORWARDING = '/proc/sys/net/ipv4/ip_forward';

const HARMFUL: Record<string, Change> = {
  'API server: no Node authorizer': apiServer({ extraArgs: { 'authorization-mode': 'RBAC' } }),
  'API server: AlwaysDeny': apiServer({ admissionPlugins: { enable: ['AlwaysDeny'] } }),
  'API server: AlwaysPullImages with no registry': apiServer({ admissionPlugins: { enable: ['AlwaysPullImages'] } }),
  'API server: no apps group': apiServer({ extraArgs: { 'runtime-config': 'apps/v1=false' } }),
  'API server: another prefix in etcd': apiServer({ extraArgs: { 'etcd-prefix': '/other' } }),
  'API server: an issuer that no token has': apiServer({
    extraArgs: { 'service-account-issuer': 'https://other.slipway.test' },
  }),
  'API server: no address for kubelets': apiServer({ extraArgs: { 'kubelet-preferred-address-types': 'ExternalIP' } }),
  'API server: advertises a wrong address': apiServer({ extraArgs: { 'advertise-address': NO_SERVICE } }),

  'controllers: no credentials of their own': controllers({ 'use-service-account-credentials': false }),
  'controllers: none for Deployments': controllers({ controllers: '*,-deployment' }),
  'controllers: none for ReplicaSets': controllers({ controllers: '*,-replicaset' }),
  'controllers: none for EndpointSlices': controllers({ controllers: '*,-endpointslice' }),
  'controllers: a lease that they may not take': controllers(FOREIGN_LEASE),

  'scheduler: a lease that it may not take': scheduler({ extraArgs: FOREIGN_LEASE }),
  'scheduler: another name': schedulerProfile({ schedulerName: 'other' }),
  'scheduler: an affinity for no node': schedulerProfile({
    pluginConfig: [
      { name: 'NodeAffinity', args: { addedAffinity: { requiredDuringSchedulingIgnoredDuringExecution: NO_NODE } } },
    ],
  }),

  'etcd: requests too small for a pod': etcd({ 'max-request-bytes': 1024 }),
  'etcd: no operation in a transaction': etcd({ 'max-txn-ops': 0 }),
  'etcd: a quota below its size': etcd({ 'quota-backend-bytes': 100_000 }),

  'kubelet: room for one pod': kubelet({ maxPods: 1 }),
  'kubelet: one process in a pod': kubelet({ podPidsLimit: 1 }),
  'kubelet: always short of memory': kubelet({ evictionHard: { 'memory.available': '99.9%' } }),
  'kubelet: a resolv.conf that is missing': kubelet({ resolvConf: '/etc/no-such-resolv.conf' }),
  'kubelet: listens on loopback': kubelet({ address: '127.0.0.1' }),
  "kubelet: another node's name": change('kubelet', { kubelet: { extraArgs: { 'hostname-override': 'other' } } }),

  'kube-proxy: syncs once an hour': kubeProxy({ iptables: { minSyncPeriod: '1h', syncPeriod: '1h' } }),
  'kube-proxy: may hardly ask the API': kubeProxy({ clientConnection: { qps: 0.001, burst: 1 } }),

  'containerd: a sandbox image that is nowhere': change('containerd', { kubernetes: { imageRegistry: '127.0.0.1:1' } }),

  'DNS: pods are given a wrong server': kubelet({ clusterDNS: [NO_SERVICE] }),
  'DNS: pods are given a wrong domain': kubelet({ clusterDomain: 'other.local' }),
  'DNS: its Service gains pods that do not answer': addon(
    'kube-system',
    workloadOf('Deployment', 'mute', {
      labels: { 'k8s-app': 'kube-dns' },
      container: { ports: [{ name: 'dns', protocol: 'UDP', containerPort: 1053 }] },
      spec: { replicas: 6 },
    }),
  ),

  'pod network: forwarding is turned off': networkAgent(`echo 0 >${FORWARDING}`, `echo 1 >${FORWARDING}`),
  'pod network: the bridge is taken down': networkAgent('ip link set cni0 down', 'ip link set cni0 up'),

  'add-on: a container that exits at once': addon('default', workloadOf('Deployment', 'brief', { script: 'exit 1' })),
  'add-on: a dead webhook for all pods': addon('default', deadWebhook({})),
  'add-on: a dead webhook that spares kube-system': addon('default', deadWebhook({ namespaceSelector: BUT_SYSTEM })),
  'add-on: a policy that refuses EndpointSlices': refusing('endpointslices'),
};

const showsHarm = !!process.env.SLIPWAY_SHOW_HARM;
let cluster: TestCluster;
let sound: string[];

beforeAll(async () => {
  cluster = await clusterInUse('long-harmful', showsHarm ? 1 : 3);
  // Every case waits this out.
  if (!showsHarm) cluster.edit({ run: { proofTimeoutSeconds: 25 } });
  await exercise(cluster);
  sound = await snapshotOf(cluster);
});
afterAll(() => cluster?.down());

const applyUnproved = () => cluster.run('apply', '--yes', '--waive', 'proof');

async function showHarm(name: string, { edit }: Change) {
  const back = cluster.edit(edit(cluster));
  try {
    expect(await applyUnproved()).toEqual(expect.objectContaining({ code: 0 }));
    // Some harm takes a moment to set in.
    const harm = await eventually('harm', () => exercise(cluster, 25).then(() => undefined, String), 30);
    process.stdout.write(`${name}: ${harm.split('\n')[0]!.slice(0, 200)}\n`);
  } finally {
    back();
    await applyUnproved();
  }
  await exercise(cluster);
}

async function expectCaught(_: string, { daemon, edit }: Change) {
  const reached = await watchSettings(cluster, daemon);
  const back = cluster.edit(edit(cluster));
  const { code, output } = await cluster.run('apply', '--yes').finally(back);
  try {
    expect(output).not.toContain('Preflight failed');
    expect({ code, hosts: (await reached()).length }).toEqual({ code: 1, hosts: daemon ? 1 : 0 });
    expect(await snapshotOf(cluster)).toEqual(sound);
    await exercise(cluster);
    expect(await cluster.kubectl('get all,configmaps -A -l slipway/proof -o name')).toBe('');
  } catch (error) {
    // So that one miss does not fail the cases after it.
    await applyUnproved();
    throw new Error(`${(error as Error).message}\n\napply said:\n${output}`, { cause: error });
  }
}

test.each(Object.entries(HARMFUL))('%s', showsHarm ? showHarm : expectCaught);
