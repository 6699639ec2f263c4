// Asks the real programs of each tested release about our flags and keys. None of them starts.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { RETIRED_GATES } from '../../config/salt/retired.js';
import { ensureArtifacts } from '../../lab/index.js';
import { architecture } from '../../lab/machine.js';
import { renderHost } from '../../render/host.js';
import { DAEMON_KEYS } from '../../schemas/cluster/daemon-keys.js';
import { replacementOf, RETIRED_FLAGS } from '../../schemas/cluster/flags.js';
import { minorNumber } from '../../schemas/cluster/versions.js';
import { everything, viewOf } from '../fixtures/render/view.js';
import { LONG } from '../support/cluster.js';

const VERSIONS = ['1.31.4', '1.32.3', '1.33.4', '1.34.3'];
let artifacts: string;

beforeAll(async () => {
  artifacts = await ensureArtifacts(VERSIONS);
}, LONG);

function ask(name: string, version: string, args: string[]): string {
  const release = name === 'etcd' ? 'etcd/v3.5.16' : `kubernetes/v${version}`;
  const program = join(artifacts, release, architecture(), name);
  const { status, stdout, stderr } = spawnSync(program, [...args, '--version'], { encoding: 'utf8' });
  return status === 0 ? 'taken' : (/unknown flag: \S+\w/.exec(stdout + stderr)?.[0] ?? stderr);
}

const LISTS = ['vmodule', 'registerWithTaints', 'reservedMemory', 'shutdownGracePeriodByPodPriority'];
/** These take no null. */
const DURATION = /^(?!eviction(Soft|Max)).*(Period|Timeout|TTL|Frequency|Age|Interval|CriticalPods)$/;
/** Each has a value that fails validation, so the daemon ends once it has read the file. */
const UNUSABLE = {
  kubelet: { apiVersion: 'kubelet.config.k8s.io/v1beta1', kind: 'KubeletConfiguration', maxPods: -1 },
  'kube-proxy': { apiVersion: 'kubeproxy.config.k8s.io/v1alpha1', kind: 'KubeProxyConfiguration', bindAddress: 'none' },
};

function nested(keys: string[][]): Record<string, unknown> {
  const valueOf = (name: string): unknown => {
    const inner = keys.flatMap(([first, ...rest]) => (first === name && rest.length > 0 ? [rest] : []));
    if (inner.length === 0) return DURATION.test(name) ? '1s' : null;
    return LISTS.includes(name) ? [nested(inner)] : nested(inner);
  };
  return Object.fromEntries(keys.map(([name = '']) => [name, valueOf(name)]));
}

function unknownTo(daemon: keyof typeof UNUSABLE, version: string, keys: string[]): string[] {
  const directory = mkdtempSync(join(tmpdir(), 'slipway-keys-'));
  const config = join(directory, 'config.json');
  writeFileSync(config, JSON.stringify({ ...nested(keys.map((key) => key.split('.'))), ...UNUSABLE[daemon] }));
  const program = join(artifacts, `kubernetes/v${version}`, architecture(), daemon);
  const { stderr } = spawnSync(program, ['--config', config], { encoding: 'utf8' });
  rmSync(directory, { recursive: true });
  return [...new Set([...stderr.matchAll(/unknown field \\"([^\\]+)/g)].map(([, key = '']) => key))].sort();
}

describe.each(VERSIONS)('%s', (version) => {
  test.each(['kubelet', 'kube-proxy'] as const)('%s knows the keys that validate says it does', (daemon) => {
    const table = [...DAEMON_KEYS[daemon]];
    const later = table.flatMap(([key, since]) => (since > minorNumber(version) ? [key.split('.')[0]] : []));
    expect(unknownTo(daemon, version, [...table.map(([key]) => key), 'maxPod'])).toEqual([...later, 'maxPod'].sort());
  });

  test('takes the flags of a file that sets everything', () => {
    const resources = [...renderHost(viewOf(everything, { kubernetes: { version } })).values()].flat();
    const answers = resources.flatMap((each) =>
      each.kind === 'service' && each.program ? [`${each.name}: ${ask(each.name, version, each.program.args)}`] : [],
    );
    const daemons = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubelet', 'kube-proxy'];
    expect(answers).toEqual(daemons.map((name) => `${name}: taken`));
  });

  // A flag that the oldest release lacks does not come back, so the others are asked only about the later losses.
  const rows = RETIRED_FLAGS.filter(({ since }) => since !== undefined || version === VERSIONS[0]);
  test(
    'lacks just those flags that validate says it does',
    () => {
      for (const { daemons, flags } of rows) {
        for (const [daemon, flag] of daemons.flatMap((name) => flags.map((each) => [name, each] as const))) {
          const expected = replacementOf(daemon, flag, version) ? `unknown flag: --${flag}` : 'taken';
          expect([daemon, ask(daemon, version, [`--${flag}=1`])]).toEqual([daemon, expected]);
        }
      }
    },
    LONG,
  );
});

test(
  'the newest release knows none of the feature gates that import leaves out',
  () => {
    const answer = (gate: string): string => ask('kube-scheduler', VERSIONS.at(-1)!, [`--feature-gates=${gate}=true`]);
    expect(RETIRED_GATES.filter((gate) => !answer(gate).includes(`unrecognized feature gate: ${gate}`))).toEqual([]);
  },
  LONG,
);
