// A judge of a cluster that shares nothing with Slipway's proof: it uses the cluster as a team would.
import { randomBytes } from 'node:crypto';
import { PROBE_IMAGE } from '../../lab/index.js';
import { eventually, type TestCluster } from './cluster.js';
import { listOf, onePerHost } from './workload.js';

const SERVE = 'echo ok >/dev/shm/index.html; exec httpd -f -p 8080 -h /dev/shm';
const RESTRICTED = {
  runAsNonRoot: true,
  runAsUser: 1000,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ['ALL'] },
  seccompProfile: { type: 'RuntimeDefault' },
};

interface Shape {
  script?: string;
  container?: object;
  pod?: object;
  spec?: object;
  labels?: object;
}

/** A workload whose pods may run on any node, and under restricted Pod Security. */
export function workloadOf(kind: string, name: string, { script = SERVE, container, pod, spec, labels }: Shape = {}) {
  const main = { name: 'main', image: PROBE_IMAGE, command: ['sh', '-c', script], securityContext: RESTRICTED };
  const containers = [{ ...main, imagePullPolicy: 'Never', ...container }];
  const template = {
    metadata: { labels: { app: name, ...labels } },
    spec: { terminationGracePeriodSeconds: 1, tolerations: [{ operator: 'Exists' }], containers, ...pod },
  };
  return kind === 'Job'
    ? { apiVersion: 'batch/v1', kind, metadata: { name }, spec: { template, ...spec } }
    : {
        apiVersion: 'apps/v1',
        kind,
        metadata: { name },
        spec: { selector: { matchLabels: { app: name } }, template, ...spec },
      };
}

function webOnEachNode(name: string, replicas: number): string {
  const pod = { affinity: onePerHost(name) };
  const container = { readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 5 } };
  return listOf(workloadOf('Deployment', name, { pod, container, spec: { replicas } }), {
    ...{ apiVersion: 'v1', kind: 'Service', metadata: { name } },
    spec: { selector: { app: name }, ports: [{ port: 8080 }] },
  });
}

/** Fails, naming what it waited for, unless a new application works on every node and nothing else is ailing. */
export async function exercise(cluster: TestCluster, seconds = 180): Promise<void> {
  const { hosts } = cluster.lab;
  const name = `web-${randomBytes(3).toString('hex')}`;
  const kubectl = (args: string, stdin?: string) => cluster.kubectl(`--request-timeout 20s ${args}`, stdin);
  const until = (what: string, work: () => Promise<unknown>) =>
    eventually(what, async () => (await work()) !== false, seconds);
  const onEach = (role: string | undefined, script: string) =>
    Promise.all(hosts.filter((host) => !role || host.role === role).map((host) => cluster.sh(host.name, script)));
  try {
    await until('a write', () => kubectl('apply -f -', webOnEachNode(name, hosts.length)));
    await until('each API server to have it', () =>
      onEach('control-plane', `kubectl annotate service ${name} "$(hostname)=seen" --overwrite`),
    );
    await until('a pod on each node', () => kubectl(`rollout status deployment/${name} --timeout 10s`));
    const column = async (path: string) =>
      (await kubectl(`get pods -l app=${name} -o jsonpath={.items[*]${path}}`)).split(' ');
    const [pods, addresses] = await Promise.all([column('.metadata.name'), column('.status.podIP')]);
    const inEachPod = (script: string) => Promise.all(pods.map((pod) => kubectl(`exec ${pod} -- sh -ec '${script}'`)));
    const fetching = (...servers: string[]) => servers.map((each) => `timeout 4 wget -qO- ${each}:8080`).join('; ');
    await until('commands in pods', () => inEachPod('true'));
    await until('traffic between pods', () => inEachPod(fetching(...addresses)));
    const address = await kubectl(`get service ${name} -o jsonpath={.spec.clusterIP}`);
    await until('the Service', () => inEachPod(fetching(address)));
    // Often enough to meet each DNS server and each API server behind their Services.
    await until('DNS', () =>
      inEachPod(`for _ in $(seq 6); do ${fetching(name, `${name}.default.svc.cluster.local`)}; done`),
    );
    const api = await kubectl('get service kubernetes -o jsonpath={.spec.clusterIP}');
    await until("the API's Service", () =>
      onEach(undefined, `for _ in 1 2 3; do curl -ksf -m 4 https://${api}/readyz || exit; done`),
    );
    await until('all other workloads', async () => {
      const rows = (await kubectl('get deployments -A --no-headers')).split('\n');
      return rows.every((row) => / (\d+)\/\1 /.test(row));
    });
    await until('every node', async () => !/NotReady|SchedulingDisabled/.test(await kubectl('get nodes')));
  } finally {
    await kubectl(`delete deployment,service ${name} --wait=false`).catch(() => undefined);
  }
}
