// What the proof costs: `single` and `upgrade`, each beside itself with the proof waived.
import { NEW, OLD, withHosts } from '../hosts.js';
import { alternate, rounded, Samples, type Result } from '../measure.js';
import { clusterFile, Slipway } from '../slipway.js';
import { deployPods, runFirstPod } from '../workload.js';
import { FIVE } from './five-hosts.js';

const SIDES = { proved: {}, waived: { run: { waive: ['proof'] } } };

async function compare(
  rounds: number,
  side: (slipway: Slipway, samples: Samples, name: string, setting: Record<string, unknown>) => Promise<void>,
): Promise<Samples> {
  const samples = new Samples();
  await Slipway.standing(1, (slipway) =>
    alternate(
      rounds,
      Object.entries(SIDES).map((each) => () => side(slipway, samples, ...each)),
    ),
  );
  return samples;
}

export async function singleProof(rounds: number): Promise<Result> {
  const samples = await compare(rounds, (slipway, taken, name, setting) =>
    withHosts({ hosts: 1, images: [] }, async (hosts) => {
      await slipway.time(taken, name, ['apply', await clusterFile(hosts, setting)], () => runFirstPod(hosts.lab));
    }),
  );
  const addedSeconds = rounded(samples.median('proved') - samples.median('waived'));
  return { target: 'at most 3 s more', ...samples.table, met: addedSeconds <= 3, figures: { addedSeconds } };
}

export async function upgradeProof(rounds: number): Promise<Result> {
  const samples = await compare(rounds, (slipway, taken, name, setting) =>
    withHosts({ ...FIVE, images: [] }, async (hosts) => {
      await slipway.run('apply', await clusterFile(hosts, { kubernetes: { version: OLD } }));
      await deployPods(hosts.lab);
      await slipway.time(taken, name, ['upgrade', await clusterFile(hosts, { kubernetes: { version: NEW } }, setting)]);
    }),
  );
  const ratio = samples.ratio('proved', 'waived');
  return { target: 'at most 1.15', ...samples.table, ratio, met: ratio <= 1.15 };
}
