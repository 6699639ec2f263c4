import { request } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import type { ClusterStatus } from '../../activities/inspect/status.js';
import { PROBE_IMAGE } from '../../lab/index.js';
import { eventually, type TestCluster } from './cluster.js';

export const listOf = (...items: object[]) => JSON.stringify({ apiVersion: 'v1', kind: 'List', items });

/** The affinity that puts no two pods of an app on one host. */
export const onePerHost = (app: string) => ({
  podAntiAffinity: {
    requiredDuringSchedulingIgnoredDuringExecution: [
      { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app } } },
    ],
  },
});

/** A web server behind a Service, with a budget that keeps one pod up. */
export async function deployWeb(cluster: TestCluster, replicas: number, pod: object = {}) {
  const [metadata, labels] = [{ name: 'web' }, { app: 'web' }];
  const container = {
    name: 'web',
    image: PROBE_IMAGE,
    imagePullPolicy: 'Never',
    // It serves on through its grace period, while the Service stops sending to it.
    command: ['sh', '-c', 'echo ok >/tmp/index.html; exec httpd -f -p 8080 -h /tmp'],
    readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 5 },
  };
  const template = {
    metadata: { labels },
    spec: { terminationGracePeriodSeconds: 5, containers: [container], ...pod },
  };
  const selector = { matchLabels: labels };
  await cluster.kubectl(
    'apply -f -',
    listOf(
      { apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec: { replicas, selector, template } },
      { apiVersion: 'v1', kind: 'Service', metadata, spec: { selector: labels, ports: [{ port: 8080 }] } },
      { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata, spec: { selector, minAvailable: 1 } },
    ),
  );
  await cluster.kubectl('rollout status deployment/web --timeout 180s');
}

export interface Probed {
  tries: number;
  failures: string[];
}

/** Asks the web Service five times a second from a host, with no retry, until the function returned is called. */
export async function probeService(cluster: TestCluster, host: string): Promise<() => Promise<Probed>> {
  const ask = `curl -sS --max-time 10 http://${await cluster.kubectl('get service web -o jsonpath={.spec.clusterIP}')}:8080`;
  await eventually('the Service', () => cluster.sh(host, ask));
  const probing = cluster.sh(
    host,
    `touch /tmp/probing; while [ -e /tmp/probing ]; do ${ask} 2>&1 || date; sleep 0.2; done`,
  );
  probing.catch(() => undefined);
  return async () => {
    await cluster.sh(host, 'rm /tmp/probing');
    const lines = (await probing).split('\n');
    return { tries: lines.length, failures: lines.filter((line) => line !== 'ok') };
  };
}

/** Writes to the API five times a second. A write fails unless one of the servers, each asked once, takes it. */
export async function probeApi(
  cluster: TestCluster,
  hosts?: string[],
  kubeconfig?: string,
): Promise<() => Promise<Probed>> {
  const { clusters, users } = parse(kubeconfig ?? (await cluster.run('kubeconfig')).stdout);
  const { 'client-certificate-data': cert, 'client-key-data': key } = users[0].user;
  const tls = { ca: atob(clusters[0].cluster['certificate-authority-data']), cert: atob(cert), key: atob(key) };
  const servers = cluster.lab.hosts
    .filter(({ name, role }) => hosts?.includes(name) ?? role === 'control-plane')
    .map(({ address }) => address);
  const write = (host: string, count: number) =>
    new Promise<string | undefined>((resolve) => {
      const path = '/api/v1/namespaces/default/configmaps/probe?fieldManager=probe';
      const headers = { 'content-type': 'application/apply-patch+yaml' };
      request(
        { ...tls, host, port: 6443, path, method: 'PATCH', headers, signal: AbortSignal.timeout(10_000) },
        (response) => {
          response.resume();
          resolve(response.statusCode! < 300 ? undefined : `HTTP ${response.statusCode}`);
        },
      )
        .on('error', (error) => resolve(error.message))
        .end(
          JSON.stringify({
            apiVersion: 'v1',
            kind: 'ConfigMap',
            metadata: { name: 'probe' },
            data: { count: `${count}` },
          }),
        );
    });
  const probed: Probed = { tries: 0, failures: [] };
  let stopped = false;
  const probing = (async () => {
    for (; !stopped; await sleep(200, undefined, { ref: false })) {
      const refusals: string[] = [];
      probed.tries += 1;
      for (const server of servers) {
        const refusal = await write(server, probed.tries);
        if (!refusal) break;
        refusals.push(refusal);
      }
      if (refusals.length === servers.length)
        probed.failures.push(`${new Date().toISOString()} ${refusals.join('; ')}`);
    }
  })();
  return async () => {
    stopped = true;
    await probing;
    return probed;
  };
}

export function healthy(cluster: TestCluster): Promise<ClusterStatus> {
  return eventually('a healthy cluster', async () => {
    const status = await cluster.json<ClusterStatus>('status');
    if (!status.healthy) throw new Error(JSON.stringify(status.hosts));
    return status;
  });
}

/** etcd's members, with a mark on each learner. */
export async function etcdMembers(cluster: TestCluster): Promise<string[]> {
  const rows = (await cluster.etcdctl('member list')).split('\n').map((row) => row.split(', '));
  return rows.map(([, , name, , , learner]) => `${name}${learner === 'true' ? ' (learner)' : ''}`).sort();
}

/** The releases that the Kubernetes daemons running as units on a host come from. */
export async function runningVersions(cluster: TestCluster, host: string): Promise<string[]> {
  return [...new Set((await cluster.sh(host, "pgrep -a '^kube'")).match(/(?<=kubernetes-v)[\d.]+/g))];
}
