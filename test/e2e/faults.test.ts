// The fault matrix. SLIPWAY_FAULTS=all runs every fault at every step; otherwise a sample runs. SLIPWAY_SEED picks
// the sample, the host of each fault, and how far into its commit it strikes.
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import fc from 'fast-check';
import type { ClusterStatus } from '../../activities/inspect/status.js';
import type { RunSummary } from '../../schemas/protocol/run.js';
import { type Command, eventually, LONG, TestCluster } from '../support/cluster.js';
import { installPackages, snapshotOf, Traps, wipeOntoSmallDisks } from '../support/faults.js';
import { connectionCount } from '../support/ssh-hosts.js';
import { healthy } from '../support/workload.js';

jest.setTimeout(LONG);

const ALL = process.env.SLIPWAY_FAULTS === 'all';
const SEED = Number(process.env.SLIPWAY_SEED ?? 1);
const dice = fc.sample(fc.noBias(fc.nat(999)), { seed: SEED, numRuns: 2000 }).values();
const roll = (): number => dice.next().value!;
const oneOf = <T>(items: T[]): T => items[roll() % items.length]!;

const BEFORE_FOUNDING = ['runtime', 'upload', 'binaries', 'certificates', 'files', 'network', 'etcd', 'control-plane'];
const JOINING = ['nodes', 'api-proxy', 'kubelet', 'kube-proxy'];
const OBJECTS = ['namespaces', 'registry-secrets', 'dns', 'addon-files', 'addons'];
const BOOTSTRAP = ['packages', ...BEFORE_FOUNDING, 'access', ...JOINING, ...OBJECTS];
const RECONFIGURATION = [...BEFORE_FOUNDING, ...JOINING, ...OBJECTS, 'cleanup'];
/** These leave nothing to undo, so only passing faults strike there. */
const BETWEEN = ['preflight', 'claim', 'record', 'ready'];

function hostFor(point: string, scenario: string): string {
  if (point === 'api-proxy') return 'w1';
  const everywhere = ['preflight', 'packages', 'runtime', 'network', 'kubelet', 'kube-proxy', 'cleanup'];
  if (scenario === 'bootstrap') everywhere.push('upload', 'binaries', 'certificates', 'files');
  return everywhere.includes(point) ? oneOf(['cp1', 'w1']) : 'cp1';
}

let cluster: TestCluster;
let traps: Traps;
const tally = { run: 0, survived: 0 };

const PASSING: Record<string, (host: string) => Promise<unknown>> = {
  'kill -9 the worker': async () => {
    process.kill(
      await eventually('a worker', async () => Object.values((await cluster.engine()).workers)[0]),
      'SIGKILL',
    );
  },
  'kill -9 the server': async () => {
    process.kill(await eventually('a server', async () => (await cluster.engine()).serverPid), 'SIGKILL');
  },
  'cut SSH': (host) => cluster.sh(host, "pkill -KILL -f '^sshd: ops'"),
  'reboot the host': (host) => cluster.lab.reboot(host),
};
const LASTING = ['a step that always fails', 'a full disk'];

async function bareHosts() {
  await wipeOntoSmallDisks(cluster);
  traps.install();
}

let generation = 0;

function manifestsOf(n: number) {
  const object = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'own', namespace: 'default' },
    data: { n: `${n}` },
  };
  return [{ name: 'own', source: cluster.write(`own-${n}.yaml`, JSON.stringify(object)) }];
}

/** Gives every step work to do, or every step but the control plane's. What the file cannot reach is edited on the hosts. */
async function reconfigure(withControlPlane = true) {
  const n = ++generation;
  const dockerConfig = cluster.write(
    `docker-${n}.json`,
    JSON.stringify({ auths: { 'r.test': { auth: btoa(`u:${n}`) } } }),
  );
  const previous = cluster.spec as { namespaces: object; containerd: { mirrors: object } };
  const without = (names: object) => Object.fromEntries(Object.keys(names).map((name) => [name, null]));
  const back = cluster.edit({
    hosts: cluster.hosts({
      cp1: {},
      w1: { labels: { generation: `g${n}` }, taints: [{ key: `g${n}`, effect: 'PreferNoSchedule' }] },
    }),
    containerd: { mirrors: { ...without(previous.containerd.mirrors), [`r${n}.test`]: ['https://mirror.test'] } },
    ...(withControlPlane && {
      auth: { tokens: [{ user: `user-${n}`, token: cluster.write(`token-${n}`, `token-number-${n}`) }] },
      etcd: { extraArgs: { 'max-txn-ops': 128 + n } },
      controlPlane: { apiServer: { extraSANs: [`g${n}.test`] } },
    }),
    kubelet: { config: { maxPods: 50 + n } },
    kubeProxy: { config: { configSyncPeriod: `${900 + n}s` } },
    namespaces: { ...without(previous.namespaces), [`team-${n}`]: 'present' },
    registrySecrets: [{ name: 'pull', dockerConfig }],
    addons: { coredns: { upstreams: [`198.18.250.${n}`] }, manifests: manifestsOf(n) },
  });
  const edited = (file: string) => `echo '# ${n}' >>/etc/kubernetes/${file}; systemctl restart `;
  await cluster.sh('cp1', `rm -f /opt/slipway/*/etcdutl; ${edited('pod-network.routes')} pod-network`);
  await cluster.sh('w1', `${edited('pod-network.routes')} pod-network; ${edited('api-proxy.cfg')} kube-api-proxy`);
  return back;
}

/** One run takes a fault at each of its points, and must end converged. */
async function survivePassing(scenario: string, strikes: [point: string, fault: string][]) {
  const pending = new Set(strikes.map(([point, fault]) => ({ point, fault, host: hostFor(point, scenario) })));
  for (const { host, point } of pending) traps.arm(host, point, roll());
  tally.run += strikes.length;
  const apply = cluster.start('apply', '--yes');
  try {
    for (; apply.running; await sleep(25)) {
      for (const strike of [...pending].filter(({ host, point }) => traps.isHolding(host, point))) {
        // A commit goes on by itself after the last fault, and the next is to strike a run that has recovered.
        await eventually('a connection', async () => (await connectionCount(cluster.lab, strike.host)) > 0);
        await PASSING[strike.fault]!(strike.host);
        traps.clear(strike.host, strike.point);
        pending.delete(strike);
      }
    }
  } finally {
    for (const { host, point } of pending) traps.clear(host, point);
  }
  const { code, output } = await apply.ended;
  expect(output).toContain('is as its file says');
  expect({ code, missed: [...pending] }).toEqual({ code: 0, missed: [] });
  await healthy(cluster);
  expect(await cluster.planned()).toEqual([]);
  tally.survived += strikes.length;
}

/** A new cluster has two commit points. A gate right after each shows how things stand there. */
async function atCommitPoints(apply: Command, found: (snapshot: string[]) => void) {
  const seen = new Set<string>();
  for (; apply.running; await sleep(50)) {
    const [, id, step = ''] = [...apply.output.matchAll(/--gate (([a-z-]+)-\w+)/g)].at(-1) ?? [];
    if (!id || seen.has(id)) continue;
    if (step === 'nodes' || ![...seen].some((earlier) => !earlier.startsWith('nodes')))
      found(await snapshotOf(cluster));
    seen.add(id);
    await cluster.json('approve', '--gate', id);
  }
}

/** The run must fail, and leave everything as at its last commit point. */
async function surviveLasting(scenario: string, point: string, fault: string, gates: string[] = []) {
  tally.run += 1;
  const host = hostFor(point, scenario);
  const back = cluster.edit({ run: { approveBefore: gates } });
  let expected = await snapshotOf(cluster);
  if (fault === 'a full disk') traps.arm(host, point, roll());
  else traps.break(host, point, roll());
  const apply = cluster.start('apply', '--yes', '--json');
  try {
    const gated = atCommitPoints(apply, (snapshot) => (expected = snapshot));
    if (fault === 'a full disk') {
      await traps.sprung(host, point, apply);
      // Neither letting go nor using up an upload may free a block, or the writes would get through.
      await cluster.sh(host, `: >/traps/${point}.held`);
      await cluster.sh(host, '[ ! -d /var/lib/slipway/stage ] || cp -al /var/lib/slipway/stage /filler-uploads');
      await cluster.sh(host, 'cat /dev/zero >/filler 2>/dev/null; df --output=avail / | grep -qw 0');
      traps.clear(host, point);
    }
    await gated;
  } finally {
    await apply.ended;
    traps.clear(host, point);
    await cluster.sh(host, 'rm -rf /filler /filler-uploads');
    back();
  }
  const { failures, rollback }: RunSummary = JSON.parse((await apply.ended).stdout);
  expect(failures[0]?.message).toMatch(fault === 'a full disk' ? /No space left on device/ : /Input\/output error/);
  expect(rollback).toMatchObject({ complete: true, left: [] });
  expect(rollback?.healthy).not.toBe(false);
  expect(await snapshotOf(cluster)).toEqual(expected);
  tally.survived += 1;
}

/** In all, each fault at each point. In the sample, the one fault at one of them. */
function lastingCases(points: string[], sampled: string): string[][] {
  return ALL ? points.flatMap((point) => LASTING.map((fault) => [point, fault])) : [[oneOf(points), sampled]];
}

/** In all, a run for each fault. In the sample, one run with each fault once. */
function passingRuns(points: string[]): [string, [string, string][]][] {
  const faults = Object.keys(PASSING);
  if (ALL) return faults.map((fault) => [`${fault} at every step`, points.map((point) => [point, fault])]);
  const left = [...points];
  const strikes = faults.map((fault): [string, string] => [left.splice(roll() % left.length, 1)[0]!, fault]);
  return [[strikes.map(([point, fault]) => `${fault} at ${point}`).join(', '), strikes]];
}

beforeAll(async () => {
  cluster = await TestCluster.up({ name: `e2e-faults-${SEED}`, hosts: 2 });
  traps = new Traps(cluster);
  cluster.edit({
    containerd: { mirrors: { 'r0.test': ['https://mirror.test'] } },
    namespaces: { 'team-0': 'present' },
    addons: { manifests: manifestsOf(0) },
    registrySecrets: [{ name: 'pull', dockerConfig: cluster.write('docker.json', '{"auths":{}}') }],
  });
  await bareHosts();
});
afterAll(async () => {
  process.stdout.write(`Faults with seed ${SEED}: ${tally.run} cases run, ${tally.survived} survived\n`);
  await cluster?.down();
});

describe('a bootstrap ends at its last commit point', () => {
  beforeAll(async () => {
    // Packages are never removed, so the other host must have none to install, and later cases begin with them.
    await installPackages(cluster);
    await Promise.all(['cp1', 'w1'].map((host) => cluster.sh(host, 'dpkg --remove socat')));
  });

  const cases = lastingCases(ALL ? BOOTSTRAP : BEFORE_FOUNDING, LASTING[0]!);
  test.each(cases)('after %s meets %s', (point, fault) =>
    surviveLasting('bootstrap', point, fault, ['nodes', ...OBJECTS]),
  );
});

describe('a bootstrap converges', () => {
  test.each(passingRuns([...BOOTSTRAP, ...BETWEEN]))('after %s', async (_, strikes) => {
    await bareHosts();
    await survivePassing('bootstrap', strikes);
  });
});

describe('a reconfiguration', () => {
  beforeAll(async () => {
    if (!(await cluster.json<ClusterStatus>('status')).healthy) await cluster.apply();
  });

  for (const [name, strikes] of ALL ? passingRuns([...RECONFIGURATION, ...BETWEEN]) : []) {
    test(`converges after ${name}`, async () => {
      await reconfigure();
      await survivePassing('reconfiguration', strikes);
    });
  }

  test.each(lastingCases(ALL ? RECONFIGURATION : BEFORE_FOUNDING, LASTING[1]!))(
    'is undone after %s meets %s',
    async (point, fault) => {
      // Undoing the control plane is slow, and the cases up to its own step have shown it.
      const back = await reconfigure(!ALL || [...BEFORE_FOUNDING, 'nodes'].includes(point!));
      await surviveLasting('reconfiguration', point, fault).finally(back);
      await healthy(cluster);
    },
  );
});
