// Over random files and states of the hosts, a plan lists what the real engine then does on a real Temporal server.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, jest, test } from '@jest/globals';
import { defaultPayloadConverter } from '@temporalio/common';
import fc from 'fast-check';
import { HOST_STEPS, OBJECT_STEPS } from '../../schemas/steps.js';
import { planIn } from '../support/plan.js';
import { hostsOf, specOf, targetsIn } from '../support/spec.js';
import { useTemporal, type Scenario, type TestRun } from '../support/workflow.js';
import { change, fakeActivities } from '../support/workflow-activities.js';

jest.setTimeout(600_000);

const start = useTemporal();

const CASES = Number(process.env.SLIPWAY_CASES ?? 30);
const SEED = Number(process.env.SLIPWAY_SEED ?? 1);
const HOSTS = hostsOf(3, 5);
const names = (hosts) => hosts.map(({ name }) => name);

const workOf = (steps: readonly string[]) =>
  fc
    .array(fc.constantFrom('none', 'none', 'quiet', 'disruptive'), { minLength: steps.length, maxLength: steps.length })
    .map((kinds) =>
      Object.fromEntries(
        steps.flatMap((step, at) =>
          kinds[at] === 'none' ? [] : [[step, change({ disruptive: kinds[at] === 'disruptive' })]],
        ),
      ),
    );

const dice = fc.record({
  workflow: fc.constantFrom(
    ...['bootstrap', 'bootstrap', 'bootstrap', 'bootstrap', 'upgrade', 'upgrade', 'certs', 'drift'],
    ...['maintain', 'defragment', 'restore', 'rollback', 'reset'],
  ),
  controlPlanes: fc.integer({ min: 1, max: 3 }),
  workers: fc.integer({ min: 0, max: 4 }),
  mode: fc.constantFrom('systemd', 'static-pods'),
  plugin: fc.constantFrom('bridge', 'flannel', 'none'),
  maxUnavailable: fc.constantFrom(1, 2, '50%'),
  approveBefore: fc.subarray(['files', 'etcd', 'kubelet', 'dns', 'drain'], { maxLength: 1 }),
  age: fc.constantFrom('new', 'half built', 'built', 'built', 'built'),
  rare: fc.constantFrom('limit', 'noServices', 'canary', 'none', 'none'),
  chosen: fc.subarray(names(HOSTS)),
  joiners: fc.subarray(['cp2', 'cp3']),
  leaving: fc.subarray(names(HOSTS)),
  stops: fc.constantFrom(['1.34.3 3.5.16'], ['1.33.4 3.6.4'], ['1.33.4 3.5.26', '1.34.3 3.5.26']),
  pending: fc.record(Object.fromEntries(names(HOSTS).map((name) => [name, workOf(HOST_STEPS)]))),
  objects: workOf(OBJECT_STEPS),
});

function scenarioOf(roll): Scenario {
  const { workflow, rare, age } = roll;
  const hosts = hostsOf(roll.controlPlanes, roll.workers);
  const listed = (some: string[]) => some.filter((name) => names(hosts).includes(name));
  const fresh = workflow === 'bootstrap' && age !== 'built';
  const changesMembers = !fresh && ['bootstrap', 'upgrade'].includes(workflow);
  const limit = rare === 'limit' && !fresh && listed(roll.chosen).length > 0 ? listed(roll.chosen) : undefined;
  const options = {
    bootstrap: { limit, noServices: rare === 'noServices' },
    upgrade: { limit: roll.stops.length === 1 ? limit : undefined, canary: rare === 'canary' },
    maintain: { limit, canary: rare === 'canary', command: 'true' },
    drift: { repair: true },
    restore: { from: { beforeUpgrade: true } },
  };
  const leaving = targetsIn(specOf({ hosts: HOSTS }))
    .filter(({ name }) => changesMembers && roll.leaving.includes(name) && !names(hosts).includes(name))
    .map((host, index) => ({ ...host, alive: index !== 1 }));
  const pending = structuredClone(roll.pending);
  const done = ({ host, step, steps = [step], part }) =>
    void (part || steps.forEach((each) => Reflect.deleteProperty(pending[host.name], each)));
  let hops = 0;
  return {
    workflow,
    fresh,
    input: { yes: true, ...options[workflow] },
    spec: {
      hosts,
      controlPlane: { mode: roll.mode },
      network: { plugin: roll.plugin },
      run: { maxUnavailable: roll.maxUnavailable, approveBefore: roll.approveBefore },
    },
    pending,
    // Which objects saved data has is not known until it is restored, and the plan says so.
    objects: workflow === 'restore' ? {} : roll.objects,
    route: ['1.33.4 3.5.16', ...roll.stops].map((text) => ({
      kubernetes: text.split(' ')[0],
      etcd: text.split(' ')[1],
    })),
    opening: {
      leaving,
      staying: { controlPlanes: roll.controlPlanes, workers: roll.workers },
      ...(workflow === 'bootstrap' &&
        age !== 'new' && { etcdJoiners: listed(roll.joiners), uid: 'uid', membersChanged: true }),
      ...(workflow === 'restore' && { origin: 'the snapshot' }),
    },
    on: {
      applyHost: done,
      applyHostSteps: done,
      beginHop: () => void (hops++ > 0 && Object.assign(pending, structuredClone(roll.pending))),
      planHostUndo: ({ host }) => ({
        ...change({ disruptive: !!pending[host.name].etcd }),
        stopsKubelet: !!pending[host.name].kubelet,
      }),
      findRollback: async (input) => ({
        ...(await fakeActivities(input.spec, {}).findRollback!(input)),
        newcomers: listed(roll.chosen).filter((name) => name !== 'cp1'),
      }),
    },
  };
}

async function approvingAll(run: TestRun) {
  for (; (await run.handle.describe()).status.name === 'RUNNING'; await sleep(100)) {
    const gate = (await run.memo())?.gate;
    if (gate) await run.signal('approve', { gate: gate.id }).catch(() => undefined);
  }
  return run.end();
}

/** The activities that change a host or the cluster, from Temporal's own history. The hosts of a turn share a sequence. */
async function writesOf(run: TestRun) {
  const decoded = (payload) => defaultPayloadConverter.fromPayload<never>(payload);
  return ((await run.handle.fetchHistory()).events ?? []).flatMap((event) => {
    const { activityType, input } = event.activityTaskScheduledEventAttributes ?? {};
    if (!input || /^(plan|markCommitPoint|beginHop|noteRemoval|finishRun)/.test(activityType!.name!)) return [];
    const { sequence, host, step, steps = [step], joiner } = decoded(input.payloads![0]);
    const [, label] = /: (\S+)/.exec(decoded(event.userMetadata!.summary))!;
    return sequence ? [{ activity: activityType!.name!, sequence, label, host: host?.name, steps, joiner }] : [];
  });
}

/** The step under which a plan has a line of its own for each of these. */
const STATED = { runCommand: 'command', rebootHost: 'reboot', defragmentEtcd: 'defragment', saveSnapshot: 'snapshot' };
const RESOURCE_STEPS: string[] = [...HOST_STEPS, ...OBJECT_STEPS];

const rolls = fc.sample(fc.noBias(dice), { seed: SEED, numRuns: CASES });

test.concurrent.each(rolls.map((roll, index) => [index, roll.workflow, roll]))(
  "case %d, a %s: the plan's steps are those that the run performs",
  async (_, workflow, roll) => {
    const [planned, performed] = [scenarioOf(roll), scenarioOf(roll)];
    const plan = await planIn(planned, specOf(planned.spec), workflow, planned.input);
    const run = await start(performed);
    expect(await approvingAll(run)).toMatchObject({ state: 'succeeded' });
    const writes = await writesOf(run);

    const turns = [...new Set(writes.map(({ sequence }) => sequence))].map((sequence) => {
      const turn = writes.filter((write) => write.sequence === sequence);
      return [turn[0]!.label, ...turn.flatMap(({ host }) => host ?? [])].join(' ');
    });
    expect(plan.turns.map(({ step, hosts = [] }) => [step, ...hosts].join(' '))).toEqual(turns);

    const made = writes.flatMap(({ activity, host, steps, joiner }) => {
      if (activity.startsWith('applyHost'))
        return steps.filter((step) => roll.pending[host][step]).map((step) => `${step} ${host}`);
      if (activity === 'applyObjects') return planned.objects![steps[0]] ? [`${steps[0]} cluster`] : [];
      if (activity === 'addEtcdLearner') return [`etcd-members ${joiner.name}`];
      return STATED[activity] ? [`${STATED[activity]} ${host}`] : [];
    });
    const shown = plan.changes
      .filter(({ step, action }) =>
        RESOURCE_STEPS.includes(step) ? action === 'update' : ['etcd-members', ...Object.values(STATED)].includes(step),
      )
      .map(({ step, host = 'cluster' }) => `${step} ${host}`);
    expect(shown).toEqual([...new Set(made)]);

    const removed = plan.changes.filter(({ step, action }) => step === 'remove' && action === 'remove');
    const deleted = run.inputs('deleteNodes').flatMap((input) => input.names);
    expect(removed.map(({ subject }) => /^\w+/.exec(subject)![0]).sort()).toEqual(deleted.sort());
  },
);
