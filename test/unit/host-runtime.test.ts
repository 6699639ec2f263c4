import { describe, expect, test } from '@jest/globals';
import { parse } from 'smol-toml';
import { checkNetwork, isRouted } from '../../activities/host/check-network.js';
import { checkRuntime } from '../../activities/host/check-runtime.js';
import { factsOf } from '../../activities/host/facts.js';
import { CONTAINERD_CONFIG, HOSTS_CONTAINERD_CONFIG } from '../../render/paths.js';
import { ASSUMED_FACTS } from '../../render/view.js';
import { choicesIn, withChoices } from '../../schemas/cluster/choices.js';
import { endOfLifeWarnings } from '../../schemas/cluster/warnings.js';
import { withDefaults } from '../../schemas/stored/record.js';
import { viewOf } from '../fixtures/render/view.js';
import { observed, type Sketch } from '../support/observation.js';
import { objectsOf, resourcesOf, specOf } from '../support/spec.js';

const CRI = 'io.containerd.grpc.v1.cri';
const MEMBER = { inventory: { services: ['kubelet'] }, units: { containerd: {} } };
const viewWith = (fields: object, facts: object) => ({
  ...viewOf(specOf(fields)),
  facts: { ...ASSUMED_FACTS, ...facts },
});

describe("containerd's settings", () => {
  function rendered(containerd: string, text: string, config: object = {}) {
    const facts = { containerd, containerdSettings: { text, isSecret: false } };
    const resources = resourcesOf(specOf({ containerd: { config } }), 'w1', { facts }).get('runtime')!;
    return parse(resources.find(({ path }) => path === CONTAINERD_CONFIG).content);
  }
  const NVIDIA = `version = 2
    root = "/data"
    [plugins."${CRI}".containerd]
    snapshotter = "zfs"
    runtimes.nvidia = { runtime_type = "io.containerd.runc.v2", options = { BinaryName = "nvidia-runtime" } }`;
  const nvidia = { options: { BinaryName: 'nvidia-runtime', SystemdCgroup: true } };

  test("keep the operator's, in the layout that each major version reads", () => {
    expect(rendered('1.7.24', NVIDIA)).toMatchObject({
      ...{ version: 2, root: '/data' },
      plugins: { [CRI]: { containerd: { snapshotter: 'zfs', runtimes: { nvidia, runc: {} } } } },
    });
    expect(rendered('2.1.9', NVIDIA)).toMatchObject({
      ...{ version: 3, root: '/data' },
      plugins: {
        'io.containerd.cri.v1.images': { snapshotter: 'zfs' },
        'io.containerd.cri.v1.runtime': { containerd: { runtimes: { nvidia } }, cni: { bin_dirs: ['/usr/lib/cni'] } },
      },
    });
  });

  test("let the file's win, and turn on what Docker's package turns off", () => {
    const settings = rendered('1.7.24', 'disabled_plugins = ["cri"]\nroot = "/data"', { root: '/srv' });
    expect([settings.root, settings.disabled_plugins]).toEqual(['/srv', undefined]);
  });

  test.each([
    ['password = "hunter2', 'is not valid TOML at line 1'],
    ['grpc.address = "/run/other.sock"', 'Remove grpc.address'],
  ])('refuse %s, and quote no secret', (text, message) => {
    expect(() => rendered('1.7.24', text)).toThrow(new RegExp(`^(?!.*hunter2).*${message}`));
  });

  test.each<[string, Sketch, object | undefined]>([
    [
      'the file that was there',
      { files: { [CONTAINERD_CONFIG]: { content: 'a = 1' } } },
      { text: 'a = 1', isSecret: false },
    ],
    [
      'a login in it',
      { files: { [CONTAINERD_CONFIG]: { content: 'password = "x"' } } },
      { text: 'password = "x"', isSecret: true },
    ],
    [
      'the copy, once there is one',
      {
        files: {
          [CONTAINERD_CONFIG]: { content: 'a = 2' },
          [HOSTS_CONTAINERD_CONFIG]: { content: 'a = 1', mode: 0o600 },
        },
      },
      { text: 'a = 1', isSecret: true },
    ],
    [
      "not Slipway's own file",
      { files: { [CONTAINERD_CONFIG]: { content: 'a = 2' } }, inventory: { paths: [CONTAINERD_CONFIG] } },
      undefined,
    ],
  ])("of the host's own are %s", (_, sketch, expected) => {
    expect(factsOf(observed(sketch)).containerdSettings).toEqual(expected);
  });
});

describe('the runtime', () => {
  const sourcesOn = (fields: object, facts: object) =>
    [...resourcesOf(specOf(fields), 'w1', { facts }).values()]
      .flat()
      .flatMap((each) => (each.kind === 'package' ? each.name : each.kind === 'binary' ? `${each.project}@` : []))
      .filter((name, index, all) => /contain|runc|cni|kernel/.test(name) && all.indexOf(name) === index);
  const PINNED = { containerd: { version: '2.3.4' } };

  test.each([
    ['packages where the cluster has always had them', {}, {}, ['containerd', 'runc', 'containernetworking-plugins']],
    ["the makers' releases where it is pinned", PINNED, {}, ['runc@', 'containerd@', 'cni@']],
    ["the host's own containerd", PINNED, { containerd: '1.7.24' }, ['cni@']],
    [
      "the makers' releases on RedHat 10, with its kernel's modules",
      {},
      { family: 'redhat', selinux: true, kernel: '6.12.0-55.el10.x86_64' },
      ['kernel-modules-extra-6.12.0-55.el10.x86_64', 'container-selinux', 'runc@', 'containerd@', 'cni@'],
    ],
  ])('comes from %s', (_, fields, facts, expected) => {
    expect(sourcesOn(fields, facts)).toEqual(expected);
  });

  test.each<[string, string, string | undefined, Sketch, string[]]>([
    ['1.6.20', '1.34.3', undefined, {}, []],
    ['1.5.9', '1.34.3', undefined, {}, ['stops']],
    ['1.6.20', '1.34.3', '1.35.8', MEMBER, ['stops']],
    ['1.6.20', '1.35.8', undefined, MEMBER, ['warns']],
    ['1.7.24', '1.35.8', undefined, {}, ['warns']],
    ['2.2.0', '1.37.3', undefined, {}, []],
  ])('%s under %s, going to %s', (containerd, version, to, sketch, expected) => {
    const problems = checkRuntime(viewWith({ kubernetes: { version } }, { containerd }), observed(sketch), to);
    expect(problems.map(({ isDoubtful }) => (isDoubtful ? 'warns' : 'stops'))).toEqual(expected);
  });

  test("keeps the data root that somebody gave a member's containerd by hand", () => {
    const seen = observed({ ...MEMBER, files: { [CONTAINERD_CONFIG]: { content: 'root = "/data/"' } } });
    expect(checkRuntime(viewWith({}, {}), seen)).toMatchObject([
      { message: expect.stringContaining('Set root to /data') },
    ]);
    expect(checkRuntime(viewWith({ containerd: { config: { root: '/data' } } }, {}), seen)).toEqual([]);
  });
});

describe("a host's network", () => {
  const links = [{ device: 'eth0', subnet: '192.0.2.1/24', mtu: 1500 }];
  const findings = (texts: Sketch['texts'], fields = {}, facts = {}, sketch: Sketch = {}) =>
    checkNetwork(viewWith(fields, { links, ...facts }), observed({ ...sketch, texts })).map(
      ({ message, isDoubtful }) => `${isDoubtful ? 'warns' : 'stops'}: ${message}`,
    );

  test.each([
    ['default via 192.0.2.254 dev eth0', undefined],
    ['10.0.0.0/8 via 192.0.2.254 dev eth0', undefined],
    ['172.17.0.0/16 dev docker0 proto kernel scope link', undefined],
    [
      '10.244.3.0/24 dev docker0 proto kernel scope link',
      'stops: its route 10.244.3.0/24 dev docker0 overlaps network.podCidr',
    ],
    ['blackhole 10.244.0.0/26 proto bird', 'stops: its route blackhole 10.244.0.0/26'],
    ['10.96.0.1 dev tun0 scope link', 'stops: its route 10.96.0.1 dev tun0 overlaps network.serviceCidr'],
    ['10.128.0.0/9 dev eth1 proto kernel scope link', 'warns: its route 10.128.0.0/9'],
  ])('with the route %s', (routes, finding) => {
    expect(findings({ routes })).toEqual(finding ? [expect.stringContaining(finding)] : []);
  });

  test("may have what the cluster's own network has made", () => {
    const routes = '10.244.1.0/24 via 10.244.1.0 dev flannel.1 onlink\n10.244.0.0/24 dev cni0 proto kernel';
    expect([
      ...findings({ routes }, { network: { plugin: 'flannel' } }),
      ...findings({ routes }, {}, {}, MEMBER),
    ]).toEqual([]);
  });

  test("may not have another's bridge or tunnel, nor lie apart from the virtual IP", () => {
    const fields = { network: { bridge: { backend: 'vxlan' } }, controlPlane: { virtualIp: '198.51.100.9' } };
    const facts = { links: [...links, { device: 'cni0', subnet: '10.42.0.1/24' }] };
    expect(findings({ '/proc/net/udp': ' 1: 00000000:2118 00000000:0000 07' }, fields, facts)).toEqual(
      ['ip link delete cni0', 'port 8472 is in use', 'outside its subnet'].map((text) => expect.stringContaining(text)),
    );
  });

  test.each([
    ['192.0.2.101/24', false],
    ['192.0.2.101/26', true],
    ['192.0.2.101/32', true],
  ])('at %s is behind a router: %s', (subnet, expected) => {
    const view = viewWith({}, { links: [{ subnet }] });
    expect(isRouted({ ...view, host: view.hosts[1]! })).toBe(expected);
  });
});

describe('what a file leaves open', () => {
  test('stays as the cluster has it, unless the file comes to name it', () => {
    const network = { bridge: { backend: 'vxlan' }, unenforcedPolicies: 'accept' };
    const choices = choicesIn(specOf({ etcd: { version: '3.5.16' }, containerd: { version: '2.1.9' }, network }));
    expect(withChoices(specOf({ containerd: { version: '2.3.4' } }), choices)).toMatchObject({
      etcd: { version: '3.5.16' },
      containerd: { version: '2.3.4' },
      network: { bridge: { backend: 'vxlan' }, unenforcedPolicies: 'refuse' },
    });
  });

  test.each([
    [{ network: { unenforcedPolicies: 'refuse' } }, true],
    [{ network: { unenforcedPolicies: 'accept' } }, false],
    [{ network: { unenforcedPolicies: 'refuse' }, addons: { networkPolicies: {} } }, false],
    [{ network: { unenforcedPolicies: 'refuse', plugin: 'none' } }, false],
  ])('with %j, the API server refuses policies: %s', (fields, refuses) => {
    expect(JSON.stringify(objectsOf(specOf(fields)).access).includes('ValidatingAdmissionPolicy')).toBe(refuses);
  });

  test('is filled in for an activity that release 0.1.0 scheduled', () => {
    const { hosts, ...settings } = specOf();
    const old = JSON.parse(JSON.stringify(settings));
    delete old.network.firewall;
    delete old.kubeProxy.enabled;
    expect(withDefaults(old)).toEqual(settings);
  });
});

test('a version gets a warning from the day after its end of life', () => {
  const warned = (day: string) => endOfLifeWarnings(specOf(), new Date(day)).length;
  expect(['2026-10-27', '2026-10-28'].map(warned)).toEqual([0, 1]);
});
