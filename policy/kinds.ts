// The kinds of run. A new one is a row here, and a list of phases in `workflows.ts`.
import type { RunName } from '../schemas/protocol/inputs.js';
import type { Purpose } from '../schemas/protocol/scope.js';

export interface Kind {
  workflows: RunName[];
  /** What it brings the hosts to: its file, which the record then wants, or what the record says was applied. */
  goal?: 'file' | 'applied';
  /** It may make a cluster, and add hosts to one. */
  addsHosts?: true;
  /** Preflight looks at the cluster's objects as well, so that a run with nothing to do claims nothing. */
  surveysObjects?: true;
  /** Each control-plane host must be a voting member of etcd already. */
  needsEtcd?: true;
  /** It may run while an upgrade or a restore is unfinished. */
  runsAnyTime?: true;
  /** It may run in the middle of an adoption, as may those that run at any time. */
  runsWhileHeld?: true;
  /** It replaces the record with a saved one, so the members and their majority are no reason to refuse it. */
  fromSavedData?: true;
  /** The cluster may come out of it with another CA, so the file's need not be the present one. */
  replacesKeys?: true;
  /** One that does not get through is rolled back. The others are finished by running them again. */
  rollsBack?: true;
  /** What to tell someone whose run stopped halfway, unless it has left something unfinished. */
  advice?: string;
}

const CONVERGING = {
  rollsBack: true,
  advice: 'Run the same command again to go on, or undo them with: slipway rollback FILE',
} as const;

export const KINDS: Record<Purpose, Kind> = {
  apply: { workflows: ['bootstrap'], goal: 'file', addsHosts: true, surveysObjects: true, ...CONVERGING },
  upgrade: { workflows: ['upgrade'], goal: 'file', needsEtcd: true, ...CONVERGING },
  rotate: {
    workflows: ['rotate'],
    goal: 'file',
    needsEtcd: true,
    replacesKeys: true,
    rollsBack: true,
    advice: 'Run the same command again to go on, or go back with: slipway rotate FILE --abort',
  },
  adopt: { workflows: ['adopt'], goal: 'file', needsEtcd: true, runsWhileHeld: true, rollsBack: true },
  finishAdoption: {
    workflows: ['finishAdoption'],
    goal: 'file',
    needsEtcd: true,
    runsWhileHeld: true,
    rollsBack: true,
  },
  abortAdoption: { workflows: ['abortAdoption'] },
  repair: { workflows: ['drift', 'certs'], goal: 'applied', needsEtcd: true, surveysObjects: true, ...CONVERGING },
  service: {
    workflows: ['maintain', 'defragment'],
    runsAnyTime: true,
    rollsBack: true,
    advice: 'Run the same command again to go on.',
  },
  restore: {
    workflows: ['restore'],
    goal: 'file',
    runsAnyTime: true,
    fromSavedData: true,
    replacesKeys: true,
    // A second restore would lose all that has happened since the first.
    advice: 'Do the rest with: slipway apply FILE',
  },
  rollback: { workflows: ['rollback'], advice: 'Undo the rest with: slipway rollback FILE' },
  reset: { workflows: ['reset'] },
  backup: { workflows: ['backup'] },
};

/** A record may name a workflow that only a newer Slipway has. It is taken for one that changed no setting. */
export function purposeOf(workflow: string): Purpose {
  return (
    (Object.keys(KINDS) as Purpose[]).find((purpose) => KINDS[purpose].workflows.includes(workflow as RunName)) ??
    'backup'
  );
}

export const kindOf = (workflow: string): Kind => KINDS[purposeOf(workflow)];

/** Its rollback is its work, and no sign of a failure. */
export const isUndoing = (workflow: string): boolean => workflow === 'rollback' || workflow === 'abortAdoption';

/** After a defragmentation, which drains nothing, `rollback` would undo the run before it. */
export function adviceAfter(workflow: string): string {
  const { advice = '' } = kindOf(workflow);
  return workflow === 'maintain'
    ? `${advice} Or put the drained nodes back in service with: slipway rollback FILE`
    : advice;
}

const COMMANDS = new Map([
  ['bootstrap', 'apply'],
  ['finishAdoption', 'adopt --finish'],
  ['abortAdoption', 'adopt --abort'],
]);

/** The command that starts a workflow, with any option that chooses it. */
export const commandOf = (workflow: string): string => COMMANDS.get(workflow) ?? workflow;
