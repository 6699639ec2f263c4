import { describe, expect, test } from '@jest/globals';
import { file, load, MINIMAL, problemsIn } from '../fixtures/config/load.js';
import { specOf } from '../support/spec.js';

const worker = (fields: string): string => `  - { role: worker, ${fields} }`;
const at = (address: string): string => worker(`name: w, address: "${address}"`);

const IP =
  'is not an IP address. Write four numbers up to 255 with no leading zeros, as in 192.0.2.10, or IPv6, as in 2001:db8::10.';
const CONTROL = 'contains a line break or another control character. Write it on one line, in visible characters.';

/** Each case is a seventh line for the minimal file, and the one problem that it causes. */
function refuses(cases: [line: string, problem: string][]): void {
  test.each(cases)('%s', async (line, problem) => {
    expect(await problemsIn(MINIMAL + line)).toEqual([`7 ${problem}`]);
  });
}

describe('hosts', () => {
  refuses([
    [worker('name: W1, address: w'), 'hosts[1].name: must be in lower case. Write w1.'],
    [worker('name: w'), 'hosts[1].address: is missing. Add it. Write an IP address, a DNS name or an ssh alias.'],
    [at('192.0.2.011'), `hosts[1].address: ${IP}`],
    [at('192.0.2'), `hosts[1].address: ${IP}`],
    [at('192.0.2.7/24'), `hosts[1].address: ${IP}`],
    [at('ops@w'), 'hosts[1].address: includes a user. Write the host alone, and set the user in its own field.'],
    [at('w:22'), 'hosts[1].address: includes a port. Write the host alone, and set the port in its own field.'],
    [at('[2001:db8::1]'), 'hosts[1].address: is in brackets. Write the IPv6 address without them.'],
    [worker('name: w, address: w, nodeAddress: w.example.com'), `hosts[1].nodeAddress: ${IP}`],
    [
      worker('name: w, address: 192.0.2.1, nodeAddress: 192.0.2.2'),
      'hosts[1].address: 192.0.2.1 is also the SSH address of hosts[0], with the same port and bastion. List each machine once.',
    ],
    [
      worker('name: w, address: w, nodeAddress: 192.0.2.1'),
      'hosts[1].nodeAddress: 192.0.2.1 is also the node address of hosts[0]. Give each host its own address, or its own nodeAddress.',
    ],
    [
      `${worker('name: w, address: w, group: DB')}\ngroups: { db: }`,
      'hosts[1].group: DB is not under groups. Did you mean db?',
    ],
    [
      worker('name: w, address: w, group: constructor'),
      'hosts[1].group: constructor is not under groups. Define it there, or remove this field.',
    ],
    [
      'groups: { g: { taints: [{ key: a, effect: NoExecute }, { key: a, value: b, effect: NoExecute }] } }',
      'groups.g.taints[1]: has the same key and effect as taints[0]. Keep one of them.',
    ],
  ]);

  test('one must be a control plane', async () => {
    expect(await problemsIn(MINIMAL.replace('control-plane', 'worker'))).toEqual([
      '5 hosts: has no control plane. Give at least one host "role: control-plane".',
    ]);
  });

  test.each(['{ port: 2222 }', '{ bastion: { address: jump } }'])('may share an address with ssh: %s', async (ssh) => {
    const { spec } = await load(MINIMAL + worker(`name: w, address: 192.0.2.1, nodeAddress: 192.0.2.2, ssh: ${ssh}`));
    expect(spec.hosts).toHaveLength(2);
  });
});

describe('ranges', () => {
  refuses([
    ['network: { podCidr: 10.244.1.0/16 }', 'network.podCidr: has host bits set. Write 10.244.0.0/16.'],
    [
      'network: { podCidr: 10.244.0.0/33 }',
      'network.podCidr: is not a CIDR range. Write network/prefix, as in 10.244.0.0/16 or fd00:10:244::/56.',
    ],
    [
      'network: { podCidr: 10.0.0.0/8 }',
      'network.serviceCidr: 10.96.0.0/12 overlaps podCidr 10.0.0.0/8. Choose ranges that share no address.',
    ],
    [
      'network: { podCidr: fd00::/56 }',
      'network.serviceCidr: 10.96.0.0/12 is IPv4, but podCidr fd00::/56 is IPv6. Give both fields the same IP families, in the same order.',
    ],
    [
      'network: { serviceCidr: 10.96.0.0/11 }',
      'network.serviceCidr: 10.96.0.0/11 is too large for the API server. Use a /12 or a smaller range.',
    ],
    [
      'network: { serviceCidr: 10.96.0.0/29 }',
      'network.serviceCidr: 10.96.0.0/29 is too small to hold the DNS address, its tenth. Use a /28 or a larger range.',
    ],
    [
      at('10.100.0.1'),
      'hosts[1].address: 10.100.0.1 is inside network.serviceCidr 10.96.0.0/12. Set network.serviceCidr to a range that no host is in.',
    ],
    [
      at('2001:db8::1'),
      "hosts[1].address: 2001:db8::1 is IPv6, but the pod and Service ranges are IPv4. Set nodeAddress to the host's IPv4 address, or set IPv6 ranges under network.",
    ],
  ]);

  test('each host needs its share of the pod range', async () => {
    const twoHosts = `${MINIMAL}${at('w')}\nnetwork: { podCidr: 10.244.0.0`;
    expect((await load(`${twoHosts}/23 }`)).spec.network.podCidr).toBe('10.244.0.0/23');
    expect(await problemsIn(`${twoHosts}/24 }`)).toEqual([
      '8 network.podCidr: 10.244.0.0/24 is too small to give a /24 to 2 hosts. Use a /23 or a larger range.',
    ]);
  });
});

describe('objects and access', () => {
  refuses([
    [
      'namespaces: { kube-system: absent }',
      'namespaces.kube-system: is a system namespace and cannot be absent. Remove this entry.',
    ],
    ['namespaces: { Shop: present }', 'namespaces.Shop: must be in lower case. Write shop.'],
    [
      'registrySecrets: [{ name: a }]',
      'registrySecrets[0].dockerConfig: is missing. Add it, as { file: PATH } or { env: NAME }, or set "state: absent".',
    ],
    [
      'registrySecrets: [{ name: a, namespace: n, dockerConfig: { env: A } }]\nnamespaces: { n: absent }',
      'registrySecrets[0].namespace: n is marked absent. Remove the secret, or keep the namespace.',
    ],
    [
      'registrySecrets: [{ name: a, state: absent }, { name: a, namespace: default, state: absent }]',
      'registrySecrets[1].name: default/a is also registrySecrets[0]. Keep one of them.',
    ],
    [
      'auth: { modes: [RBAC] }',
      "auth.modes: would lock out the cluster's own components. List both Node and RBAC, or AlwaysAllow.",
    ],
    [
      'auth: { tokens: [{ user: a, token: abc }] }',
      'auth.tokens[0].token: must be a reference, not the value itself. Keep the value in a variable or a file, and write { env: NAME } or { file: PATH }.',
    ],
    [
      'etcd: { external: { endpoints: [https://e:2379], cert: { env: C } } }',
      'etcd.external.cert: is set without key. Set both, or neither.',
    ],
  ]);
});

describe('cron lines', () => {
  const drift = (cron: string): string => `schedule: { drift: { cron: "${cron}" } }`;
  const has = (item: string, field: string, values: string): string =>
    `schedule.drift.cron: has "${item}" as its ${field}. Use ${values}, alone or in lists, rising ranges and steps.`;
  refuses([
    [drift('99 99 * * *'), has('99', 'minute', '0 to 59')],
    [drift('*/0 * * * *'), has('*/0', 'minute', '0 to 59')],
    [drift('1, * * * *'), has('', 'minute', '0 to 59')],
    [drift('0 1,22-2 * * *'), has('22-2', 'hour', '0 to 23')],
    [drift('0 0 L * *'), has('L', 'day of the month', '1 to 31')],
    [drift('0 0 1 ja *'), has('ja', 'month', '1 to 12, or jan to dec')],
    [drift('0 0 * * 8'), has('8', 'day of the week', '0 to 7, or sun to sat')],
    [drift('@every 0h'), 'schedule.drift.cron: is an interval of no time. Write one such as "@every 6h".'],
  ]);

  test.each(['@daily', '@every 30d', '5/15  1-5,3 31 feb 0,7', '0 0 * Sept-December mo-FRIDAY/2', '00 0 1 1 5-7'])(
    'Temporal takes %s, so it passes',
    async (cron) => expect((await load(MINIMAL + drift(cron))).spec.schedule.drift?.cron).toBe(cron),
  );

  test('a stored or running spec with a bad line still opens', () => {
    expect(specOf({ schedule: { certs: { cron: '99 99 * * *' } } }).schedule.certs?.cron).toBe('99 99 * * *');
  });
});

describe('keys and flags', () => {
  refuses([
    ['network: { podCIDR: 10.0.0.0/16 }', 'network.podCIDR: is not a known field. Did you mean podCidr?'],
    [
      'schedule: { drift: { cron: hourly } }',
      'schedule.drift.cron: is not a cron line. Write five fields in quotes, as in "30 2 * * *", or @daily, or "@every 6h".',
    ],
    ['etcd: { extraArgs: { --debug: true } }', 'etcd.extraArgs.--debug: starts with a dash. Write debug.'],
    ['etcd: { extraArgs: { a: "1\\nUser=x" } }', `etcd.extraArgs.a: ${CONTROL}`],
    ['etcd: { extraArgs: { a: [ok, "\\0"] } }', `etcd.extraArgs.a[1]: ${CONTROL}`],
    [
      'etcd: { extraArgs: { debug: } }',
      'etcd.extraArgs.debug: must be text, a number, true or false, a reference, or a list of these. Write it as on the command line, such as "A=true,B=false", or write null to remove the flag.',
    ],
  ]);
});

test.each([
  ['ssh: { port: 022 }', 'ssh.port'],
  ['ssh: { user: -oFoo }', 'ssh.user'],
  ['ssh: { config: ~ops/config }', 'ssh.config'],
  ['ssh: { passphrase: { env: $PASS } }', 'ssh.passphrase.env'],
  ['groups: { g: { labels: { a/b/c: d } } }', 'groups.g.labels["a/b/c"]'],
  ['groups: { g: { labels: { a: b c } } }', 'groups.g.labels.a'],
  ['controlPlane: { endpoint: "https://api:6443" }', 'controlPlane.endpoint'],
  ['controlPlane: { endpoint: "2001:db8::1" }', 'controlPlane.endpoint'],
  ['controlPlane: { endpoint: "api:65536" }', 'controlPlane.endpoint'],
  ['controlPlane: { apiServer: { extraSANs: [192.0.2.256] } }', 'controlPlane.apiServer.extraSANs[0]'],
  ['controlPlane: { apiServer: { nodePortRange: 32767-30000 } }', 'controlPlane.apiServer.nodePortRange'],
  ['containerd: { mirrors: { ..: [] } }', 'containerd.mirrors[".."]'],
  ['containerd: { mirrors: { quay: [mirror.example.com] } }', 'containerd.mirrors.quay[0]'],
  ['etcd: { external: { endpoints: ["https://u:p@e:2379"] } }', 'etcd.external.endpoints[0]'],
  ['etcd: { version: 3.5.10 }', 'etcd.version'],
  ['etcd: { version: 3.8.0 }', 'etcd.version'],
  ['network: { dnsDomain: .local }', 'network.dnsDomain'],
  ['network: { podCidr: }', 'network.podCidr'],
  ['addons: { coredns: { image: CoreDNS } }', 'addons.coredns.image'],
  ['addons: { coredns: { upstreams: [dns.example.com] } }', 'addons.coredns.upstreams[0]'],
  ['run: { maxUnavailable: 0 }', 'run.maxUnavailable'],
  ['run: { maxUnavailable: 101% }', 'run.maxUnavailable'],
])('%s is refused', async (line, field) => {
  expect((await problemsIn(MINIMAL + line)).map((problem) => problem.split(': ')[0])).toEqual([`7 ${field}`]);
});

test.each([
  ['1.30', '1.30 has no patch number. Write major.minor.patch, as in 1.37.3.'],
  ['1.30.9', 'Kubernetes 1.30.9 is not supported. Use 1.31.0 or a later 1.x release.'],
  ['latest', 'is not the version of a release. Write major.minor.patch, as in 1.37.3.'],
])('Kubernetes %s is refused', async (version, problem) => {
  expect(await problemsIn(MINIMAL.replace('1.34.3', version))).toEqual([`4 kubernetes.version: ${problem}`]);
});

test('doubtful choices load, with warnings', async () => {
  const { warnings } = await load(
    `${MINIMAL.replace('1.34.3', '1.38.0')}  - { name: cp2, address: cp2, role: control-plane }
auth: { modes: [AlwaysAllow] }
kubelet: { config: { maxPods: "50", reservedSystemCPUs: "0" } }`,
  );
  expect(warnings).toEqual([
    `${file}:4:15: kubernetes.version: 1.38.0 is newer than 1.37, the last release that Slipway knows. Try it on a spare cluster first.`,
    `${file}:5:1: hosts: 2 control planes survive no more failures than 1. Use an odd number.`,
    `${file}:8:9: auth.modes: AlwaysAllow lets every user and service account do anything. Prefer Node and RBAC alone.`,
    `${file}:9:22: kubelet.config.maxPods: is passed on as text, but looks like a number or a boolean. Remove its quotes or leading zeros.`,
  ]);
});

test('a fleet that would restart in too many batches gets a warning', async () => {
  const workers = Array.from({ length: 401 }, (_, index) => worker(`name: n${index}, address: n${index}`));
  const warningsAt = async (size: number) =>
    (
      await load(
        `${MINIMAL}${workers.join('\n')}\nnetwork: { podCidr: 10.128.0.0/12 }\nrun: { maxUnavailable: ${size} }`,
      )
    ).warnings;
  expect(await warningsAt(2)).toEqual([expect.stringMatching(/makes 201 batches.* Raise it to 3, or use --limit\./)]);
  expect(await warningsAt(3)).toEqual([]);
});
