// The phases that work on hosts in turns, and converge nothing.
import type { InputOfWorkflow } from '../../schemas/protocol/inputs.js';
import type { Target } from '../../schemas/protocol/scope.js';
import { namesOfHosts, runStepOnHosts, type Actions, type Outcome } from '../actions.js';
import { listNames } from '../outcome.js';
import type { Run } from '../run.js';
import { inDrainedBatches } from './drain.js';
import { gateBefore } from './gates.js';
import { followRecord, preflight } from './preflight.js';
import { proveAll, proveTurn, STORE } from './proof.js';

type Maintenance = Run<InputOfWorkflow<'maintain'>>;

const named = (hosts: Target[]): string => listNames(namesOfHosts(hosts));

function* spareQuorum({ spec }: Run, hosts: Target[]): Actions {
  const members = spec.etcd.external ? [] : hosts.filter(({ role }) => role === 'control-plane');
  yield* runStepOnHosts('quorum', 'checkQuorum', members, { leaving: false });
}

export function* findNodes(run: Maintenance): Actions {
  yield* followRecord(run);
  const { limit, canary } = run.input;
  yield* preflight(run, { limit, drains: { members: { limit, canary } } });
}

/** Drains each node, runs the operator's command there, reboots it, and puts it back in service. */
export function* maintainNodes(run: Maintenance): Actions {
  const { canary, command, reboot } = run.input;
  yield* inDrainedBatches(run, run.hosts, { canary, before: (batch) => spareQuorum(run, batch) }, function* (batch) {
    if (command) {
      yield* gateBefore(run, 'command', `run the command on ${named(batch)}`, {
        losses: ['whatever the command does'],
      });
      const shows = [{ sentence: 'run the command', irreversible: true }];
      yield* runStepOnHosts('command', 'runCommand', batch, { command }, { shows });
    }
    if (reboot) {
      yield* gateBefore(run, 'reboot', `reboot ${named(batch)}`, { restarts: [`everything on ${named(batch)}`] });
      yield* runStepOnHosts('reboot', 'rebootHost', batch, {}, { shows: [{ sentence: 'reboot the host' }] });
    }
  });
  yield* proveAll(run);
  run.tell({ results: [`Maintained ${named(run.hosts) || 'no host'}.`] });
}

export function* findEtcdMembers(run: Run): Actions<Outcome> {
  yield* followRecord(run);
  const { hosts, etcd } = run.spec;
  if (etcd.external) {
    run.tell({ results: ['etcd is external, so it is left alone.'] });
    return 'done';
  }
  yield* preflight(run, { limit: namesOfHosts(hosts.filter(({ role }) => role === 'control-plane')) });
  return undefined;
}

/** Gives back the space that etcd's members hold and do not use. Each stops answering meanwhile, so they take turns. */
export function* defragmentMembers(run: Run): Actions {
  const shows = [{ sentence: 'defragment etcd', irreversible: true }];
  for (const host of run.controlPlanes) {
    yield* gateBefore(run, 'defragment', `defragment etcd on ${host.name}`);
    yield* spareQuorum(run, [host]);
    const last = host === run.controlPlanes.at(-1);
    const sizes = yield* runStepOnHosts('defragment', 'defragmentEtcd', [host], { last }, { shows });
    run.tell({ results: [...sizes.values()] });
    yield* proveTurn(run, [host], STORE);
  }
}
