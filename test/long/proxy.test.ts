// One cluster with two IP families, behind a proxy, whose daemons are given generated arguments.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import ipaddr from 'ipaddr.js';
import { Tools } from '../../activities/context.js';
import { commit, escaped } from '../../activities/remote/commit.js';
import { loadClusterFile } from '../../config/index.js';
import { ensureHostImage } from '../../lab/debian.js';
import type { Registry } from '../../lab/index.js';
import { qualifiedName } from '../../lab/state.js';
import { toYaml } from '../../render/documents.js';
import { checkPlain } from '../../schemas/cluster/fields.js';
import { awkwardText } from '../fixtures/awkward-text.js';
import { eventually, LONG, TestCluster } from '../support/cluster.js';
import { listOf } from '../support/workload.js';

const LAB = 'long-proxy';
const REGISTRY = { user: 'puller', password: 'registry-password' };
const PASSWORD = "s3cret$HOME'&;(@#/";
const IN_URL = PASSWORD.replace(/[@#/]/g, encodeURIComponent);
const PROXIED = 'registry.slipway.test/private/probe:1';
const MIRRORED = 'mirrored.slipway.test/private/probe:1';

const GENERATED = fc.sample(awkwardText, { seed: 7, numRuns: 1000 });
const ACCEPTED = GENERATED.filter((value) => !checkPlain(value));

let cluster: TestCluster;
let registry: Registry;
let proxyUrl: string;
let printed: string;

const proxyLog = () => readFileSync(join(cluster.directory, 'proxy.log'), 'utf8');
const addressOf = (host: string) => cluster.lab.host(host).address;
const get = async (what: string) => JSON.parse(await cluster.kubectl(`get ${what} -o json`));

/** On the lab's gateway, beside the registry, so it ends with the lab. Gives its host and port. */
async function startProxy(): Promise<string> {
  const [address] = registry.address.split(':');
  const settings = {
    address,
    login: `ops:${PASSWORD}`,
    registry: registry.address,
    registryLogin: `${REGISTRY.user}:${REGISTRY.password}`,
    packages: (await ensureHostImage(() => undefined)).repository,
    log: join(cluster.directory, 'proxy.log'),
  };
  const proxy = spawn('ip', ['netns', 'exec', qualifiedName(LAB), process.execPath, 'test/fixtures/proxy.js'], {
    env: { PATH: process.env.PATH, PROXY_SETTINGS: JSON.stringify(settings) },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  return `${address}:${await once(proxy.stdout, 'data')}`;
}

function pod(name: string, nodeName: string, image: string, script: string): object {
  const containers = [{ name, image, imagePullPolicy: 'Always', command: ['sh', '-c', script] }];
  const spec = { nodeName, containers, imagePullSecrets: [{ name: 'mirror' }], terminationGracePeriodSeconds: 0 };
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name, labels: { app: name } }, spec };
}

beforeAll(async () => {
  cluster = await TestCluster.up({ name: LAB, hosts: 2 });
  registry = await cluster.lab.startRegistry(REGISTRY);
  proxyUrl = `http://ops:${IN_URL}@${await startProxy()}`;
  await cluster.sh('w1', "echo 'deb [trusted=yes] http://packages.slipway.test/ ./' >/etc/apt/sources.list");
  const auths = { 'mirrored.slipway.test': { auth: btoa(`${REGISTRY.user}:${REGISTRY.password}`) } };
  cluster.edit({
    hosts: cluster.hosts({ cp1: { secondAddress: cluster.lab.host('cp1').address6 }, w1: {} }),
    network: { podCidr: '198.19.0.0/17, fd51:1b:1ac::/56', serviceCidr: '198.19.128.0/20,fd51:1b:1ad::/112' },
    proxy: { http: cluster.write('proxy', `${proxyUrl}\n`), noProxy: [registry.address] },
    containerd: {
      mirrors: {
        'registry.slipway.test': ['http://registry.slipway.test'],
        'mirrored.slipway.test': [`http://${registry.address}`],
      },
    },
    registrySecrets: [{ name: 'mirror', dockerConfig: cluster.write('docker.json', JSON.stringify({ auths })) }],
    addons: { coredns: { replicas: 1 } },
    // The scheduler goes by the last of these, and kube-proxy by its configuration file.
    controlPlane: {
      mode: 'static-pods',
      scheduler: { extraArgs: { 'leader-elect-resource-name': [...ACCEPTED, 'kube-scheduler'] } },
    },
    kubeProxy: { extraArgs: { 'cluster-cidr': ACCEPTED } },
  });
  const apply = await cluster.run('apply', '--yes');
  if (apply.code !== 0) throw new Error(apply.output);
  printed = apply.output;

  // The page says from which address the request came.
  const page = String.raw`printf '#!/bin/sh\necho\necho "$REMOTE_ADDR"\n' >/tmp/cgi-bin/peer`;
  const serve = `mkdir /tmp/cgi-bin; ${page}; chmod +x /tmp/cgi-bin/peer; exec httpd -f -p 8080 -h /tmp`;
  const service = { selector: { app: 'server' }, ipFamilyPolicy: 'RequireDualStack', ports: [{ port: 8080 }] };
  await cluster.kubectl('wait --for create serviceaccount/default --timeout 120s');
  await cluster.kubectl(
    'apply -f -',
    listOf(pod('server', 'cp1', MIRRORED, serve), pod('client', 'w1', PROXIED, 'exec sleep 100000'), {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: 'server' },
      spec: service,
    }),
  );
  await cluster.kubectl('wait --for condition=Ready pod/server pod/client --timeout 180s');
}, LONG);
afterAll(() => cluster?.down(), LONG);

/** Has the commit script start a program, as it does to try a daemon's flags. */
async function tryFlags(host: string, words: string[], image = ''): Promise<void> {
  const tools = new Tools('all');
  const context = { tools, runId: 'run', attempt: 1, note: () => undefined, hasEnded: async () => false };
  const { spec } = await loadClusterFile(cluster.file);
  const remote = await tools.connect(
    spec,
    spec.hosts.find(({ name }) => name === host)!,
  );
  const lines = escaped(words.map((word) => `${word}\n`).join(''));
  await commit(context, remote, [['check_flags', 'trial', lines, image]]).finally(() => tools.close());
}

/** The strings in a file such as /proc/PID/cmdline. */
async function stringsIn(host: string, path: string): Promise<string[]> {
  return Buffer.from(await cluster.sh(host, `base64 -w0 ${path}`), 'base64')
    .toString()
    .split('\0');
}

describe('the proxy and the mirror', () => {
  test('each brought an image, and the proxy brought packages too', async () => {
    expect(proxyLog()).toMatch(new RegExp(`^${addressOf('w1')} GET http://registry.slipway.test/v2/.*/blobs/`, 'm'));
    expect(proxyLog()).toMatch(new RegExp(`^${addressOf('w1')} GET http://packages.slipway.test/.*haproxy`, 'm'));
    expect(await cluster.sh('cp1', 'ctr -n k8s.io images ls -q')).toContain(MIRRORED);
    expect(proxyLog()).not.toContain(addressOf('cp1'));
  });

  test(
    'HTTPS pulls go to the proxy, and so do those that Slipway makes itself',
    async () => {
      await cluster.kubectl('run secure --image secure.slipway.test/none');
      expect(await eventually('a tunnel', () => /CONNECT (\S+)/.exec(proxyLog())?.[1])).toBe('secure.slipway.test:443');
      await tryFlags('cp1', ['true'], PROXIED);
      expect(await cluster.sh('cp1', 'ctr -n k8s.io images ls -q')).toContain(PROXIED);
    },
    LONG,
  );

  test("the password reaches containerd, and nothing that is not root's alone", async () => {
    const environment = await stringsIn('w1', '/proc/$(systemctl show -P MainPID containerd)/environ');
    expect(environment).toContain(`HTTPS_PROXY=${proxyUrl}`);
    expect(environment.find((each) => each.startsWith('NO_PROXY='))).toContain('fd51:1b:1ad::/112,.svc,.cluster.local');
    const shown = await cluster.sh(
      'w1',
      `systemctl show containerd; journalctl --no-pager
      find /etc /var/log /run/slipway /var/lib/slipway -type f -perm -o=r -exec grep -h s3cret {} + || true`,
    );
    expect(shown).toContain('EnvironmentFiles=/etc/default/slipway-proxy');
    expect(shown + printed).not.toContain('s3cret');
  });
});

describe('a generated value that is not refused', () => {
  const valuesOf = (flag: string, args: string[]) =>
    args.flatMap((arg) => (arg.startsWith(`--${flag}=`) ? [arg.slice(flag.length + 3)] : []));

  test('reaches a service unchanged', async () => {
    expect(ACCEPTED.length).toBeGreaterThan(500);
    expect(valuesOf('cluster-cidr', await stringsIn('w1', '/proc/$(pgrep -x kube-proxy)/cmdline'))).toEqual(ACCEPTED);
  });

  test('reaches a static pod unchanged', async () => {
    const args = await eventually('the scheduler', () => stringsIn('cp1', '/proc/$(pgrep -x kube-scheduler)/cmdline'));
    expect(valuesOf('leader-elect-resource-name', args)).toEqual([...ACCEPTED, 'kube-scheduler']);
  });

  test("reaches a program unchanged through the host's shell", async () => {
    const args = ACCEPTED.map((value) => `--value=${value}`);
    await tryFlags('w1', ['sh', '-c', 'cat /proc/$$/cmdline >/tmp/cmdline; true', ...args]);
    expect(valuesOf('value', await stringsIn('w1', '/tmp/cmdline'))).toEqual(ACCEPTED);
  });

  test('is what Kubernetes reads from rendered YAML, line breaks and control characters included', async () => {
    const texts = GENERATED.filter((value) => !/\p{Cs}/u.test(value));
    const trial = { apiVersion: 'slipway.test/v1', kind: 'Trial', metadata: { name: 'trial' }, texts };
    const read = await cluster.kubectl('label --local -f - read=yes -o json | base64 -w0', toYaml(trial));
    expect(JSON.parse(Buffer.from(read, 'base64').toString()).texts).toEqual(texts);
  });
});

describe('dual stack', () => {
  const podAddresses = async (name: string): Promise<string[]> =>
    (await get(`pod ${name}`)).status.podIPs.map(({ ip }: { ip: string }) => ip);
  const inClient = (script: string) => cluster.kubectl('exec -i client -- sh', script);
  /** busybox writes [::ffff:192.0.2.1] for IPv4. */
  const peerIn = (page: string) => /\[(?:::ffff:)?(.*)\]/.exec(page)?.[1];
  const seenBy = (address: string) =>
    eventually(`an answer from ${address}`, async () =>
      peerIn(await inClient(`printf 'GET /cgi-bin/peer HTTP/1.0\\r\\n\\r\\n' | nc -w 5 ${address} 8080`)),
    );

  test('each Node has both addresses, given or found, and both ranges', async () => {
    for (const [index, { name, address, address6 }] of cluster.lab.hosts.entries()) {
      const { spec, status } = await get(`node ${name}`);
      expect(spec.podCIDRs).toEqual([`198.19.${index}.0/24`, `fd51:1b:1ac:${index ? '1:' : ''}:/64`]);
      expect(status.addresses.slice(0, 2)).toMatchObject([{ address }, { address: address6 }]);
      const ready = `https://[${cluster.lab.host('cp1').address6}]:6443/readyz`;
      expect(await cluster.sh(name, `curl -gsS --cacert /etc/kubernetes/ssl/ca-kubernetes.crt ${ready}`)).toBe('ok');
    }
  });

  test(
    "a pod and a Service answer another node's pod in both families, and see its own address",
    async () => {
      const client = await podAddresses('client');
      const { clusterIPs } = (await get('service server')).spec;
      expect(client).toEqual([expect.stringMatching(/^198\.19\.1\./), expect.stringMatching(/^fd51:1b:1ac:1::/)]);
      expect(await Promise.all((await podAddresses('server')).map(seenBy))).toEqual(client);
      expect(await Promise.all(clusterIPs.map(seenBy))).toEqual(client);
      for (const server of ['198.19.128.10', 'fd51:1b:1ad::a']) {
        await eventually(`both addresses from ${server}`, async () => {
          const words = (await inClient(`nslookup server.default.svc.cluster.local ${server}`)).split(/\s+/);
          return clusterIPs.every((address: string) => words.includes(address));
        });
      }
    },
    LONG,
  );

  test(
    "a pod leaves the cluster from its node's address in both families",
    async () => {
      const { address, address6 } = cluster.lab.host('cp1');
      const listen = `socat TCP6-LISTEN:8080,ipv6only=0,fork SYSTEM:'read line; read line; echo $SOCAT_PEERADDR'`;
      await cluster.sh('cp1', `systemd-run --quiet sh -c "$(cat)"`, listen.replace('$', '$$$$'));
      const peers = await Promise.all([address, address6].map(seenBy));
      const own = cluster.lab.host('w1');
      expect(peers.map((peer) => ipaddr.process(peer).toString())).toEqual([own.address, own.address6]);
    },
    LONG,
  );

  test(
    'the plan is empty, and neither a range nor a second address can change',
    async () => {
      expect(await cluster.planned()).toEqual([]);
      const back = cluster.edit({
        hosts: cluster.hosts({ cp1: {}, w1: { secondAddress: 'fd51:1b:1ab::99' } }),
        network: { podCidr: '198.19.0.0/17,fd51:1b:1ae::/56' },
      });
      const { code, output } = await cluster.run('plan').finally(back);
      expect(code).not.toBe(0);
      expect(output).toContain('network.podCidr is 198.19.0.0/17,fd51:1b:1ac::/56 and cannot become');
      expect(output).toContain(`w1 has the node address ${cluster.lab.host('w1').address6}, which cannot become`);
    },
    LONG,
  );

  test(
    "a host has both families' routes, rules and forwarding after a reboot",
    async () => {
      const state = () =>
        cluster.sh(
          'w1',
          `ip -4 route show proto 171; ip -6 route show proto 171
        { iptables-save; ip6tables-save; } | grep SLIPWAY | sort
        cat /proc/sys/net/ipv4/ip_forward /proc/sys/net/ipv6/conf/all/forwarding`,
        );
      const before = await state();
      expect(before).toContain(`fd51:1b:1ac::/64 via ${cluster.lab.host('cp1').address6}`);
      await cluster.lab.reboot('w1');
      await eventually('the pod network', () => cluster.sh('w1', 'systemctl is-active pod-network'));
      expect(await state()).toBe(before);
    },
    LONG,
  );
});
