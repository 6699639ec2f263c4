// Clusters of kubeadm's with the edits that real ones have: adopted under load, given back, and kept.
import { randomBytes } from 'node:crypto';
import { copyFileSync, statSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { stringify } from 'yaml';
import { joinPodNetwork } from '../../lab/kubeadm.js';
import { installRelease, newestEtcd, rootOf } from '../../lab/kubeadm-programs.js';
import { architecture } from '../../lab/machine.js';
import { eventually, LONG, TestCluster } from '../support/cluster.js';
import {
  buildKubeadm,
  containerIds,
  daemons,
  describeCluster,
  DNS_ADDRESS,
  expectKubeadms,
  expectWorking,
  kubeadmFiles,
  onHosts,
  secretsStoredAs,
} from '../support/kubeadm.js';
import { probeApi, probeService, runningVersions } from '../support/workload.js';

jest.setTimeout(2 * LONG);

let cluster: TestCluster;
let [files, containers] = [[] as string[], ''];

const asArguments = (flags: Record<string, string>) => Object.entries(flags).map(([name, value]) => ({ name, value }));
const password = async () => atob(await cluster.kubectl('get secret password -o jsonpath={.data.text}'));

/** Looks a name up five times a second from a pod, with no retry, until the function returned is called. */
async function probeDns() {
  const loop = `while :; do nslookup -type=a -retry=1 -timeout=10 intranet.example. ${DNS_ADDRESS} | grep 192.0.2.77 || date; sleep 0.2; done`;
  await cluster.kubectl(`run asker --image slipway.test/probe:1 -- sh -c '${loop}'`);
  await cluster.kubectl('wait --for condition=Ready pod/asker --timeout 90s');
  return async () => {
    const lines = (await cluster.kubectl('logs asker')).split('\n');
    await cluster.kubectl('delete pod asker --now');
    return { tries: lines.length, failures: lines.filter((line) => !line.includes('192.0.2.77')) };
  };
}

/** Runs `slipway adopt`, kills the Temporal worker at `midway`, and expects no request to have been lost. */
async function underLoad(midway: RegExp, ...args: string[]) {
  const kubeconfig = await cluster.sh('cp1', 'cat /root/.kube/config');
  const stops = [await probeApi(cluster, undefined, kubeconfig), await probeService(cluster, 'w1'), await probeDns()];
  const command = cluster.start('adopt', '--yes', ...args);
  await command.says(midway);
  process.kill((await cluster.engine()).workers[cluster.lab.name]!, 'SIGKILL');
  const { code, output } = await command.ended;
  const probed = await Promise.all(stops.map((stop) => stop()));
  process.stderr.write(`adopt ${args.join(' ')}: ${probed.map(({ tries }) => tries)} writes, requests and lookups\n`);
  expect({ code, output, lost: probed.flatMap(({ failures }) => failures) }).toMatchObject({ code: 0, lost: [] });
  expect(await containerIds(cluster)).toBe(containers);
}

/** The drop-in makes one of Slipway's units fail as it starts, and leaves kubeadm's alone. */
async function expectGivenBackAfterFailure(host: string, unit: string) {
  const directory = `/run/systemd/system/${unit}.service.d`;
  const failing = `[Service]\nExecStartPre=/usr/bin/test ! -e /etc/kubernetes/health/${unit}.curl\n`;
  await cluster.sh(host, `install -D /dev/stdin ${directory}/fail.conf`, failing);
  const { code, output } = await cluster
    .run('adopt', '--yes')
    .finally(() => cluster.sh(host, `rm -r ${directory}; systemctl daemon-reload`));
  expect({ code, output }).toMatchObject({
    code: 1,
    output: expect.stringMatching(`kubeadm's again[^]*${unit} did not start[^]*is healthy`),
  });
  await expectKubeadms(cluster, files);
  expect(await containerIds(cluster)).toBe(containers);
}

async function expectUpgradeByKubeadm(version: string) {
  const names = cluster.lab.hosts.map(({ name }) => name);
  for (const name of names) await installRelease(cluster.lab, name, version);
  const lenient = '--ignore-preflight-errors all --skip-phases addon/coredns';
  await cluster.sh('cp1', `kubeadm upgrade apply v${version} --yes ${lenient}`);
  for (const name of names.slice(1)) await cluster.sh(name, `kubeadm upgrade node ${lenient}`);
  await onHosts(cluster, 'systemctl restart kubelet');
  // The new kubelet starts the static pods anew.
  const works = async () => {
    await cluster.kubectl(`wait --for jsonpath={.status.nodeInfo.kubeletVersion}=v${version} node --all`);
    await cluster.kubectl('-n kube-system rollout status daemonset/kube-proxy --timeout 120s');
    await cluster.kubectl('-n kube-system wait --for condition=Ready pod --all --timeout 60s');
    await cluster.kubectl('delete pod fresh --ignore-not-found');
    expect(await cluster.kubectl('get --raw /version')).toContain(`v${version}`);
    return expectWorking(cluster).then(() => true);
  };
  await eventually('the upgraded cluster', works, 400);
}

describe('three control planes and two worker nodes, which encrypt and audit', () => {
  beforeAll(async () => {
    cluster = await TestCluster.up({
      name: 'long-adoption',
      hosts: 5,
      controlPlanes: 3,
      kubernetes: '1.32.3',
      upgrades: true,
    });
    const providers = [
      { aescbc: { keys: [{ name: 'key1', secret: randomBytes(32).toString('base64') }] } },
      { identity: {} },
    ];
    const own = {
      '/etc/kubernetes/enc/enc.yaml': {
        apiVersion: 'apiserver.config.k8s.io/v1',
        kind: 'EncryptionConfiguration',
        resources: [{ resources: ['secrets'], providers }],
      },
      '/etc/kubernetes/audit-policy.yaml': {
        apiVersion: 'audit.k8s.io/v1',
        kind: 'Policy',
        rules: [{ level: 'Metadata', resources: [{ resources: ['secrets'] }] }],
      },
      '/etc/kubernetes/enc/admission.yaml': {
        apiVersion: 'apiserver.config.k8s.io/v1',
        kind: 'AdmissionConfiguration',
        plugins: [{ name: 'EventRateLimit', path: 'limits.yaml' }],
      },
      '/etc/kubernetes/enc/limits.yaml': {
        apiVersion: 'eventratelimit.admission.k8s.io/v1alpha1',
        kind: 'Configuration',
        limits: [{ type: 'Server', qps: 500, burst: 500 }],
      },
    };
    for (const host of ['cp1', 'cp2', 'cp3'])
      for (const [path, content] of Object.entries(own))
        await cluster.sh(host, `install -D -m 600 /dev/stdin ${path}`, stringify(content));
    const apiServer = {
      certSANs: ['api.example'],
      extraArgs: asArguments({
        'encryption-provider-config': '/etc/kubernetes/enc/enc.yaml',
        'audit-policy-file': '/etc/kubernetes/audit-policy.yaml',
        'audit-log-path': '/var/log/audit/api.log',
        'enable-admission-plugins': 'NodeRestriction,EventRateLimit',
        'admission-control-config-file': '/etc/kubernetes/enc/admission.yaml',
        'service-account-issuer': 'https://issuer.example',
        'event-ttl': '2h',
      }),
      extraVolumes: [
        { name: 'enc', hostPath: '/etc/kubernetes/enc', mountPath: '/etc/kubernetes/enc', readOnly: true },
        {
          name: 'policy',
          hostPath: '/etc/kubernetes/audit-policy.yaml',
          mountPath: '/etc/kubernetes/audit-policy.yaml',
          pathType: 'File',
        },
        { name: 'log', hostPath: '/var/log/audit', mountPath: '/var/log/audit', pathType: 'DirectoryOrCreate' },
      ],
    };
    await buildKubeadm(cluster, { cluster: { apiServer } });
    await cluster.kubectl('create secret generic password --from-literal text=hunter2');
    const gpu = ['runc', 'gpu']
      .map(
        (name) =>
          `[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.${name}]\nruntime_type = "io.containerd.runc.v2"\n`,
      )
      .join('');
    await cluster.sh(
      'w2',
      'cat >>/etc/containerd/config.toml; echo "maxPods: 60" >>/var/lib/kubelet/config.yaml; systemctl restart containerd kubelet',
      gpu,
    );
    [files, containers] = [await kubeadmFiles(cluster), await containerIds(cluster)];
  }, 2 * LONG);
  afterAll(() => cluster?.down(), LONG);

  test('its edits are in its description, and its files beside that', async () => {
    const { secrets } = await describeCluster(cluster);
    expect(cluster.spec).toMatchObject({
      controlPlane: {
        apiServer: {
          extraSANs: expect.arrayContaining(['api.example']),
          admissionPlugins: { enable: ['EventRateLimit'] },
          audit: { path: '/var/log/audit/api.log' },
          extraArgs: { 'event-ttl': '2h', 'service-account-issuer': 'https://issuer.example' },
          extraFiles: [{ path: '/etc/kubernetes/enc/admission.yaml' }, { path: '/etc/kubernetes/enc/limits.yaml' }],
        },
      },
      groups: { 'pool-1': { kubelet: { config: { maxPods: 60 } } } },
    });
    expect(JSON.stringify(cluster.spec.groups)).toContain('"gpu"');
    expect(secrets.map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o600, 0o600]);
  });

  test.each([
    ['cp2', 'etcd'],
    ['cp3', 'kube-apiserver'],
    ['w2', 'kubelet'],
  ])('a failure on %s of %s gives it back', expectGivenBackAfterFailure);

  test('it is adopted with the Temporal worker killed midway, and nobody notices', async () => {
    await underLoad(/cp2: etcd running/);
    expect([await daemons(cluster), await secretsStoredAs(cluster)]).toEqual([['slipway'], ['k8s:enc:aescbc:v1:key1']]);
    expect(await cluster.sh('cp2', 'curl -sk https://127.0.0.1:6443/healthz')).toBe('ok');
    await expectWorking(cluster);
  });

  test('it is given back in the same way', async () => {
    await underLoad(/w1: rollback running/, '--abort');
    await expectKubeadms(cluster, files);
    expect(await password()).toBe('hunter2');
  });

  test('kubeadm then upgrades it', () => expectUpgradeByKubeadm('1.33.4'));

  test('it is adopted again, and finished', async () => {
    await describeCluster(cluster);
    containers = await containerIds(cluster);
    await cluster.json('adopt', '--yes');
    await underLoad(/cp2: control-plane running/, '--finish');
    expect([await secretsStoredAs(cluster), await password(), await cluster.planned()]).toEqual([
      ['k8s:enc:secretbox:v1:key2'],
      'hunter2',
      [],
    ]);
    expect((await cluster.run('audit')).output).toContain('passes 65 of the 65');
    await expectWorking(cluster);
  });

  test('it takes a new worker node, an upgrade, a backup and a rotation', async () => {
    const { name, address, role } = await cluster.lab.addHost('w3');
    const rows = await cluster.kubectl('get nodes --no-headers -o custom-columns=:metadata.name,:spec.podCIDR');
    // The controller manager may have skipped a range.
    const free = [0, 1, 2, 3, 4, 5].map((third) => `198.19.${third}.0/24`).find((range) => !rows.includes(range));
    const ranges = { ...Object.fromEntries(rows.split('\n').map((row) => row.split(/\s+/))), w3: free! };
    await cluster.sh(
      'w3',
      'apt-get -qq update; apt-get -qqy install containernetworking-plugins iproute2; mkdir -p /opt/cni; cp -a /usr/lib/cni /opt/cni/bin',
    );
    await joinPodNetwork(cluster.lab, ranges);
    cluster.edit({ hosts: [...(cluster.spec.hosts as object[]), { name, address, role }] });
    await cluster.apply();
    expect(await cluster.kubectl('get node w3 -o jsonpath={.spec.podCIDR}')).toBe(ranges.w3);

    cluster.edit({ kubernetes: { version: '1.34.3' } });
    await cluster.json('upgrade', '--yes');
    expect([await runningVersions(cluster, 'cp2'), await runningVersions(cluster, 'w2')]).toEqual([
      ['1.34.3'],
      ['1.34.3'],
    ]);
    await cluster.json('backup', '--no-encrypt', '--to', cluster.directory);

    const oldKey = (await cluster.sh('cp1', 'cat /etc/kubernetes/ssl/service-account.key')).split('\n')[5];
    await cluster.json('rotate', '--yes');
    await expect(cluster.kubectl('get nodes')).rejects.toThrow();
    await cluster.sh('cp1', 'ln -sf /etc/kubernetes/admin.kubeconfig /root/.kube/config');
    expect(
      (await onHosts(cluster, `grep -rlsF -e '${oldKey}' /etc /var/lib/slipway* /var/lib/kubelet/pki || true`)).join(
        '',
      ),
    ).toBe('');
    await expectWorking(cluster);
  });
});

describe('one control plane with ECDSA keys and nftables', () => {
  beforeAll(async () => {
    cluster = await TestCluster.up({ name: 'long-adoption-small', hosts: 2, kubernetes: '1.33.4' });
    await buildKubeadm(cluster, { cluster: { encryptionAlgorithm: 'ECDSA-P256' }, kubeProxy: { mode: 'nftables' } });
    await describeCluster(cluster);
    [files, containers] = [await kubeadmFiles(cluster), await containerIds(cluster)];
  }, LONG);
  afterAll(() => cluster?.down(), LONG);

  test.each([
    ['cp1', 'mv /etc/kubernetes/pki/ca.key /root', 'mv /root/ca.key /etc/kubernetes/pki', 'ca.key is missing'],
    ['cp1', 'touch /etc/etcd.env', 'rm /etc/etcd.env', 'Kubespray has set it up'],
    [
      'w1',
      'mv /etc/kubernetes/kubelet.conf /root',
      'mv /root/kubelet.conf /etc/kubernetes',
      'kubeadm has not set it up',
    ],
    ['w1', 'systemctl stop kubelet', 'systemctl start kubelet', 'its kubelet is not running'],
    [
      'w1',
      'sed -i s,run/containerd/containerd,run/crio/crio, /var/lib/kubelet/*.env; systemctl restart kubelet',
      'sed -i s,run/crio/crio,run/containerd/containerd, /var/lib/kubelet/*.env; systemctl restart kubelet',
      /needs containerd|kubelet is not running/,
    ],
    [
      'cp1',
      'echo "eventBurst: 7" >>/var/lib/kubelet/config.yaml',
      'sed -i /eventBurst/d /var/lib/kubelet/config.yaml',
      'kubelet.config.eventBurst',
    ],
  ])('it is refused after this on %s: %s', async (host, harm, mend, message) => {
    await cluster.sh(host, harm);
    const { code, output } = await cluster.run('adopt', '--yes').finally(() => cluster.sh(host, mend));
    expect({ code, output }).toMatchObject({ code: 1, output: expect.stringMatching(message) });
    expect(await kubeadmFiles(cluster)).toEqual(files);
  });

  test.each([
    ['cp1', 'kube-apiserver'],
    ['cp1', 'etcd'],
    ['cp1', 'kube-scheduler'],
    ['w1', 'kube-api-proxy'],
    ['cp1', 'kubelet'],
    ['w1', 'kubelet'],
  ])('a failure on %s of %s gives it back', expectGivenBackAfterFailure);

  test('after an abort, kubeadm upgrades it', async () => {
    await cluster.json('adopt', '--yes');
    await cluster.json('adopt', '--abort', '--yes');
    await expectKubeadms(cluster, files);
    await expectUpgradeByKubeadm('1.34.3');
  });

  test('and it is then adopted for good, in the same mode', async () => {
    await describeCluster(cluster);
    await cluster.json('adopt', '--yes');
    await cluster.json('adopt', '--finish', '--yes');
    expect(
      await cluster.sh('w1', 'curl -s 127.0.0.1:10249/proxyMode; readlink /proc/$(pgrep -x kube-proxy)/exe'),
    ).toMatch(/^nftables\/opt\/slipway/);
    await expectWorking(cluster);
  });
});

describe('an external etcd, and no kube-proxy', () => {
  afterAll(() => cluster?.down(), LONG);

  test('it is adopted for good, and both stay as they are', async () => {
    cluster = await TestCluster.up({ name: 'long-adoption-external', hosts: 2 });
    const [{ artifacts }, url] = [cluster.lab, 'http://127.0.0.1:12379'];
    copyFileSync(
      `${artifacts}/etcd/v${await newestEtcd(cluster.lab)}/${architecture()}/etcd`,
      `${rootOf(cluster.lab, 'cp1')}/root/store`,
    );
    await cluster.sh(
      'cp1',
      `chmod +x /root/store; systemd-run --unit store /root/store --data-dir /srv/store --listen-client-urls ${url} --advertise-client-urls ${url}`,
    );
    await buildKubeadm(cluster, { cluster: { etcd: { external: { endpoints: [url] } } } });
    await cluster.kubectl('-n kube-system delete daemonset kube-proxy --cascade=foreground');
    // The same program under another name stands for a pod network that takes its place.
    const kubeconfig = await cluster.sh('cp1', 'cat /root/.kube/config');
    for (const { name } of cluster.lab.hosts) {
      const program = `${artifacts}/kubernetes/v1.34.3/${architecture()}/kube-proxy`;
      copyFileSync(program, `${rootOf(cluster.lab, name)}/root/services`);
      await cluster.sh(
        name,
        `cat >/root/services.conf; chmod +x /root/services
        systemd-run --unit services /root/services --kubeconfig /root/services.conf --conntrack-max-per-core 0 --oom-score-adj 0`,
        kubeconfig,
      );
    }
    const own = await cluster.sh('cp1', 'pgrep -x "store|services"');

    await describeCluster(cluster);
    expect(cluster.spec).toMatchObject({ etcd: { external: { endpoints: [url] } }, kubeProxy: { enabled: false } });
    await cluster.json('adopt', '--yes');
    await cluster.json('adopt', '--finish', '--yes');
    expect([await daemons(cluster), await cluster.sh('cp1', 'pgrep -x "store|services|kube-proxy"')]).toEqual([
      ['slipway'],
      own,
    ]);
    expect(await cluster.planned()).toEqual([]);
    await expectWorking(cluster);
  });
});
