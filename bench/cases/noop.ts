import type { Lab } from '../../lab/index.js';
import { SlipwayError } from '../../schemas/failure.js';
import { withHosts, type Hosts } from '../hosts.js';
import { alternate, Samples, type Result } from '../measure.js';
import { preparePlaybook } from '../peers/ansible.js';
import { clusterFile, Slipway } from '../slipway.js';
import { slowLink } from '../slow-link.js';
import { FIVE } from './five-hosts.js';

/** Counts every command that each host's sshd starts during the work, and gives the highest count. */
async function mostExecs(lab: Lab, work: () => Promise<void>): Promise<number> {
  const onEach = (script: string): Promise<string[]> => Promise.all(lab.hosts.map(({ name }) => lab.sh(name, script)));
  await onEach("install -m 666 /dev/null /run/execs; echo 'echo >>/run/execs' >/etc/ssh/sshrc");
  await work();
  return Math.max(...(await onEach('rm /etc/ssh/sshrc; wc -l </run/execs')).map(Number));
}

async function applyNothing(slipway: Slipway, file: string, samples: Samples, name: string): Promise<void> {
  if ((await slipway.time(samples, name, ['apply', file])).number !== undefined)
    throw new SlipwayError('The run found work to do.');
}

async function overSlowLinks(slipway: Slipway, hosts: Hosts, rounds: number, samples: Samples): Promise<void> {
  const link = await slowLink(hosts.lab, { roundTripMs: 50 });
  const file = await clusterFile(hosts, { hosts: link.hosts });
  try {
    // This one writes the new addresses into the record.
    await slipway.run('apply', file);
    await alternate(rounds, [() => applyNothing(slipway, file, samples, 'slipway, 50 ms round trip')]);
  } finally {
    link.close();
  }
}

/** Five hosts, with nothing to change. */
export async function noop(rounds: number): Promise<Result> {
  const samples = new Samples();
  const execs = { standing: 0, cold: 0 };
  await Slipway.standing(1, (slipway) =>
    withHosts({ ...FIVE, images: [] }, async (hosts) => {
      const file = await clusterFile(hosts);
      await slipway.run('apply', file);
      const playbook = await preparePlaybook(hosts.lab);
      const counted = async (engine: keyof typeof execs, work: () => Promise<void>): Promise<void> => {
        execs[engine] = Math.max(execs[engine], await mostExecs(hosts.lab, work));
      };
      await alternate(rounds, [
        () => counted('standing', () => applyNothing(slipway, file, samples, 'slipway')),
        () => samples.time('ansible', playbook),
        () =>
          counted('cold', () =>
            Slipway.embedded((cold) => applyNothing(cold, file, samples, 'slipway, cold embedded start')),
          ),
      ]);
      await overSlowLinks(slipway, hosts, rounds, samples);
    }),
  );
  const ratio = samples.ratio('slipway', 'ansible');
  const coldRatio = samples.ratio('slipway, cold embedded start', 'slipway');
  return {
    target: 'at most 0.03, a cold start at most 1.5 of a warm one, and at most 3 execs on a host',
    ...samples.table,
    ratio,
    met: ratio <= 0.03 && coldRatio <= 1.5 && Math.max(execs.standing, execs.cold) <= 3,
    figures: { execs, coldRatio },
  };
}
