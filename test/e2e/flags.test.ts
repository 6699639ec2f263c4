// Asks the real programs of each tested release about our flags. With --version, none of them starts.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { RETIRED_GATES } from '../../config/salt/retired.js';
import { ensureArtifacts } from '../../lab/index.js';
import { architecture } from '../../lab/machine.js';
import { renderHost } from '../../render/host.js';
import { replacementOf, RETIRED_FLAGS } from '../../schemas/cluster/flags.js';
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

describe.each(VERSIONS)('%s', (version) => {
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
