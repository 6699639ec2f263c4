// The proof, on a cluster that enforces restricted Pod Security and whose nodes are all tainted.
import { createServer } from 'node:http';
import { once } from 'node:events';
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { eventually, inLongRuns, LONG, TestCluster } from '../support/cluster.js';
import { workloadOf } from '../support/exercise.js';
import { addon } from '../support/proof-matrix.js';
import { deployWeb } from '../support/workload.js';

jest.setTimeout(LONG);

let cluster: TestCluster;

const KINDS =
  'pods,services,endpoints,endpointslices,networkpolicies,jobs,deployments,replicasets,statefulsets,daemonsets';
const leftovers = async () =>
  (await cluster.kubectl(`get ${KINDS},controllerrevisions -A -o name`))
    .split('\n')
    .filter((name) => /proof/.test(name));
const flagsOf = (daemon: string) => cluster.sh('cp1', `tr '\\0' ' ' </proc/$(pgrep -x ${daemon.slice(0, 15)})/cmdline`);
const status = async (...args: string[]) => {
  const { code, stdout } = await cluster.run('status', '--json', '--exit-code', ...args);
  return { code, ...JSON.parse(stdout) };
};

let revision = 0;
/** That the API server, the controllers, the scheduler and the kubelet all work, by a rollout of the test's own. */
async function rollsOut() {
  await cluster.kubectl(`set env deployment/web REVISION=${++revision}`);
  await cluster.kubectl('rollout status deployment/web --timeout 120s');
}

/** Applies a change that must fail, and gives what was said. */
async function refused(changes: Record<string, unknown>) {
  const back = cluster.edit(changes);
  const { code, output } = await cluster.run('apply', '--yes');
  back();
  expect({ code, output }).toEqual({ code: 1, output: expect.stringContaining('The cluster is healthy.') });
  return output;
}

/** With the usual patience, since after a few restarts of its only API server, cluster DNS is slow to watch it again. */
const refusedOfServer = (apiServer: object) =>
  refused({ controlPlane: { apiServer }, run: { proofTimeoutSeconds: null } });

let serial = 0;
/** Restarts kube-proxy on each host, to no harm. */
const harmless = () => ({ kubeProxy: { config: { configSyncPeriod: `${20 + serial++}m` } } });

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'e2e-proof', hosts: 2 });
  const taints = [{ key: 'example.com/reserved', effect: 'NoSchedule' }];
  cluster.edit({ hosts: cluster.hosts({ cp1: {}, w1: { taints } }) });
  await cluster.apply();
  await cluster.kubectl('label namespace kube-system pod-security.kubernetes.io/enforce=restricted');
  await deployWeb(cluster, 1, { tolerations: [{ key: 'example.com/reserved' }], terminationGracePeriodSeconds: 0 });
  cluster.edit({ run: { proofTimeoutSeconds: 20 } });
});
afterAll(() => cluster?.down());

describe('status', () => {
  test('says what it did not check, and writes nothing', async () => {
    const jobWrites = () =>
      cluster.kubectl(
        `get --raw /metrics | grep '^apiserver_request_total.*dry_run="".*resource="jobs"' | grep -v 'LIST\\|WATCH'`,
      );
    const before = await jobWrites();
    expect(await status()).toMatchObject({
      code: 0,
      healthy: true,
      proved: false,
      unchecked: [/new pods/].map(expect.stringMatching),
    });
    expect(await jobWrites()).toBe(before);
  });

  inLongRuns(() => {
    test('--prove ends, and names the member, when etcd is down', async () => {
      await cluster.sh('cp1', 'systemctl stop etcd');
      const { code, findings } = await status('--prove').finally(() => cluster.sh('cp1', 'systemctl start etcd'));
      expect([code, JSON.stringify(findings)]).toEqual([3, expect.stringContaining('its etcd member takes no write')]);
      await eventually('health', async () => (await status('--prove')).healthy);
    });
  });

  test('--prove checks all, with no image but those that were there, and leaves nothing', async () => {
    const images = () => cluster.sh('w1', 'ctr -n k8s.io images ls -q');
    const before = await images();
    expect(await status('--prove')).toMatchObject({
      code: 0,
      healthy: true,
      proved: true,
      findings: [],
      unchecked: [],
    });
    expect([await leftovers(), await images()]).toEqual([[], before]);
    await eventually('the listeners to end', async () => (await cluster.sh('w1', 'pgrep -c socat || true')) === '0');
  });

  test('--prove finds a pod network that every daemon is happy with', async () => {
    const rule = 'FORWARD -i cni0 ! -o cni0 -p tcp --sport 8080 -j DROP';
    await cluster.sh('w1', `iptables -I ${rule}`);
    const { code, findings } = await status('--prove');
    await cluster.sh('w1', `iptables -D ${rule}`);
    expect(code).toBe(3);
    expect(findings).toContainEqual(expect.objectContaining({ part: 'traffic', subject: 'pods', host: 'w1' }));
  });
});

describe('a change that starts cleanly is caught and undone', () => {
  test('when it locks the kubelets out', async () => {
    const said = await refusedOfServer({ extraArgs: { 'authorization-mode': 'RBAC' } });
    expect(said).toContain('cp1: proof failed: its API server locks kubelets out');
    expect(await flagsOf('kube-apiserver')).toContain('--authorization-mode=Node,RBAC');
    await rollsOut();
  });

  inLongRuns(() => {
    test('when it refuses every write', async () => {
      const said = await refusedOfServer({ admissionPlugins: { enable: ['AlwaysDeny'] } });
      expect(said).toContain('cp1: proof failed: its API server takes no write');
      await rollsOut();
    });

    test('when it stops the controllers', async () => {
      const extraArgs = { 'use-service-account-credentials': false };
      expect(await refused({ controlPlane: { controllerManager: { extraArgs } } })).toContain('proof failed: ');
      expect(await flagsOf('kube-controller-manager')).toContain('--use-service-account-credentials=true');
      await rollsOut();
      expect(await leftovers()).toEqual([]);
    });
  });
});

describe('run.checks', () => {
  test('stop a change at the first host, and keep what a command printed out of the run', async () => {
    const commands = [
      { run: 'echo the-words-of-a-check\n! grep -q 99m /etc/kubernetes/kube-proxy.yaml', where: 'changed-hosts' },
    ];
    const before = await cluster.pids(['w1']);
    const said = await refused({
      kubeProxy: { config: { configSyncPeriod: '99m' } },
      run: { proofTimeoutSeconds: 10, checks: { workloads: [{ name: 'web' }], commands } },
    });
    expect(said).toContain('cp1: proof failed: run.checks.commands[0] exits 1');
    expect(said).not.toContain('the-words-of-a-check');
    expect((await cluster.run('logs')).stdout).toContain('the-words-of-a-check');
    expect(await cluster.pids(['w1'])).toEqual(before);
  });

  test('that name nothing which exists stop the run before it changes anything', async () => {
    const before = await cluster.pids(['cp1', 'w1']);
    const checks = { workloads: [{ name: 'wbe' }], commands: [{ run: 'kubctl get nodes' }] };
    const back = cluster.edit({ ...harmless(), run: { checks } });
    const { code, output } = await cluster.run('apply', '--yes').finally(back);
    expect(output).toContain('Deployment default/wbe does not exist, so its check would guard nothing.');
    expect(output).toContain('run.checks.commands[0] exits 127, for a program that does not exist, so its check');
    expect({ code, pids: await cluster.pids(['cp1', 'w1']) }).toEqual({ code: 1, pids: before });
  });

  inLongRuns(() => {
    test('catch, in the soak, a probe that fails only after a while', async () => {
      let asked = 0;
      const server = createServer((_, response) =>
        response.writeHead([1, 2, 3].includes(++asked) || asked > 5 ? 204 : 503).end(),
      );
      await once(server.listen(0, '127.0.0.1'), 'listening');
      const url = cluster.write('url', `http://127.0.0.1:${(server.address() as { port: number }).port}/?key=hush`);
      const address = await cluster.kubectl('get service web -o jsonpath={.spec.clusterIP}');
      const http = [
        { url, from: 'temporal-worker' },
        { url: `http://${address}:8080/`, status: 200 },
      ];
      const said = await refused({ ...harmless(), run: { checks: { http, soakSeconds: 30 } } }).finally(() =>
        server.close(),
      );
      expect(said).toContain('during the soak, run.checks.http[0] is answered with HTTP 503');
      expect(said).not.toMatch(/hush|http\[1\]/);
    });
  });
});

inLongRuns(() => {
  describe('what was broken before', () => {
    test('does not stop the run that raises the quota of a full etcd', async () => {
      cluster.edit({ etcd: { extraArgs: { 'quota-backend-bytes': 16 * 2 ** 20 } } });
      await cluster.apply();
      const filling = 'put /filler 2>&1 </tmp/filler || true';
      await cluster.sh('cp1', 'head -c 1000000 /dev/zero >/tmp/filler');
      await eventually('etcd to fill', async () => (await cluster.etcdctl(filling)).includes('space exceeded'));
      expect(await status()).toMatchObject({
        code: 3,
        findings: expect.arrayContaining([expect.objectContaining({ subject: 'NOSPACE' })]),
      });

      cluster.edit({ etcd: { extraArgs: { 'quota-backend-bytes': 2 ** 30 } } });
      const { warnings } = await cluster.apply();
      expect(warnings).toContainEqual(expect.stringMatching(/^Broken before this run: etcd is full/));
      expect(await cluster.etcdctl('alarm list')).toBe('');
      await rollsOut();
    });

    test('fails a run that has only that to wait for, and undoes no other work, if it is an add-on', async () => {
      const pod = { tolerations: [{ key: 'example.com/reserved' }], terminationGracePeriodSeconds: 0 };
      const objects = [
        workloadOf('Deployment', 'brief', { script: 'exit 1', pod }),
        workloadOf('Job', 'once', {
          script: 'exit 1',
          pod: { ...pod, restartPolicy: 'Never' },
          spec: { backoffLimit: 0 },
        }),
      ];
      const back = cluster.edit({ ...addon('default', ...objects).edit(cluster), run: { onFailure: 'keep' } });
      expect(await cluster.run('apply', '--yes')).toMatchObject({ code: 1 });
      expect(await cluster.run('apply', '--yes')).toMatchObject({
        code: 1,
        output: expect.stringContaining('once failed'),
      });

      cluster.edit({ namespaces: { beside: 'present' }, run: { onFailure: 'rollback' } });
      const { warnings } = await cluster.apply();
      for (const id of ['Deployment default/brief', 'Job default/once'])
        expect(warnings).toContainEqual(
          expect.stringContaining(`${id} was not working before this run, and still is not.`),
        );
      expect(await cluster.kubectl('get namespace beside -o name')).toBe('namespace/beside');
      back();
      await cluster.apply();
    });

    test('is reported by a run that has nothing to do with it, which goes through', async () => {
      const rule = 'FORWARD -p udp --dport 1053 -j DROP';
      for (const host of ['cp1', 'w1']) await cluster.sh(host, `iptables -I ${rule}`);
      cluster.edit({ namespaces: { unrelated: 'present' } });
      const { code, output } = await cluster.run('apply', '--yes');
      for (const host of ['cp1', 'w1']) await cluster.sh(host, `iptables -D ${rule}`);
      expect({ code, output }).toEqual({
        code: 0,
        output: expect.stringMatching(/Broken before this run: .*cluster DNS/),
      });
      expect(output).toContain('The cluster is NOT healthy');
      expect(await cluster.kubectl('get namespace unrelated -o name')).toBe('namespace/unrelated');
    });
  });
});

inLongRuns(() => {
  test('a proof whose process is killed leaves nothing, with no further command', async () => {
    const command = cluster.start('status', '--prove');
    await eventually('its pods', async () => (await leftovers()).some((name) => name.startsWith('pod/')));
    command.child.kill('SIGKILL');
    await command.ended;
    expect(await leftovers()).not.toEqual([]);
    await eventually('Kubernetes to clear up', async () => (await leftovers()).length === 0);
  });
});
