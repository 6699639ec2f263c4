import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from '@jest/globals';
import { apiServerFields } from '../../activities/adoption/api-server.js';
import { inPools } from '../../activities/adoption/describe.js';
import { Draft } from '../../activities/adoption/draft.js';
import { carryFiles, dropStock } from '../../activities/adoption/pod-files.js';
import { FlagSet } from '../../activities/kubeadm/flags.js';
import { KubeadmHost, StaticPod } from '../../activities/kubeadm/host.js';
import { loadHostList } from '../../config/index.js';
import { advanced } from '../../policy/adoption.js';
import { assignMembers } from '../../render/addresses.js';
import { providersWith } from '../../render/adoption.js';
import { PLACEHOLDER_KEYS } from '../../render/view.js';
import { hostsOf, specOf, targetsIn } from '../support/spec.js';

/** A pod that has /etc/kubernetes, and the host's /srv/own as /own. */
function podWith(name, flags: string[], more = {}) {
  const paths = { '/etc/kubernetes': '/etc/kubernetes', '/own': '/srv/own' };
  const volumeMounts = Object.keys(paths).map((mountPath) => ({ name: mountPath, mountPath }));
  const volumes = Object.entries(paths).map(([name, path]) => ({ name, hostPath: { path } }));
  return new StaticPod(name, {
    spec: { containers: [{ name, command: [name, ...flags], volumeMounts, ...more }], volumes },
  });
}

function hostWith(files: Record<string, string>) {
  const host = new KubeadmHost(undefined as never, undefined as never, { text: () => '{}' } as never);
  host.files = async (paths) => new Map(Object.entries(files).filter(([path]) => paths.includes(path)));
  return host;
}

test('flags are read as the daemons read them, and only those that differ are kept', () => {
  const theirs = new FlagSet([
    '--a=1',
    '-v',
    '2',
    '--on',
    '--two=x',
    '--two=y=z',
    '--un_der=1',
    '--feature-gates=B=true',
  ]);
  expect(theirs.beyond(new FlagSet(['--a=1', '--two=x', '--feature-gates=A=true']))).toEqual({
    ...{ v: '2', on: 'true', two: ['x', 'y=z'], 'un-der': '1' },
    'feature-gates': 'A=true,B=true',
  });
});

describe("a static pod's files", () => {
  test('come along with those that they name, at the paths that the daemon knows', async () => {
    const [draft, pod] = [
      new Draft('/out'),
      podWith('kube-apiserver', ['--admission-control-config-file=/own/a.yaml']),
    ];
    const host = hostWith({
      '/srv/own/a.yaml': 'path: b.yaml',
      '/srv/own/b.yaml': 'kubeConfigFile: /own/c',
      '/srv/own/c': 'c',
      '/srv/own/d': 'd',
    });
    const { extraFiles } = await carryFiles(draft, host, pod);
    expect(extraFiles).toEqual(
      ['a.yaml', 'b.yaml', 'c'].map((name) => ({ path: `/own/${name}`, content: { file: `/out/${name}` } })),
    );
  });

  test("move aside where Slipway has a file of that name, or they name the scheduler's kubeconfig", async () => {
    const pod = podWith('kube-scheduler', ['--config=/own/s.yaml', '--x=/etc/kubernetes/authentication.yaml']);
    const draft = new Draft('/out');
    await carryFiles(
      draft,
      hostWith({
        '/srv/own/s.yaml': 'kubeconfig: /etc/kubernetes/scheduler.conf',
        '/etc/kubernetes/authentication.yaml': '',
      }),
      pod,
    );
    expect([pod.flags.get('config'), pod.flags.get('x'), draft.files.get('s.yaml')]).toEqual([
      ...['/etc/kubernetes/extra/s.yaml', '/etc/kubernetes/extra/authentication.yaml'],
      'kubeconfig: /etc/kubernetes/scheduler.kubeconfig',
    ]);
  });

  test("may not lead to one of kubeadm's keys", async () => {
    const host = hostWith({
      '/srv/own/hook': 'client-key: /etc/kubernetes/pki/apiserver.key',
      '/etc/kubernetes/pki/apiserver.key': 'key',
    });
    await expect(carryFiles(new Draft('/out'), host, podWith('kube-apiserver', ['--hook=/own/hook']))).rejects.toThrow(
      'apiserver.key',
    );
  });

  test.each([
    [['--tls-cert-file=/own/tls.crt'], {}, "not kubeadm's file"],
    [[], { env: [{ name: 'HTTPS_PROXY', value: 'http://user:secret@proxy' }] }, /HTTPS_PROXY, which/],
  ])('and settings that a service would lose are refused: %j %j', (flags, more, message) => {
    expect(() => dropStock(podWith('kube-apiserver', flags, more))).toThrow(message);
  });
});

test("the API server's flags that conflict with Slipway's become fields", async () => {
  const pod = podWith('kube-apiserver', [
    ...[
      '--client-ca-file=/etc/kubernetes/pki/ca.crt',
      '--anonymous-auth=false',
      '--oidc-issuer-url=https://id.example',
    ],
    ...['--oidc-client-id=k', '--oidc-username-prefix=-', '--oidc-ca-file=/own/ca', '--oidc-required-claim=a=b=c'],
  ]);
  expect((await apiServerFields(new Draft('/out'), hostWith({ '/srv/own/ca': 'pem' }), pod)).auth).toMatchObject({
    anonymous: false,
    oidc: { clientId: 'k', usernamePrefix: '', ca: { file: '/out/oidc-ca.crt' }, requiredClaims: { a: 'b=c' } },
  });
  expect(pod.flags.entries.map(([name]) => name)).toEqual(['client-ca-file']);
});

test('hosts with the same settings share a group, and what all have is in none', () => {
  const own = [{ a: { b: 1 } }, { a: { b: 1, c: [2] } }, { a: { b: 1, c: [3] } }, { a: { c: [2], b: 1 } }];
  expect(inPools(new Map(own.map((each, index) => [`h${index}`, each])))).toEqual({
    common: { a: { b: 1 } },
    groups: { 'pool-1': { a: { c: [2] } }, 'pool-2': { a: { c: [3] } } },
    groupOf: new Map(Object.entries({ h1: 'pool-1', h2: 'pool-2', h3: 'pool-1' })),
  });
});

test.each([[undefined], [[{ aescbc: {} }]], [[{ identity: {} }, { aesgcm: {} }]]])(
  'at each stage every API server reads what those of the stages beside it write, given %j',
  (providers) => {
    const held = { ...PLACEHOLDER_KEYS, adoption: { stage: 'held', providers } } as const;
    const readable = advanced(held, 'readable');
    const stages = [held, readable, advanced(readable, 'first')].map((keys) =>
      providersWith(keys, { own: {} }).flatMap(Object.keys),
    );
    const [was = 'identity'] = stages[0]!;
    expect(stages.slice(1).map(([first]) => first)).toEqual([was, 'own']);
    for (const stage of stages.slice(1)) expect(stage).toEqual(expect.arrayContaining([was, 'own']));
    expect([advanced(held, 'end'), advanced(readable, 'readable')]).toEqual([held, readable]);
  },
);

test('a new host gets no part of a range that an adopted Node has', () => {
  const known = ['10.244.0.64/26', '10.244.2.0/23'].map((podRange, index) => ({
    name: `old${index}`,
    role: 'worker' as const,
    address: '',
    podRange,
  }));
  const members = assignMembers('10.244.0.0/16', targetsIn(specOf({ hosts: hostsOf(1, 1) })), known);
  expect(members.slice(2).map(({ podRange }) => podRange)).toEqual(['10.244.1.0/24', '10.244.4.0/24']);
});

describe('the file that --describe takes', () => {
  const directory = mkdtempSync(join(tmpdir(), 'slipway-adoption-'));
  afterAll(() => rmSync(directory, { recursive: true }));
  const load = (text: string) => {
    writeFileSync(join(directory, 'hosts.yaml'), text);
    return loadHostList(join(directory, 'hosts.yaml'));
  };

  test('needs only addresses', async () => {
    const { spec } = await load('hosts:\n- 192.0.2.1\n- address: two.example\n  ssh: { port: 2222 }\n');
    expect(spec.hosts).toMatchObject([{ address: '192.0.2.1' }, { address: 'two.example', ssh: { port: 2222 } }]);
  });

  test.each(['name: a', 'hosts: 192.0.2.1', 'hosts: [192.0.2.1, 192.0.2.1]', 'hosts: [[]]'])(
    'is refused as %s',
    async (text) => {
      await expect(load(text)).rejects.toThrow(/hosts\.yaml:\d/);
    },
  );
});
