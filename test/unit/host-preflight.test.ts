import { describe, expect, test } from '@jest/globals';
import { checkHost } from '../../activities/host/checks.js';
import { factsOf } from '../../activities/host/facts.js';
import { surveyHost } from '../../activities/host/survey.js';
import { StuckLogin } from '../../activities/ssh/index.js';
import { SlipwayError } from '../../schemas/failure.js';
import { observed, type Sketch } from '../support/observation.js';
import { specOf, targetsIn } from '../support/spec.js';

type Texts = NonNullable<Sketch['texts']>;

const NOW = 1_800_000_000;
const SOCKETS = '  sl  local_address rem_address   st\n';
const socket = (local: string, state = '0A') => `${SOCKETS}   0: ${local} 00000000:0000 ${state} 00000000:00000000\n`;
const identity = (fields: object = {}) => ({
  '/var/lib/slipway/identity': JSON.stringify({ version: 1, uid: 'uid', cluster: 'test', host: 'cp1', ...fields }),
});

/** Ubuntu 24.04 on amd64, at cp1's address, as the scripts report it. */
const UBUNTU: Texts = {
  machine: 'x86_64',
  init: '/run/systemd/system',
  time: String(NOW),
  'free-kib': '   Avail\n 9000000\n 9000000',
  'apparmor-parser': '/usr/sbin/apparmor_parser',
  '/etc/os-release': 'PRETTY_NAME="Ubuntu 24.04.1 LTS"\nID=ubuntu\nID_LIKE=debian\n',
  '/etc/resolv.conf': 'nameserver 192.0.2.53\n',
  '/proc/sys/kernel/osrelease': '6.8.0-45-generic\n',
  links:
    '2: eth0    inet 192.0.2.1/24 brd 192.0.2.255 scope global eth0\n3: tun0    inet 198.51.100.2 peer 198.51.100.1/32 scope global tun0',
  '/sys/class/net/eth0/mtu': '1460\n',
  '/proc/1/status': 'CapPrm:\t000001ffffffffff\nCapEff:\t000001ffffffffff\n',
  '/proc/1/limits': 'Max open files            1024                 1073741816           files\n',
  '/proc/net/tcp': socket('00000000:0016'),
  '/proc/net/fib_trie': [
    '  +-- 192.0.2.0/24 2 0 2',
    '     |-- 192.0.2.0\n        /24 link UNICAST',
    '     |-- 192.0.2.1\n        /32 host LOCAL',
    '     |-- 192.0.2.255\n        /32 link BROADCAST\n',
  ].join('\n'),
  '/proc/net/if_inet6': '20010db8000000000000000000000001 02 40 00 80     eth0\n',
  '/sys/fs/cgroup/cgroup.controllers': 'cpuset cpu io memory hugetlb pids rdma misc\n',
  '/sys/module/apparmor/parameters/enabled': 'Y\n',
};

const CGROUP_V1: Texts = {
  '/sys/fs/cgroup/cgroup.controllers': undefined,
  'cgroup-controllers': 'pids\nmemory\ncpu,cpuacct\ncpuset\nname=systemd',
};

describe('facts', () => {
  const facts = (texts: Texts = {}) => factsOf(observed({ texts: { ...UBUNTU, ...texts } }));

  test('of a common host', () => {
    expect(facts()).toEqual({
      family: 'debian',
      arch: 'amd64',
      cgroups: 2,
      hugetlb: true,
      apparmor: true,
      container: false,
      mayRaiseLimits: true,
      maxOpenFiles: 1_073_741_816,
      kernel: '6.8.0-45-generic',
      selinux: false,
      firewalld: false,
      kubeadmDropIn: false,
      links: [
        { device: 'eth0', subnet: '192.0.2.1/24', mtu: 1460 },
        { device: 'tun0', subnet: '198.51.100.2/32', mtu: 1500 },
      ],
      resolvers: { servers: ['192.0.2.53'], file: '/etc/resolv.conf' },
    });
  });

  test.each<[Texts, object]>([
    [{ '/etc/os-release': 'ID="rocky"\nID_LIKE="rhel centos fedora"\n' }, { family: 'redhat' }],
    [{ '/etc/os-release': '# A comment\nNAME="Fedora Linux"\nID=fedora\n' }, { family: 'redhat' }],
    [{ '/etc/os-release': "ID='amzn'\nID_LIKE='fedora'\n" }, { family: 'redhat' }],
    [{ machine: 'aarch64' }, { arch: 'arm64' }],
    [CGROUP_V1, { cgroups: 1, hugetlb: false }],
    [{ containerd: 'containerd github.com/containerd/containerd/v2 v2.1.4 75cb2b7' }, { containerd: '2.1.4' }],
    [{ containerd: 'containerd containerd.io 2.0.0 207ad71' }, { containerd: '2.0.0' }],
    [{ containerd: 'containerd github.com/containerd/containerd 1.6.20~ds1 1.6.20~ds1-1' }, { containerd: '1.6.20' }],
    [{ 'apparmor-parser': undefined }, { apparmor: false }],
    [
      { container: 'lxc', '/proc/1/status': 'CapEff:\t000001fffeffffff\n' },
      { container: true, mayRaiseLimits: false },
    ],
  ])('%j gives %j', (texts, expected) => {
    expect(facts(texts)).toMatchObject(expected);
  });

  const RESOLVED = '/run/systemd/resolve/resolv.conf';
  test.each([
    ['127.0.0.53', '192.0.2.9', ['192.0.2.9'], RESOLVED],
    ['127.0.0.53', '', [], undefined],
    ['::1 192.0.2.9', '', ['192.0.2.9'], undefined],
    ['127.0.0.53', 'fe80::1%2 192.0.2.9', ['192.0.2.9'], undefined],
    ['169.254.0.53 2001:db8::53', '', ['169.254.0.53', '2001:db8::53'], '/etc/resolv.conf'],
  ])('of the resolvers "%s", with "%s" behind the stub, a pod gets %j from %s', (own, behind, servers, file) => {
    const listing = (all: string) => all.replace(/(\S+) ?/g, 'nameserver $1\n');
    expect(facts({ '/etc/resolv.conf': listing(own), [RESOLVED]: listing(behind) }).resolvers).toEqual({
      servers,
      file,
    });
  });
});

describe('checks', () => {
  function findings(texts: Texts, { spec = {}, host = {}, ...sketch }: Sketch & { spec?: object; host?: object } = {}) {
    const settings = specOf(spec);
    return checkHost({
      settings,
      host: { ...targetsIn(settings)[0]!, ...host },
      seen: observed({ ...sketch, texts: { ...UBUNTU, ...texts } }),
      uid: 'uid',
      between: [NOW * 1000, (NOW + 10) * 1000],
    }).map(({ check, message }) => `${check}: ${message}`);
  }

  test.each<[string, Texts, Parameters<typeof findings>[1]?]>([
    ['a common host', {}, {}],
    ['RedHat on arm64', { '/etc/os-release': 'ID="rhel"', machine: 'aarch64', '/sys/fs/selinux/enforce': '1' }, {}],
    ['cgroup v1', CGROUP_V1, {}],
    ['a clock that is a little behind', { time: String(NOW - 300) }, {}],
    ['a clock that was read late in a slow look', { time: String(NOW + 310) }, {}],
    ['an IPv6 address', {}, { host: { nodeAddress: '2001:db8::1' } }],
    ['a connection from a port that we need', { '/proc/net/tcp': socket('0100007F:192B', '01') }, {}],
    ['a port that our own service has', { '/proc/net/tcp': socket('00000000:280A') }, { units: { kubelet: {} } }],
    ['a port that our own pod has', { '/proc/net/tcp': socket('00000000:192B') }, { pods: { 'kube-apiserver': 'a' } }],
    ['lost+found', { 'etcd-data': 'lost+found' }, {}],
    ["etcd's data on a worker", { 'etcd-data': 'member' }, { host: { role: 'worker' } }],
    ['our own data', { ...identity(), 'etcd-data': 'member' }, { inventory: { services: ['etcd'] } }],
    ['our own manifest, and an unrelated one', { ...identity(), manifests: 'kube-scheduler.manifest\nvip.yaml' }, {}],
    ['a member with little space', { 'free-kib': 'Avail\n200000' }, { inventory: { services: ['kubelet'] } }],
    ['a network that sorts after ours', { cni: '87-podman.conflist' }, {}],
    ["the user's own network", { cni: '05-cilium.conflist' }, { spec: { network: { plugin: 'none' } } }],
  ])('pass %s', (_, texts, more) => {
    expect(findings(texts, more)).toEqual([]);
  });

  test.each<[string, Texts]>([
    ['systemd: systemd is not', { init: undefined }],
    ['os: openSUSE Leap is of neither', { '/etc/os-release': 'PRETTY_NAME="openSUSE Leap"\nID_LIKE="suse opensuse"' }],
    ['architecture: armv7l is neither', { machine: 'armv7l' }],
    ['cgroups: the cgroup controllers memory are', { '/sys/fs/cgroup/cgroup.controllers': 'cpuset cpu io pids\n' }],
    ['cgroups: the cgroup controllers cpu, pids are', { ...CGROUP_V1, 'cgroup-controllers': 'cpuset\nmemory' }],
    ['ports: in use: 6443 (for kube-apiserver).', { '/proc/net/tcp6': socket(`${'0'.repeat(32)}:192B`) }],
    ['clock: its clock is 301 s behind', { time: String(NOW - 301) }],
    ['clock: its clock is 3600 s ahead of', { time: String(NOW + 3610) }],
    ['disk: 1024 MiB are free', { 'free-kib': 'Avail\n9000000\n1048576' }],
    ['other-cluster: this host belongs to the cluster prod', identity({ uid: 'other', cluster: 'prod' })],
    ['other-cluster: this host belongs to another cluster named test', identity({ uid: 'other' })],
    ["other-cluster: this host is the cluster's cp2", identity({ host: 'cp2' })],
    ["is not this cluster's (member)", { 'etcd-data': 'lost+found\nmember' }],
    ['way: /etc/kubernetes/admin.conf.', { 'cluster-files': '/etc/kubernetes/admin.conf' }],
    ['way: /etc/kubernetes/manifests/etcd.yaml.bak.', { ...identity(), manifests: 'etcd.yaml.bak' }],
    ['way: /etc/cni/net.d/10-flannel.conflist.', { cni: '10-flannel.conflist\n00-notes.txt' }],
  ])('find "%s"', (finding, texts) => {
    expect(findings(texts)).toEqual([expect.stringContaining(finding)]);
  });

  test('look for a second address, and for a default route that forwarding would end', () => {
    const dual = { host: { secondAddress: '2001:db8::1' } };
    const any = `${'0'.repeat(32)} 00`;
    const route = (flags: string) => ({
      'default-routes6': `${any} ${any} fe800000000000000000000000000001 00000400 00000001 00000000 ${flags}     eth0`,
    });
    const [advertised, fixed] = [route('00450003'), route('00000003')];
    expect(findings({}, { host: { secondAddress: '2001:db8::2' } })).toEqual([
      expect.stringContaining('Set secondAddress'),
    ]);
    expect(findings(advertised, dual)).toEqual([expect.stringContaining('on eth0. Set its accept_ra sysctl to 2.')]);
    expect(findings({ ...advertised, 'always-accept-ra': '/proc/sys/net/ipv6/conf/eth0/accept_ra' }, dual)).toEqual([]);
    expect([...findings(fixed, dual), ...findings(advertised)]).toEqual([]);
  });

  test.each(['192.0.2.0', '192.0.2.255', '192.0.2.10', '2001:db8::10'])('find that no interface has %s', (address) => {
    expect(findings({}, { host: { nodeAddress: address } })).toEqual([expect.stringMatching(/^address: /)]);
  });
});

test('a host that goes away is waited for, and one whose login is stuck is not', async () => {
  const { hosts, ...settings } = specOf();
  const errors = [new SlipwayError('lost', { check: 'ssh', transient: true }), new StuckLogin('cp1', 'stuck')];
  const tools = { connect: async () => ({ run: () => Promise.reject(errors.shift()) }) };
  const request = {
    scope: { settings, controlPlanes: [] },
    host: targetsIn({ ...settings, hosts })[0],
    checksOnly: true,
  };
  const { problems } = await surveyHost({ tools, attempt: 3, note: () => undefined }, request);
  expect(problems).toEqual([{ host: 'cp1', check: 'ssh', message: 'cp1: stuck' }]);
});
