// What each workflow would do. Plans read straight from the hosts, and write nothing.
import pLimit from 'p-limit';
import { describeEtcdMinor, describeFileDrift, describeReset, describeUnchecked } from '../../policy/wording.js';
import { isControlPlane } from '../../render/view.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import { minorOf } from '../../schemas/cluster/versions.js';
import { isWithin, type InputOfWorkflow, type WorkflowName } from '../../schemas/protocol/inputs.js';
import { asRecorded, atVersions, versionsOf, type Versions } from '../../schemas/stored/record.js';
import { readRecord } from '../cluster/open.js';
import { findReset } from '../cluster/reset.js';
import { findRollback } from '../cluster/rollback.js';
import { planUpgrade } from '../cluster/upgrade.js';
import type { Context } from '../context.js';
import { planHostReset } from '../host/reset.js';
import { findUndo, isVisible } from '../host/roll-back.js';
import { shownOf } from '../kube/change.js';
import { findObjectUndo } from '../objects/roll-back.js';
import { planBackup } from './backup.js';
import { overwriting, planConvergence } from './converge.js';
import { deed, planned, planOf, unlessDown, type Plan, type PlannedChange } from './planned.js';

export type { Plan, PlannedChange } from './planned.js';

/** The workflows that a command starts. */
export type PlannedWorkflow = Exclude<WorkflowName, 'schedule'>;

async function recorded(context: Context, spec: ClusterSpec): Promise<ClusterSpec> {
  return asRecorded((await readRecord(context, { spec })).spec, spec);
}

function moves(from: Versions, to: Versions): PlannedChange[] {
  if (from.etcd === to.etcd) {
    return [
      deed(
        'upgrade',
        `move from ${from.kubernetes} to ${to.kubernetes}: API servers singly, a commit point, controllers, then drained nodes`,
        { irreversible: true },
      ),
    ];
  }
  return [
    deed('upgrade', `move etcd from ${from.etcd} to ${to.etcd}, one member at a time`, { irreversible: true }),
    ...(minorOf(from.etcd) === minorOf(to.etcd) ? [] : [deed('upgrade', describeEtcdMinor(to.etcd), { loss: true })]),
  ];
}

const PLANS: { [Name in PlannedWorkflow]: (context: Context, input: InputOfWorkflow<Name>) => Promise<Plan> } = {
  bootstrap: (context, { spec, by, limit, noServices }) =>
    planConvergence(context, spec, { purpose: 'apply', by, limit }, { noServices }),

  restore: (context, { spec, from }) => planConvergence(context, spec, { purpose: 'restore', from }),

  async rollback(context, { spec, by }) {
    const { hosts, run, after, founded, overwrites } = await findRollback(context, { spec, by });
    const request = { scope: { settings: spec, controlPlanes: hosts.filter(isControlPlane) }, run, after };
    const warnings: string[] = [];
    const onHosts = await pLimit(spec.run.concurrency).map(hosts, async (host) => {
      const undo = await unlessDown(warnings, host.name, findUndo(context, { ...request, host }));
      return planned(context, host.name, 'rollback', undo?.changes.filter(isVisible) ?? []);
    });
    const objects = founded
      ? await unlessDown(warnings, "the cluster's objects", findObjectUndo(context, request))
      : undefined;
    const changes = [
      ...overwriting(overwrites),
      ...onHosts.flat(),
      ...planned(context, undefined, 'rollback', shownOf(objects?.changes ?? [])),
    ];
    return {
      ...planOf(changes, [...warnings, ...(objects?.left ?? []).map((what) => `Left: ${what}`)]),
      caveat: 'A rollback cannot itself be rolled back.',
    };
  },

  async upgrade(context, input) {
    const { spec, by } = input;
    const { stops, from, problems, ...route } = await planUpgrade(context, input);
    if (stops.length === 0) return { ...planOf([]), problems };
    const limit = input.limit && [...input.limit, ...spec.hosts.filter(isControlPlane).map(({ name }) => name)];
    const intent = { purpose: 'upgrade', by, limit, problems, versions: versionsOf(spec) } as const;
    const plan = await planConvergence(context, atVersions(spec, route.recorded), intent, { settings: spec });
    const snapshot =
      route.resumed || spec.etcd.external ? [] : [deed('snapshot', "save etcd's data on each control-plane host")];
    return {
      ...plan,
      changes: [...plan.changes, ...snapshot, ...stops.flatMap((to, index) => moves(stops[index - 1] ?? from, to))],
    };
  },

  async certs(context, { spec, by, all }) {
    const overrides = { noDeletions: true, renewBefore: all ? new Date().toISOString() : undefined };
    const plan = await planConvergence(context, await recorded(context, spec), { purpose: 'repair', by }, overrides);
    return plan.changes.some(({ step }) => step === 'certificates') ? plan : { ...plan, changes: [] };
  },

  async drift(context, { spec, by, repair }) {
    const { differences = [], unchecked = [], ...record } = await readRecord(context, { spec });
    const intent = { purpose: 'repair', by: repair ? by : undefined } as const;
    const plan = await planConvergence(context, asRecorded(record.spec, spec), intent, { noDeletions: repair });
    const inFile = differences.length > 0 ? [describeFileDrift(differences).join('\n')] : [];
    return {
      ...plan,
      fileDiffers: differences,
      warnings: [...inFile, ...describeUnchecked(unchecked), ...plan.warnings],
    };
  },

  async maintain(context, { spec, limit, command, reboot }) {
    const work = (host: string): PlannedChange[] => [
      deed('maintain', 'drain the node', { host, irreversible: true }),
      ...(command ? [deed('maintain', 'run the command', { host, irreversible: true })] : []),
      ...(reboot ? [deed('maintain', 'reboot the host', { host })] : []),
      deed('maintain', 'uncordon it when Ready', { host }),
    ];
    const hosts = (await recorded(context, spec)).hosts.filter((host) => isWithin(limit, host));
    return planOf(hosts.flatMap(({ name }) => work(name)));
  },

  async defragment(context, { spec }) {
    const { hosts, etcd } = await recorded(context, spec);
    const members = etcd.external ? [] : hosts.filter(isControlPlane);
    return planOf(members.map(({ name }) => deed('defragment', 'defragment etcd', { host: name, irreversible: true })));
  },

  backup: planBackup,

  async reset(context, { spec }) {
    const { hosts, unreachable } = await findReset(context, { spec });
    const onHosts = await pLimit(spec.run.concurrency).map(hosts, async (host) =>
      planned(context, host.name, 'reset', await planHostReset(context, spec, host)),
    );
    const whole = hosts.length > 0 ? [deed('reset', describeReset(hosts.map(({ name }) => name)), { loss: true })] : [];
    return planOf(
      [...onHosts.flat(), ...whole],
      unreachable.map(({ message }) => message),
    );
  },
};

export function planWorkflow<Name extends PlannedWorkflow>(
  context: Context,
  workflow: Name,
  input: InputOfWorkflow<Name>,
): Promise<Plan> {
  return PLANS[workflow](context, input);
}
