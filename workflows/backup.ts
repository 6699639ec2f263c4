import { describeRestore } from '../policy/wording.js';
import { INPUTS } from '../schemas/protocol/inputs.js';
import type { RunSummary } from '../schemas/protocol/run.js';
import { furnish, prepareHosts, startControlPlane, startNodes } from './bootstrap.js';
import { durableRun } from './durable.js';
import { Run } from './run.js';
import { act, actOnHosts, gate, requireApproval, stated } from './step.js';

/** Writes etcd's data, the cluster's keys and its record to one archive. It changes no host, so it claims nothing. */
export function backup(input: unknown): Promise<RunSummary> {
  return durableRun(INPUTS.backup, input, async (session) => {
    const { summary } = session;
    const { now: createdAt } = await session.followRecord();
    await gate(session, 'snapshot', stated(["write etcd's data, the keys and the record to an archive"]));
    const { removed, ...archive } = await act(session, 'snapshot', 'takeBackup', () => ({
      spec: session.spec,
      createdAt,
    }));
    summary.archive = archive;
    summary.results.push(`Wrote ${archive.path}.`, ...removed.slice(0, 20).map((path) => `Removed ${path}.`));
  });
}

/** Makes the spec's hosts, bare or not, the cluster that saved data describes. There is no way back but another restore. */
export function restore(input: unknown): Promise<RunSummary> {
  return durableRun(INPUTS.restore, input, async (session, { from }) => {
    const run = await Run.inspect(session, { purpose: 'restore', from });
    const { origin = '', holderOfData, leaving } = run.opening;
    const names = leaving.map(({ name }) => name);
    await requireApproval(session, 'restore', 'deletion', stated(describeRestore(origin, names)));
    await run.claim();
    await prepareHosts(run);

    const founder = run.controlPlanes.filter(({ name }, index) => (holderOfData ? name === holderOfData : index === 0));
    const others = run.controlPlanes.filter((host) => !founder.includes(host));
    session.summary.changed = true;
    await actOnHosts(session, 'snapshot', 'unpackSnapshot', founder, () => ({ ...session.write(), from }));
    // Every API server stops before etcd comes back, or its cache would outlive the data.
    for (const hosts of [others, founder])
      await actOnHosts(session, 'restore', 'swapEtcdData', hosts, () => session.write());
    await run.survey();

    await startControlPlane(
      run,
      others.map(({ name }) => name),
    );
    if (names.length > 0) await act(session, 'remove', 'deleteNodes', () => ({ ...session.write(), names }));
    await startNodes(run);
    // The saved data says Ready of nodes that may not be.
    await actOnHosts(session, 'ready', 'awaitNode', run.hosts, () => ({ scope: session.scope }));
    await run.commitPoint({ finished: true });
    await furnish(run);
    session.summary.results.push(`Restored from ${origin}.`);
  });
}
