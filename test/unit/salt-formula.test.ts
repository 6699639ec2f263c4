import { readFileSync, statSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { fieldName, type FieldPath } from '../../schemas/issues.js';
import { adding, HOSTS, imported, master, refused, secretOf } from '../fixtures/salt/import.js';

const PILLAR = readFileSync('test/fixtures/salt/master.sls', 'utf8');
const full = await imported([PILLAR]);

describe('a full pillar', () => {
  const { spec, result, said, unused, tokens } = full;

  test("gives the control plane, with etcd's members as masters and an etcd of its own", () => {
    expect(spec).toMatchObject({
      name: 'shop-east',
      kubernetes: { version: '1.37.3' },
      hosts: [
        { name: 'ctl1', address: '192.0.2.11', role: 'control-plane' },
        { name: 'ctl2', labels: { 'example.com/rack': '7' } },
        { name: 'ctl3' },
      ],
      controlPlane: {
        mode: 'systemd',
        endpoint: '192.0.2.10:8443',
        schedulable: false,
        legacyMasterRole: true,
        verbosity: 3,
        apiServer: { bindAddress: '0.0.0.0', port: 6443, nodePortRange: '20000-22767' },
        controllerManager: { clusterName: 'kubernetes', terminatedPodGcThreshold: 50 },
      },
      network: {
        serviceCidr: '172.20.0.0/16',
        podCidr: '172.21.0.0/16',
        dnsDomain: 'shop.internal',
        plugin: 'flannel',
      },
    });
    expect(spec.etcd.external).toBeUndefined();
    expect(said).toContain('Kubernetes 1.10.4 becomes 1.37.3');
    expect(secretOf(spec.controlPlane.cloudProvider?.config)).toContain('password = "sEcReT \\"cloud\\""');
  });

  test('sorts flags into fields, flags and warnings', () => {
    const { apiServer } = spec.controlPlane;
    expect(apiServer.extraArgs).toEqual({ 'event-ttl': '2h' });
    expect(apiServer.admissionPlugins.enable).toEqual(['AlwaysPullImages']);
    expect(spec.kubernetes.featureGates).toEqual({ RotateKubeletServerCertificate: true });
    expect(spec.auth.oidc).toMatchObject({ issuerUrl: 'https://id.example.com', clientId: 'kube' });
    expect(spec.kubelet).toEqual({ config: { fileCheckFrequency: '5s' }, extraArgs: { 'max-pods': 50 } });
    expect(spec.kubeProxy.config).toEqual({ iptables: { masqueradeAll: true } });
    for (const text of [
      '--etcd-quorum-read is',
      '--etcd-servers is',
      'Use PodSecurity',
      'MountPropagation is gone',
      'Use network.plugin',
    ])
      expect(said).toContain(text);
  });

  test('keeps its users and their roles, and says who has none', () => {
    expect(tokens).toEqual(['admin', 'kubelet', 'ana', 'bo', 'root'].map((user) => [user, `sEcReT-${user}`]));
    expect(spec.auth.tokens[2]).toMatchObject({ uid: '1001', groups: ['dev', 'qa'] });
    expect(spec.auth.bindings).toEqual([
      { clusterRole: 'cluster-admin', users: ['admin'], groups: ['sre'] },
      { clusterRole: 'cluster-admin', users: ['root'], groups: [] },
    ]);
    expect(JSON.parse(secretOf(spec.addons.manifests?.[0]?.source)).items).toMatchObject([
      { kind: 'Role', metadata: { name: 'reader', namespace: 'shop' }, rules: [{ apiGroups: [''] }] },
      { kind: 'RoleBinding', roleRef: { kind: 'Role', name: 'reader' }, subjects: [{ kind: 'User', name: 'ana' }] },
    ]);
    expect(said).toMatch(/have no role.*: kubelet, bo\./);
    expect(spec.auth.requestHeader).toMatchObject({ usernameHeaders: ['X-Forwarded-User'], allowedNames: [] });
  });

  test('gives the objects and the add-ons, with only those images that are new enough', () => {
    expect(spec.namespaces).toEqual({ shop: 'present', trial: 'absent' });
    expect(spec.registrySecrets.map(({ state }) => state)).toEqual(['present', 'absent']);
    expect(secretOf(spec.registrySecrets[0]?.dockerConfig)).toBe('{"auths":{}}');
    expect(spec.addons).toMatchObject({
      coredns: { enabled: true, replicas: 3 },
      dnsAutoscaler: { minReplicas: 3, pollSeconds: 30 },
      metallb: { peers: [{ asNumber: 64501, localAsNumber: 64500 }], speakerImage: 'quay.io/metallb/speaker:v0.15.2' },
      externalDns: { provider: 'designate', environment: { OS_AUTH_URL: 'https://keystone.example.com/v3' } },
      prometheus: { port: 9091, retention: '48h', alertThresholds: { minorPercent: 25, majorPercent: 60 } },
      prometheusRoles: { enabled: true },
      alertmanager: { dataDirectory: '/srv/alerts' },
      telegraf: { globalTags: { site: 'east' }, agent: { interval: 15, round_interval: true } },
      fluentd: { nodePort: 31000, elasticsearch: { host: 'logs.example.com', options: { ssl_verify: 'false' } } },
      dashboard: { publicAddress: '192.0.2.90' },
      heapster: { enabled: true },
      influxdb: { enabled: true },
      netchecker: { intervalSeconds: 20, probeUrls: ['http://a.example.com', 'http://b.example.com'] },
      virtlet: { appArmor: true },
      storage: {
        classes: [
          { name: 'fast', default: true, rbd: { monitors: ['192.0.2.70:6789', '192.0.2.71:6789'] } },
          { name: 'gp', parameters: { type: 'gp2' } },
        ],
        volumes: [{ name: 'shared-files', storageClass: 'files', capacity: '20Gi' }],
      },
    });
    const { tiller, coredns, prometheus } = spec.addons;
    expect([tiller, coredns.image, prometheus?.image]).toEqual([undefined, undefined, undefined]);
  });

  test('has its secrets in files for the user alone, and nowhere else', () => {
    expect(readFileSync(result.file, 'utf8') + JSON.stringify(result)).not.toContain('sEcReT');
    expect(new Set(result.secrets.map((path) => statSync(path).mode & 0o777))).toEqual(new Set([0o600]));
  });

  test('lists what it has no use for', () => {
    expect(unused.toSorted()).toEqual([
      'kubernetes.common.addons.helm',
      'kubernetes.master.token.logging',
      'kubernetes.pool.favourite_colour',
    ]);
  });

  test('accounts for a key that is added anywhere', async () => {
    const pillar = parse(PILLAR);
    const added: string[] = [];
    // In these, every key is a name of the user's choosing.
    const open =
      /^(.*_opts|.*_options|namespace|label|user|secret|role|binding|subject|storageclass|global_tags|agent|elasticsearch)$/;
    const visit = (value: unknown, path: FieldPath): void => {
      if (typeof value !== 'object' || value === null || path.includes('rules')) return;
      for (const [key, item] of Object.entries(value)) visit(item, [...path, Array.isArray(value) ? Number(key) : key]);
      if (Array.isArray(value) || open.test(String(path.at(-1)))) return;
      Object.assign(value, { zz: 1 });
      added.push(fieldName([...path, 'zz']));
    };
    visit(pillar, []);
    const again = await imported([JSON.stringify(pillar).replace(/"(yes|no)"/g, '$1')]);
    // One line speaks for the whole of each of these.
    const whole = /^kubernetes\.(master\.(etcd|auth\.proxy)|common\.addons\.helm)\./;
    expect(added.length).toBeGreaterThan(60);
    expect(added.filter((key) => !whole.test(key) && !again.unused.includes(key))).toEqual([]);
  });
});

test('with nothing set, a master has static pods and a taint, and serves on its own address', async () => {
  const { spec } = await imported([master()]);
  expect(spec.controlPlane).toMatchObject({
    mode: 'static-pods',
    schedulable: false,
    apiServer: { port: 443, bindAddress: 'node' },
  });
  expect(spec.network).toMatchObject({ plugin: 'bridge', podCidr: '10.244.0.0/16' });
});

test("the early formula's add-ons and network engine are read", async () => {
  const { spec } = await imported([
    master(
      'addons: { helm: { enabled: true } }, network: { engine: calico, private_ip_range: 172.22.0.0/16, mtu: 1400 }',
    ),
  ]);
  expect(spec.network).toMatchObject({ plugin: 'calico', podCidr: '172.22.0.0/16', calico: { mtu: 1400 } });
  expect(spec.addons.tiller?.enabled).toBe(true);
});

test.each([
  ['3.0', { plugin: 'opencontrail', opencontrail: { apiHost: '192.0.2.9' } }],
  ['4.0', { plugin: 'none' }],
])('OpenContrail %s', async (version, network) => {
  const contrail = `{ enabled: true, version: ${version}, config: { api: { host: 192.0.2.9 } } }`;
  expect((await imported([master(`network: { opencontrail: ${contrail} }`)])).spec.network).toMatchObject(network);
});

test('with no authorizer, people become admins, and the warning says who loses access', async () => {
  const { spec, said } = await imported([
    master('token: { admin: a1, dns: d1 }, auth: { token: { user: { ci: { token: c1 } } } }'),
  ]);
  expect(spec.auth.modes).toEqual(['Node', 'RBAC']);
  expect(spec.auth.bindings).toEqual([{ clusterRole: 'cluster-admin', users: ['admin', 'ci'], groups: [] }]);
  expect(said).toMatch(/lose their access until you bind them: system:dns, service accounts/);
});

test('a password that cannot be a token gives way to a new one', async () => {
  const users = '{ a: { password: same }, b: { password: same }, A: { password: two words } }';
  const { tokens, said } = await imported([master(`auth: { basic: { user: ${users} } }`)]);
  const fresh = expect.stringMatching(/^[\w-]{32}$/);
  expect(tokens).toEqual([
    ['a', 'same'],
    ['b', fresh],
    ['A', fresh],
  ]);
  expect(said).toContain('the password of b is also that of a');
});

test('--keep-etcd names the old members, and says which files to fetch', async () => {
  const { spec, said } = await imported([PILLAR], { keepEtcd: true });
  expect(spec.etcd.external?.endpoints).toEqual([
    'https://192.0.2.11:4001',
    'https://192.0.2.12:4001',
    'https://192.0.2.13:2379',
  ]);
  expect(said).toContain('etcd-client.key to ./cluster.secrets/etcd-client.key');
  expect(await refused([master()], { keepEtcd: true })).toEqual([expect.stringContaining('etcd.members: is missing')]);
});

test('the members of an etcd on other machines are no masters', async () => {
  const { spec } = await imported([master('etcd: { members: [{ host: 192.0.2.7, name: e1 }] }')]);
  expect(spec.hosts.map(({ name }) => name)).toEqual(['m1']);
});

test("cert_source is taken from the file root, for HAProxy's group too", async () => {
  const served = { 'tls/kubernetes-server.crt': 'CERT', 'tls/kubernetes-server.key': 'KEY' };
  const { spec } = await imported([master('cert_source: tls'), 'haproxy: { proxy: { enabled: true } }'], { served });
  expect([secretOf(spec.pki.server?.key), spec.pki.server?.group, spec.pki.ca]).toEqual(['KEY', 'haproxy', undefined]);
});

describe('--hosts', () => {
  test('replaces the machines, and has the last word on any field', async () => {
    const hosts = `hosts:\n${HOSTS}ssh: { privateKey: { file: id } }\nnetwork: { serviceCidr: 172.30.0.0/16 }\nkubernetes: { version: 1.33.4 }`;
    const { spec, said, result } = await imported([master('service_addresses: 172.20.0.0/16')], { hosts });
    expect(spec).toMatchObject({
      hosts: [{ name: 'new1' }],
      kubernetes: { version: '1.33.4' },
      network: { serviceCidr: '172.30.0.0/16' },
    });
    expect(spec.ssh.privateKey).toEqual({ file: result.file.replace('out/cluster.yaml', 'id') });
    expect(said).toContain('service_addresses: gives way to network.serviceCidr in hosts.yaml');
  });

  test('says when its list takes the place of imported users', async () => {
    const { said } = await imported([master('token: { admin: a1 }')], { hosts: 'auth: { tokens: [] }' });
    expect(said).toContain('token.admin: gives way to auth.tokens');
  });

  test('has its own mistakes told at its own lines', async () => {
    expect(await refused([master()], { hosts: `${HOSTS}- { name: w, adress: w, role: worker }` })).toEqual([
      expect.stringMatching(/^hosts.yaml:2:\d+: hosts\[1\].*is missing/),
      expect.stringMatching(/^hosts.yaml:2:\d+: hosts\[1\].adress: .*Did you mean address/),
    ]);
  });
});

test.each([
  [
    'service_addresses: 127.0.0.1/24',
    '2.sls:2:13: kubernetes.master.service_addresses: 127.0.0.1/24 is a loopback range',
  ],
  ['apiserver: { secure_port: https }', 'apiserver.secure_port: must be a whole number from 1 to 65535'],
  ['namespace: [shop]', 'master.namespace: must be a mapping'],
  ['namespace: { shop: {} }', 'shop.enabled: is missing'],
  ['registry: { secret: { a: { enabled: true, key: sEcReT } } }', 'a.key: is not a Docker config.json in base64'],
  ['token: { admin: "-----BEGIN PGP MESSAGE-----" }', 'token.admin: is encrypted'],
  ['enabled: false', 'kubernetes.master: is missing or disabled'],
])('%s is refused', async (fields, problem) => {
  expect(await refused([master(), adding(fields)])).toEqual([expect.stringContaining(problem)]);
});

test("volumes' missing sizes and clashing names are all told at once", async () => {
  const volume = '{ provisioner: nfs, spec: { name: data, nfs: { server: 192.0.2.8, path: /a } } }';
  expect(await refused([master(`addons: { storageclass: { a: ${volume}, b: ${volume} } }`)])).toEqual([
    expect.stringContaining('a.spec.capacity.storage: is missing'),
    expect.stringContaining('b.spec.capacity.storage: is missing'),
    expect.stringContaining('b.spec.name: data clashes with the same name in a'),
  ]);
});
