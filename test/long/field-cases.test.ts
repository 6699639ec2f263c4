// One IPv6 cluster on two hosts that are awkward in every way at once. The tests are its story, in order.
import { execFile } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { parse } from 'yaml';
import { addressesOf, GATEWAY } from '../../lab/addresses.js';
import { architecture } from '../../lab/machine.js';
import { proveCluster } from '../../lab/proof.js';
import type { RunSummary } from '../../schemas/protocol/run.js';
import {
  CRI_OFF,
  holdDpkgLock,
  installContainerdWithoutCri,
  makeFieldHost,
  opensslPair,
  type PairFiles,
} from '../support/awkward-hosts.js';
import { eventually, LONG, TestCluster } from '../support/cluster.js';
import { PASSWORD } from '../support/ssh-hosts.js';

jest.setTimeout(LONG);

const HOSTS = ['cp1', 'w1'];
const API_NAME = 'api.slipway.test';

let cluster: TestCluster;
let pairs: Record<'root' | 'ca' | 'publicRoot' | 'server', PairFiles>;
let resolver: string;

const address = (host: string) => cluster.lab.host(host).address6;
const text = ({ file }: { file: string }) => readFileSync(file, 'utf8');
const kubeGet = async (what: string) => JSON.parse(await cluster.kubectl(`get ${what} -o json`));

/** cp1's sudo wants a password. w1 has zsh, and is reached through w2, which is no member. */
function hosts(labels: Record<string, string>) {
  const bastion = { address: cluster.lab.host('w2').address, user: 'ops' };
  return cluster.hosts({
    cp1: { address: address('cp1'), ssh: { user: 'asked' } },
    w1: { nodeAddress: address('w1'), ssh: { user: 'zsh', bastion }, labels },
  });
}

/** Applies a file that preflight must refuse, and gives its findings. */
async function refused() {
  const { code, stdout, output } = await cluster.run('apply', '--yes', '--json');
  expect({ code, output }).toEqual({ code: 1, output: expect.stringContaining('nothing was changed') });
  for (const host of HOSTS) {
    expect(await cluster.sh(host, 'ls -d /var/lib/slipway /usr/bin/curl 2>/dev/null || true')).toBe('');
  }
  const { problems } = JSON.parse(stdout) as RunSummary;
  return problems.map(({ host = 'cluster', check, message }) => `${host}: ${check}: ${message}`).sort();
}

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'test-field', hosts: 3 });
  const { lab, directory } = cluster;
  await Promise.all(HOSTS.map((host) => makeFieldHost(lab, host)));
  await installContainerdWithoutCri(lab, 'w1');
  await cluster.sh('cp1', 'mountpoint /var/lib/etcd && mkdir -m 700 /var/lib/etcd/lost+found');
  resolver = addressesOf({ subnet: Number(lab.host('w1').address.split('.')[2]), network: 'flat' }, GATEWAY).address6;
  await cluster.sh('w1', 'install -D -m 644 /dev/stdin /run/systemd/resolve/resolv.conf', `nameserver ${resolver}\n`);
  await cluster.sh('w1', 'install -D /dev/null /etc/kubernetes/kubelet.conf');

  const root = opensslPair(directory, 'root');
  const publicRoot = opensslPair(directory, 'public-root');
  const ca = opensslPair(directory, 'intermediate', { by: root });
  pairs = { root, ca, publicRoot, server: opensslPair(directory, 'api', { by: publicRoot, dns: API_NAME }) };
  cluster.env.SUDO_PASSWORD = PASSWORD;
  cluster.edit({
    ssh: { sudoPassword: { env: 'SUDO_PASSWORD' } },
    hosts: hosts({ tier: 'gold', zone: 'a' }),
    network: { podCidr: 'fd51:1b:1ac::/56', serviceCidr: 'fd51:1b:1ad::/112' },
    pki: { ca, server: pairs.server },
  });
}, LONG);

afterAll(() => cluster?.down(), LONG);

describe('preflight, before any change', () => {
  test('refuses a CA key that matches no certificate, and a sudo whose password was not given', async () => {
    const back = cluster.edit({ ssh: { sudoPassword: null }, pki: { ca: { key: pairs.publicRoot.key } } });
    expect(await refused().finally(back)).toEqual([
      expect.stringMatching(/^cluster: inputs: pki\.ca: .*matches no certificate/),
      expect.stringMatching(/^cp1: sudo: .*asked.*sudoPassword/),
      expect.stringMatching(/^w1: foreign-files: /),
    ]);
  });

  test('reports the problems of all hosts at once', async () => {
    const block = 'dport 6443 prohibit';
    await cluster.sh('cp1', 'mkdir /var/lib/etcd/member');
    await cluster.sh('cp1', 'install -D /dev/null /etc/kubernetes/manifests/kube-scheduler.yaml.bak');
    await cluster.sh('w1', 'systemd-run --socket-property ListenStream=10250 --unit squatter true');
    await cluster.sh('w1', `ip -6 rule add ${block}`);
    const problems = await refused();
    await cluster.sh('cp1', 'rm -r /var/lib/etcd/member /etc/kubernetes');
    await cluster.sh('w1', `systemctl stop squatter.socket && ip -6 rule delete ${block}`);
    expect(problems).toEqual([
      expect.stringMatching(/^cp1: foreign-files: .*: \/etc\/kubernetes\/manifests\/kube-scheduler\.yaml\.bak\./),
      expect.stringMatching(/^cp1: other-cluster: \/var\/lib\/etcd .*\(member\)/),
      expect.stringMatching(/^w1: foreign-files: .*: \/etc\/kubernetes\/kubelet\.conf\./),
      expect.stringMatching(/^w1: ports: in use: 10250 \(for kubelet\)\./),
      expect.stringContaining(`w1: reachability: cannot connect to [${address('cp1')}]:6443.`),
    ]);
  });
});

describe('a first attempt, in which etcd cannot start', () => {
  let output: string;

  beforeAll(async () => {
    const back = cluster.edit({ etcd: { extraArgs: { 'cert-file': '/no-such-file' } } });
    const release = await holdDpkgLock(cluster.lab, 'cp1');
    const apply = cluster.start('apply', '--yes', '--waive', 'foreign-files');
    await apply.says(/cp1: waiting for/).finally(release);
    ({ output } = await apply.ended.finally(back));
  }, LONG);

  test("says who holds dpkg's lock, and then installs", () => {
    expect(output).toMatch(/cp1: waiting for the package manager's lock: .*\(apt-get\)[^]*cp1: packages done/);
  });

  test("gives containerd's file back, and restarts it with that", async () => {
    expect(output).toMatch(/w1: runtime done[^]*cp1: etcd failed[^]*no-such-file[^]*Rolled back cp1, w1\./);
    expect(await cluster.sh('w1', 'cd /etc/containerd; stat -c "%a %U" config.toml; cat config.toml')).toBe(
      `640 ops\n${CRI_OFF}`,
    );
    expect(await cluster.sh('w1', 'ctr plugins ls')).not.toMatch(/\scri\s/);
  });

  test("leaves etcd's disk mounted, with its lost+found", async () => {
    expect(await cluster.sh('cp1', 'mountpoint -q /var/lib/etcd && ls -A /var/lib/etcd')).toBe('lost+found');
  });
});

describe('the cluster', () => {
  let summary: RunSummary;

  beforeAll(async () => {
    summary = await cluster.apply('--waive', 'foreign-files');
  }, LONG);

  test('is built in spite of a waived check, which becomes a warning', () => {
    expect(summary.state).toBe('succeeded');
    expect(summary.warnings).toContainEqual(expect.stringMatching(/^Waived: w1: foreign-files: /));
  });

  test("uses the file's addresses, and not that of the default route", async () => {
    const columns = 'jsonpath={.items[*].status.addresses[?(@.type=="InternalIP")].address}';
    expect(await cluster.kubectl(`get nodes -o '${columns}'`)).toBe(HOSTS.map(address).join(' '));
    expect((await kubeGet('endpointslice/kubernetes')).endpoints).toMatchObject([{ addresses: [address('cp1')] }]);
    expect(JSON.parse(await cluster.etcdctl('member list -w json')).members).toMatchObject([
      { peerURLs: [`https://[${address('cp1')}]:2380`], clientURLs: [`https://[${address('cp1')}]:2379`] },
    ]);
  });

  test('lets a pod on the host whose CRI was off reach a Service by name', async () => {
    expect(await proveCluster(cluster.lab, HOSTS)).toMatch(/is fd51:1b:1ad::\w+ and says: hello/);
  });

  test("sends DNS to a real resolver, and never to systemd-resolved's stub", async () => {
    expect((await kubeGet('-n kube-system configmap/coredns')).data.Corefile).toContain(`forward . ${resolver}\n`);
    const restarts = 'jsonpath={.items[*].status.containerStatuses[*].restartCount}';
    expect(await cluster.kubectl(`get -n kube-system pods -l k8s-app=kube-dns -o '${restarts}'`)).toBe('0 0');
  });

  test.each(HOSTS)('has the usual modes on %s, whose umask is 077', async (host) => {
    const modes = {
      '/etc/kubernetes': '755',
      '/etc/kubernetes/kubelet.yaml': '400',
      '/etc/kubernetes/ssl/kubelet-server.key': '600',
      '/etc/systemd/system/kubelet.service': '400',
      '/etc/kubernetes/health/kubelet.curl': '644',
      '/usr/local/bin/kubelet': '755',
      '/var/lib/slipway': '700',
    };
    const listing = await cluster.sh(host, `stat -Lc '%n %a' ${Object.keys(modes).join(' ')}`);
    expect(Object.fromEntries(listing.split('\n').map((line) => line.split(' ')))).toEqual(modes);
  });

  test('has certificates that a clock five minutes behind would already accept', async () => {
    const find = "find /etc/kubernetes/ssl -name '*.crt' ! -name 'ca-kubernetes*' ! -name 'user-*' -printf '\\0' -exec";
    const files = (await cluster.sh('cp1', `${find} cat {} \\;`)).split('\0').filter(Boolean);
    const latest = Math.max(...files.map((pem) => Date.parse(new X509Certificate(pem).validFrom)));
    expect(files.length).toBeGreaterThan(10);
    expect(latest).toBeLessThan(Date.parse(new X509Certificate(text(pairs.root.cert)).validFrom) - 300_000);
  });

  test.each([
    [API_NAME, 'publicRoot'],
    ['kubernetes.default', 'root'],
  ] as const)("serves %s with a chain up to the user's %s", async (servername, anchor) => {
    const socket = connect({ host: address('cp1'), port: 6443, servername, ca: text(pairs[anchor].cert) });
    await once(socket, 'secureConnect');
    expect(socket.authorized).toBe(true);
    socket.destroy();
  });

  test('gives a working kubeconfig through a noisy login', async () => {
    const { stdout } = await cluster.run('kubeconfig', '--user', 'ana', '--role', 'cluster-admin');
    expect(parse(stdout).clusters[0].cluster.server).toBe(`https://[${address('cp1')}]:6443`);
    await cluster.sh('cp1', 'cat >/root/ana', stdout);
    expect(await cluster.sh('cp1', 'kubectl --kubeconfig /root/ana auth whoami')).toMatch(/Username +ana/);
  });

  test('is reached by kubectl through a tunnel and a bastion, once sshd allows it, and after a cut', async () => {
    const [first, ...others] = hosts({ tier: 'gold', zone: 'a' });
    const bastion = { address: cluster.lab.host('w2').address, user: 'ops' };
    const back = cluster.edit({ hosts: [{ ...first, ssh: { user: 'asked', bastion } }, ...others] });
    const refusal = await cluster.run('kubeconfig', '--tunnel');
    expect(refusal).toMatchObject({ code: 1, stdout: '', output: expect.stringMatching(/cp1.* refuses to forward/) });
    await cluster.sh('cp1', 'rm /etc/ssh/sshd_config.d/awkward.conf && systemctl restart ssh');

    const tunnel = cluster.start('kubeconfig', '--tunnel', '--user', 'ana', '--role', 'cluster-admin');
    try {
      await tunnel.says(/The tunnel is open at https:\/\/127\.0\.0\.1:\d+/);
      const [printed] = await tunnel.says(/^apiVersion: [^]*^current-context: .*\n/m);
      const { file } = cluster.write('tunnel.kubeconfig', printed);
      const program = join(cluster.lab.artifacts, 'kubernetes/v1.34.3', architecture(), 'kubectl');
      const kubectl = async (...args: string[]) =>
        (await promisify(execFile)(program, args, { env: { KUBECONFIG: file, HOME: cluster.directory } })).stdout;
      expect(await kubectl('auth', 'whoami')).toMatch(/Username +ana/);
      expect(await kubectl('exec', 'server', '--', 'cat', '/tmp/index.html')).toContain('hello');

      await cluster.sh('w2', `ss -Htnp dst '[${address('cp1')}]:22' | grep -oP 'pid=\\K\\d+' | sort -u | xargs kill`);
      expect(await eventually('a new connection', () => kubectl('get', 'node/w1', '-o', 'name'))).toBe('node/w1\n');
    } finally {
      tunnel.child.kill('SIGINT');
      back();
    }
    expect((await tunnel.ended).code).toBe(0);
  });

  test('has an empty second plan, and a second apply writes nothing', async () => {
    const fences = () => Promise.all(HOSTS.map((host) => cluster.sh(host, 'ls /var/lib/slipway/fence')));
    const before = await fences();
    expect(await cluster.planned('plan', '--waive', 'foreign-files')).toEqual([]);
    expect(await cluster.apply('--waive', 'foreign-files')).toMatchObject({ state: 'succeeded', changed: false });
    expect(await fences()).toEqual(before);
  });

  test("loses a label that is taken out of the file, and keeps other people's", async () => {
    await cluster.kubectl('label node w1 owner=theirs');
    cluster.edit({ hosts: hosts({ zone: 'a' }) });
    await cluster.apply();
    const { labels } = (await kubeGet('node/w1')).metadata;
    expect(labels).toMatchObject({ owner: 'theirs', zone: 'a', 'kubernetes.io/os': 'linux' });
    expect(labels).not.toHaveProperty('tier');
  });
});
