import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { parse } from 'yaml';
import type { ClusterStatus } from '../../activities/inspect/status.js';
import type { PastRun } from '../../client/history.js';
import { proveCluster } from '../../lab/proof.js';
import { Command, eventually, inLongRuns, LONG, TestCluster } from '../support/cluster.js';
import { attended, ESCAPE, onTerminal } from '../support/terminal.js';
import { healthy } from '../support/workload.js';

jest.setTimeout(LONG);

const TOKEN = 'ci-token-5f2b9c1e77';
const REGISTRY = { user: 'puller', password: 'registry-password-91ac' };

let cluster: TestCluster;
let image: string;

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'e2e-bootstrap', hosts: 2 });
  const registry = await cluster.lab.startRegistry(REGISTRY);
  const auth = Buffer.from(`${REGISTRY.user}:${REGISTRY.password}`).toString('base64');
  const dockerConfig = cluster.write('docker.json', JSON.stringify({ auths: { [registry.address]: { auth } } }));
  image = registry.image;
  cluster.env.CI_TOKEN = TOKEN;
  cluster.edit({
    auth: { tokens: [{ user: 'ci', groups: ['deployers'], token: { env: 'CI_TOKEN' } }] },
    containerd: { mirrors: { [registry.address]: [`http://${registry.address}`] } },
    namespaces: { 'team-a': 'present', 'never-there': 'absent' },
    registrySecrets: [{ name: 'regcred', namespace: 'team-a', dockerConfig }],
  });
});
afterAll(() => cluster?.down());

const restarted = (before: Record<string, string>, after: Record<string, string>) =>
  Object.keys({ ...before, ...after }).filter((name) => before[name] !== after[name]);

async function expectWorking() {
  await healthy(cluster);
  expect(await proveCluster(cluster.lab)).toMatch(/is 198\.19\.\d+\.\d+ and says: hello from the other node$/);
  expect(await cluster.kubectl('logs server')).toBe('serving');
}

describe('on bare hosts', () => {
  test('a bad file gives file, line, field and fix, exits 2 and reaches no host', async () => {
    const back = cluster.edit({
      network: { serviceCidr: '198.19.1.0/24' },
      hosts: [...cluster.hosts({ cp1: {}, w1: {} }), ...cluster.hosts({ w1: {} })],
    });
    const lines = readFileSync(cluster.file, 'utf8').split('\n');
    const { code, output } = await cluster.run('apply', '--yes');
    back();
    expect(code).toBe(2);
    expect(output).toMatch(
      new RegExp(
        `cluster.yaml:${lines.findIndex((line) => line.includes('serviceCidr')) + 1}\\b.*network.serviceCidr.*overlaps`,
      ),
    );
    expect(output).toMatch(/cluster.yaml:\d+.*hosts\[2\].name/);
    expect(await cluster.sh('cp1', 'journalctl -q -u ssh | grep -c Accepted || true')).toBe('0');
  });

  test('plan shows the whole bootstrap, and changes nothing', async () => {
    const { code, screen } = await onTerminal(['plan', cluster.file, '--exit-code'], attended(cluster.env));
    const stdout = stripVTControlCharacters(screen);
    expect(screen).toContain(`${ESCAPE}[32m+[Service]`);
    expect(stdout).toMatch(
      /\nCannot be undone:\n {2}install iptables.* on cp1\n( {2}.*\n)+.*only a reset.*\nPlan digest: /,
    );
    expect(code).toBe(3);
    for (const line of ['create /opt/slipway/containerd-', 'start etcd', 'create Namespace team-a', 'user ci added'])
      expect(stdout).toContain(line);
    await cluster.sh('cp1', '! ls -d /etc/kubernetes && ! ls -d /var/lib/slipway && ! command -v containerd');
  });

  test('apply builds a cluster whose pods find and reach each other', async () => {
    // As in a CI job that has a terminal: nobody is asked, and the lines are plain.
    const { code, screen: output } = await onTerminal(['apply', cluster.file], attended(cluster.env, { CI: 'true' }));
    expect(output).not.toContain(ESCAPE);
    expect(output).toMatch(/cp1: control-plane done[^]*w1: kubelet done[^]*is as its file says/);
    expect(code).toBe(0);
    expect(await cluster.kubectl('get nodes --no-headers')).toMatch(/^cp1 +Ready +control-plane .*\nw1 +Ready /);
    expect(await cluster.kubectl('get node cp1 -o jsonpath={.spec.taints[*].key}')).toBe(
      'node-role.kubernetes.io/control-plane',
    );
    await expectWorking();
  });
});

describe('on the new cluster', () => {
  test('a token user is authenticated, and an anonymous request refused', async () => {
    const curl =
      'curl -s --cacert /etc/kubernetes/ssl/ca-kubernetes.crt -o /dev/null -w %{http_code} https://127.0.0.1:6443/version';
    expect(await cluster.sh('cp1', curl)).toBe('401');
    const who = await cluster.kubectl(
      `--kubeconfig /dev/null --server https://127.0.0.1:6443 --certificate-authority /etc/kubernetes/ssl/ca-kubernetes.crt --token ${TOKEN} auth whoami -o json`,
    );
    expect(JSON.parse(who).status.userInfo).toMatchObject({
      username: 'ci',
      groups: ['deployers', 'system:authenticated'],
    });
    expect(await cluster.sh('cp1', 'stat -c %a /srv/kubernetes/known_tokens.csv')).toBe('600');
  });

  test("a kubelet may not change another's Node", async () => {
    await expect(cluster.kubectl('--kubeconfig /etc/kubernetes/kubelet.kubeconfig label node w1 a=b')).rejects.toThrow(
      /forbidden/i,
    );
  });

  test('kubeconfig gives a named admin, outside system:masters, for the chosen time', async () => {
    const { stdout } = await cluster.run('kubeconfig', '--user', 'ana', '--role', 'cluster-admin', '--lifetime', '2h');
    const who = await cluster.sh(
      'cp1',
      'cat >/tmp/ana; kubectl --kubeconfig /tmp/ana get nodes >&2 && kubectl --kubeconfig /tmp/ana auth whoami -o json',
      stdout,
    );
    expect(JSON.parse(who).status.userInfo).toMatchObject({
      username: 'ana',
      groups: [expect.stringMatching(/^slipway:login:/), 'system:authenticated'],
    });
    const { validTo } = new X509Certificate(
      Buffer.from(parse(stdout).users[0].user['client-certificate-data'], 'base64'),
    );
    expect(Math.round((Date.parse(validTo) - Date.now()) / 3_600_000)).toBe(2);
  });

  test('a registry secret lets a pod pull, and is ciphertext in etcd', async () => {
    const pod = (name: string, imagePullSecrets: object[]) =>
      JSON.stringify({
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { name, namespace: 'team-a' },
        spec: {
          imagePullSecrets,
          terminationGracePeriodSeconds: 0,
          containers: [{ name, image, imagePullPolicy: 'Always', command: ['sleep', '9999'] }],
        },
      });
    await cluster.kubectl('apply -f -', pod('without', []) + pod('with', [{ name: 'regcred' }]));
    await cluster.kubectl('-n team-a wait --for condition=Ready pod/with --timeout 120s');
    expect(
      await eventually('the refusal', () =>
        cluster.kubectl('-n team-a get pod without -o jsonpath={..waiting.message}'),
      ),
    ).toMatch(/401|authoriz/i);
    await cluster.kubectl('-n team-a delete pods --all');

    const stored = await cluster.etcdctl('get /registry/secrets/team-a/regcred --print-value-only');
    expect(stored).toMatch(/^k8s:enc:secretbox:v1:/);
    expect(stored).not.toMatch(/auths|dockerconfigjson/);
  });

  test("CoreDNS's pods would be let in under restricted Pod Security", async () => {
    const warnings = await cluster.kubectl(
      'label --dry-run=server namespace kube-system pod-security.kubernetes.io/enforce=restricted 2>&1',
    );
    expect(await cluster.kubectl('get pods -n kube-system -o name')).toContain('coredns');
    expect(warnings).not.toContain('coredns');
  });

  test('a second apply changes nothing and restarts nothing', async () => {
    const before = await cluster.pids();
    expect(Object.keys(before)).toHaveLength(11);
    expect(await cluster.planned()).toEqual([]);
    const { changed, number } = await cluster.apply();
    expect({ changed, number }).toEqual({ changed: false, number: undefined });
    expect(await cluster.pids()).toEqual(before);
  });

  test('nor is a check that is waived on the command line a change to the file', async () => {
    expect((await cluster.apply('--waive', 'foreign-files')).number).toBeUndefined();
  });

  test('a scheduler flag restarts only the scheduler; namespaces go by their exact names', async () => {
    const before = await cluster.pids();
    cluster.edit({
      controlPlane: { scheduler: { extraArgs: { v: 3 } } },
      namespaces: { team: 'present' },
      registrySecrets: [{ name: 'regcred', namespace: 'team-a', state: 'absent' }],
    });
    const { screen } = await onTerminal(['apply', cluster.file, '--yes'], attended(cluster.env));
    // The board is in colour, and is drawn over.
    expect(screen).toContain(`control-plane    ${ESCAPE}[32m✓ cp1`);
    expect(screen).toContain(`${ESCAPE}[1A`);
    expect(restarted(before, await cluster.pids())).toEqual(['cp1 kube-scheduler']);
    expect(await cluster.sh('cp1', 'pgrep -a kube-scheduler')).toContain('--v=3');
    expect(await cluster.kubectl('get namespace team team-a -o name')).toBe('namespace/team\nnamespace/team-a');
    expect(await cluster.kubectl('-n team-a get secrets -o name')).toBe('');
  });

  test('status shows the open gate; history and the report then show who approved it, the retry and the diff', async () => {
    cluster.edit({ kubeProxy: { extraArgs: { v: 2 } }, run: { approveBefore: ['kube-proxy'] } });
    const apply = cluster.start('apply', '--yes', '--by', 'ana');
    const [, gate] = await apply.says(/--gate (\S+)\n/);
    expect((await cluster.run('status')).stdout).toMatch(
      new RegExp(`Open run: apply by ana[^]*--v=2[^]*--gate ${gate}`),
    );
    await cluster.sh('w1', "systemctl stop ssh; ss -Htnp sport = :22 | grep -oP 'pid=\\K\\d+' | xargs -r kill; true");
    await cluster.json('approve', '--by', 'ben', '--reason', 'read the diff');
    await apply.says(/trying again: w1/).finally(() => cluster.sh('w1', 'systemctl start ssh'));
    expect((await apply.ended).code).toBe(0);
    cluster.edit({ run: null });

    const { runs } = await cluster.json<{ runs: PastRun[] }>('history');
    expect(runs.map(({ number, outcome }) => `${number} ${outcome}`)).toEqual([1, 2, 3].map((n) => `${n} succeeded`));
    const elsewhere = { ...cluster.env, SLIPWAY_STATE_DIR: join(cluster.directory, 'elsewhere') };
    expect((await new Command(['history', cluster.file], elsewhere).ended).stdout).toMatch(
      new RegExp(
        `\n3 +apply +succeeded .* ana\n +kubeProxy.extraArgs.v: set to 2\n +ben approved ${gate} at .*: read the diff\n$`,
      ),
    );
    const path = join(cluster.directory, 'run.html');
    expect(await new Command(['report', cluster.file, '--out', path], elsewhere).ended).toMatchObject({ code: 0 });
    expect(readFileSync(path, 'utf8')).toMatch(/run 3[^]*ben approved[^]*kubeProxy.extraArgs.v: set to 2/);

    expect(await cluster.json('report', '--run', '3', '--out', path)).toMatchObject({ number: 3, path });
    const page = readFileSync(path, 'utf8');
    expect(page).toMatch(/ben approved[^]*kube-proxy took \d+ attempts[^]*id="changes"[^]*"added">.*--v=2/);
    await cluster.json('report', '--run', '1', '--out', path);
    expect(readFileSync(path, 'utf8')).toContain('user ci added');
    for (const secret of [TOKEN, REGISTRY.password]) expect(readFileSync(path, 'utf8')).not.toContain(secret);
    expect((await cluster.run('report', '--run', '9')).code).toBe(2);
  });

  test("status has etcd's size, the first certificate to expire and, from the hosts, the last backup", async () => {
    expect((await cluster.run('status')).stdout).toMatch(
      /etcd 3\.5\.30 on cp1: [\d.]+ MiB of 2048\.0 MiB.*\nCertificates: the first expires in 36\d days.*\nLast backup: none\n/,
    );
    const { archive } = await cluster.json('backup', '--to', cluster.directory, '--no-encrypt');
    const { lastBackup, etcd } = await cluster.json<ClusterStatus>('status');
    expect(lastBackup).toMatchObject({ version: 1, ...archive });
    expect(etcd!.members[0]!.bytes).toBeGreaterThan(archive!.bytes);
  });

  inLongRuns(() => {
    test('with --json, every command that takes the file prints one JSON value, whether it works or not', async () => {
      const { stdout: help } = await new Command(['--help'], cluster.env).ended;
      const more: Record<string, string[]> = {
        render: ['--out', join(cluster.directory, 'rendered')],
        report: ['--out', join(cluster.directory, 'run.html')],
        bundle: ['--image', 'Not An Image'],
      };
      const names = [...help.matchAll(/^ {2}(\S+) \[options\] <file>/gm)].map(([, name]) => name!);
      expect(names.length).toBeGreaterThan(20);
      for (const name of names) {
        const plans = (await cluster.run(name, '--help')).stdout.includes('--plan');
        const { stdout } = await cluster.run(name, '--json', ...(plans ? ['--plan'] : (more[name] ?? [])));
        expect([name, JSON.parse(stdout)]).toEqual([name, expect.any(Object)]);
      }
    });
  });

  test('apply refuses an earlier version and a new range', async () => {
    const back = cluster.edit({ kubernetes: { version: '1.33.4' }, network: { dnsDomain: 'other.local' } });
    const { code, output } = await cluster.run('apply', '--yes');
    back();
    expect(code).toBe(1);
    expect(output).toMatch(
      /network.dnsDomain is cluster.local and cannot become other.local[^]*Put 1.34.3 in the file/,
    );
  });

  test('after every host has lost power, the cluster comes back by itself', async () => {
    await cluster.kubectl('delete pod client server');
    await Promise.all(['cp1', 'w1'].map((host) => cluster.lab.reboot(host)));
    await expectWorking();
    expect(await eventually('an empty plan', async () => (await cluster.planned()).length === 0)).toBe(true);
  });
});

describe('with static pods', () => {
  test('bare hosts become a working cluster', async () => {
    await Promise.all(['cp1', 'w1'].map((host) => cluster.lab.wipe(host)));
    cluster.edit({ controlPlane: { mode: 'static-pods' } });
    await cluster.apply();
    await expectWorking();
    expect(await cluster.kubectl('-n kube-system get pods -l tier=control-plane -o name')).toContain(
      'pod/kube-apiserver-cp1',
    );
    expect(await cluster.sh('cp1', 'ls /etc/systemd/system')).not.toContain('kube-apiserver');
  });

  inLongRuns(() => {
    test('a second apply does nothing, and a scheduler flag restarts only the scheduler', async () => {
      const before = await cluster.pids();
      expect(await cluster.apply()).toMatchObject({ changed: false });
      cluster.edit({ controlPlane: { scheduler: { extraArgs: { v: 2 } } } });
      await cluster.apply();
      expect(restarted(before, await cluster.pids())).toEqual(['cp1 kube-scheduler']);
    });

    test("a failed step names host, step and cause, with the pod's log", async () => {
      const back = cluster.edit({ controlPlane: { scheduler: { extraArgs: { 'tls-min-version': 'nonsense' } } } });
      const { code, output } = await cluster.run('apply', '--yes');
      back();
      expect(output).toMatch(
        /cp1: control-plane failed: kube-scheduler exited[^]*unknown tls version \W+nonsense[^]*Rolled back cp1. The cluster is healthy./,
      );
      expect(code).toBe(1);
    });

    test('switching to systemd stops the pods first, and leaves nothing of them', async () => {
      cluster.edit({ controlPlane: { mode: 'systemd' } });
      await cluster.apply();
      expect(
        await cluster.sh(
          'cp1',
          'ls /etc/kubernetes/manifests; systemctl is-active kube-apiserver; pgrep -c kube-apiserver',
        ),
      ).toBe('active\n1');
      expect(await cluster.planned()).toEqual([]);
    });
  });
});
