import { INPUTS } from '../schemas/protocol/inputs.js';
import { listNames } from '../policy/outcome.js';
import type { RunSummary } from '../schemas/protocol/run.js';
import type { Target } from '../schemas/protocol/scope.js';
import { durableRun } from './durable.js';
import { inDrainedBatches } from './nodes.js';
import { Run } from './run.js';
import { actOnHosts, gate, stated } from './step.js';

const named = (hosts: Target[]): string => listNames(hosts.map(({ name }) => name));

async function spareQuorum({ session }: Run, hosts: Target[]): Promise<void> {
  const members = session.spec.etcd.external ? [] : hosts.filter(({ role }) => role === 'control-plane');
  await actOnHosts(session, 'quorum', 'checkQuorum', members, () => ({ scope: session.scope, leaving: false }));
}

/** Drains each node, runs the operator's command there, reboots it, and puts it back in service. */
export function maintain(input: unknown): Promise<RunSummary> {
  return durableRun(INPUTS.maintain, input, async (session, { limit, canary, command, reboot }) => {
    await session.followRecord();
    const run = await Run.begin(session, { purpose: 'service', limit });
    await inDrainedBatches(run, run.hosts, { canary, before: (batch) => spareQuorum(run, batch) }, async (batch) => {
      if (command) {
        await gate(session, 'command', stated([`run the command on ${named(batch)}`]));
        await actOnHosts(session, 'command', 'runCommand', batch, () => ({ ...session.write(), command }));
      }
      if (reboot) {
        await gate(session, 'reboot', stated([`reboot ${named(batch)}`]));
        await actOnHosts(session, 'reboot', 'rebootHost', batch, () => session.write());
      }
    });
    session.summary.results.push(`Maintained ${named(run.hosts)}.`);
  });
}

/** Gives back the space that etcd's members hold and do not use. Each stops answering meanwhile, so they take turns. */
export function defragment(input: unknown): Promise<RunSummary> {
  return durableRun(INPUTS.defragment, input, async (session) => {
    await session.followRecord();
    const { hosts, etcd } = session.spec;
    if (etcd.external) return void session.summary.results.push('etcd is external, so it is left alone.');
    const limit = hosts.filter(({ role }) => role === 'control-plane').map(({ name }) => name);
    const run = await Run.begin(session, { purpose: 'service', limit });
    for (const host of run.controlPlanes) {
      await gate(session, 'defragment', stated([`defragment etcd on ${host.name}`]));
      await spareQuorum(run, [host]);
      const last = host === run.controlPlanes.at(-1);
      const sizes = await actOnHosts(session, 'defragment', 'defragmentEtcd', [host], () => ({
        ...session.write(),
        last,
      }));
      session.summary.results.push(...sizes.values());
    }
  });
}
