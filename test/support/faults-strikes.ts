// The faults of the matrix: how each strikes a run, and how the run must end.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import type { RunSummary } from '../../schemas/protocol/run.js';
import { type Command, eventually, type TestCluster } from './cluster.js';
import { fillDisk, freeDisk, snapshotOf } from './faults.js';
import type { Rig } from './faults-rig.js';
import { connectionCount } from './ssh-hosts.js';
import { healthy } from './workload.js';

export const PASSING = {
  'kill -9 the worker': async (cluster) => {
    const pid = await eventually('a worker', async () => Object.values((await cluster.engine()).workers)[0]);
    process.kill(pid, 'SIGKILL');
  },
  'kill -9 the server': async (cluster) => {
    process.kill(await eventually('a server', async () => (await cluster.engine()).serverPid), 'SIGKILL');
  },
  'cut SSH': (cluster, host) => cluster.sh(host, "pkill -KILL -f '^sshd: ops'"),
  'reboot the host': (cluster, host) => cluster.lab.reboot(host),
} satisfies Record<string, (cluster: TestCluster, host: string) => Promise<unknown>>;
export type PassingFault = keyof typeof PASSING;
export const PASSING_FAULTS = Object.keys(PASSING) as PassingFault[];
export const OF_ENGINE: PassingFault[] = ['kill -9 the worker', 'kill -9 the server'];

export const LASTING = ['a step that always fails', 'a full disk'] as const;
export type LastingFault = (typeof LASTING)[number];

export interface Strike<Fault> {
  point: string;
  fault: Fault;
  host: string;
  /** In thousandths of the commit's operations. */
  depth: number;
}

/** One run takes a fault at each of its points, and must end converged. */
export async function survivePassing(rig: Rig, strikes: Strike<PassingFault>[]): Promise<void> {
  const { cluster, traps } = rig;
  const pending = new Set(strikes);
  for (const { host, point, depth } of pending) traps.arm(host, point, depth);
  const apply = rig.apply();
  for (; apply.running; await sleep(25)) {
    for (const strike of [...pending].filter(({ host, point }) => traps.isHolding(host, point))) {
      // A commit goes on by itself after the last fault, and the next is to strike a run that has recovered.
      await eventually('a connection', async () => (await connectionCount(cluster.lab, strike.host)) > 0);
      await PASSING[strike.fault](cluster, strike.host);
      traps.clear(strike.host, strike.point);
      pending.delete(strike);
    }
  }
  const { code, output } = await apply.ended;
  expect(output).toContain('is as its file says');
  expect({ code, missed: [...pending] }).toEqual({ code: 0, missed: [] });
  await healthy(cluster);
  // The proof asks for one available pod of an add-on. Another, on a host that lost power, may still be starting.
  if (strikes.some(({ fault }) => fault === 'reboot the host'))
    await cluster.kubectl('rollout status deployment coredns -n kube-system --timeout 120s');
  expect(await cluster.planned()).toEqual([]);
}

/** The step that follows each commit point of a run that starts a cluster's first kubelets. No other run has any. */
const AFTER_COMMIT_POINTS = ['nodes', 'namespaces', 'addon-files'];

const hasKubelet = (snapshot: string[]): boolean => snapshot.some((line) => line.includes(': kubelet active'));

/** Approves each gate, once it has noted how things stand there. Gives the last such snapshot. */
async function passGates(cluster: TestCluster, apply: Command): Promise<string[] | undefined> {
  const seen = new Set<string>();
  let snapshot: string[] | undefined;
  for (; apply.running; await sleep(50)) {
    const [, id] = [...apply.output.matchAll(/--gate ([a-z-]+-\w+)/g)].at(-1) ?? [];
    if (!id || seen.has(id)) continue;
    snapshot = await snapshotOf(cluster);
    seen.add(id);
    await cluster.json('approve', '--gate', id);
  }
  return snapshot;
}

/** The undo must do without room. A new pod cannot, so room is made if the proof after it is held up. */
async function fillDiskAt({ cluster, traps }: Rig, { host, point }: Strike<LastingFault>, apply: Command) {
  await traps.sprung(host, point, apply);
  // Letting go must not free a block, or the writes would get through.
  await cluster.sh(host, `: >/traps/${point}.held`);
  await fillDisk(cluster, host);
  const { length } = apply.output;
  traps.clear(host, point);
  while (apply.running && !apply.output.includes('the proof is waiting', length)) await sleep(100);
  await freeDisk(cluster, host);
}

/** The run must fail, and leave everything as at its last commit point. */
export async function surviveLasting(rig: Rig, strike: Strike<LastingFault>): Promise<void> {
  const { cluster, traps } = rig;
  const { host, point, depth } = strike;
  const fills = strike.fault === 'a full disk';
  const before = await snapshotOf(cluster);
  const founding = rig.stage !== 'built' && !hasKubelet(before);
  const back = cluster.edit({ run: { approveBefore: founding ? AFTER_COMMIT_POINTS : [] } });
  if (fills) traps.arm(host, point, depth);
  else traps.break(host, point, depth);

  const apply = rig.apply('--json');
  const [atLastGate] = await Promise.all([passGates(cluster, apply), fills && fillDiskAt(rig, strike, apply)]);
  const { failures, rollback }: RunSummary = JSON.parse((await apply.ended).stdout);
  traps.clear(host, point);
  back();

  expect(failures[0]?.message).toMatch(fills ? /No space left on device/ : /Input\/output error/);
  expect(rollback).toMatchObject({ complete: true, left: [] });
  const committed = atLastGate ?? before;
  expect(await snapshotOf(cluster)).toEqual(committed);
  // A first build that has gone back to before its kubelets is not a healthy cluster.
  if (hasKubelet(committed)) expect([rollback?.healthy, rollback?.symptoms]).toEqual([true, undefined]);
  else expect(rollback?.healthy).not.toBe(true);
}
