// `ha` and `upgrade`. An upgrade needs a new cluster, so a run of both cases builds each cluster once.
import { NEW, OLD, withHosts } from '../hosts.js';
import { alternate, Samples, type Result } from '../measure.js';
import { Kubeadm } from '../peers/kubeadm.js';
import { clusterFile, Slipway } from '../slipway.js';
import { awaitNodes, deployPods } from '../workload.js';

export const FIVE = { hosts: 5, controlPlanes: 3 };

let builds: Samples | undefined;

async function measure(rounds: number, upgrades?: Samples): Promise<Samples> {
  const samples = new Samples();
  const kubeadm = (): Promise<void> =>
    withHosts({ ...FIVE, images: upgrades ? [OLD, NEW] : [OLD] }, async ({ lab }) => {
      const peer = await Kubeadm.prepare(lab, OLD);
      await samples.time('kubeadm', () => peer.build().then(() => awaitNodes(lab)));
      if (!upgrades) return;
      await deployPods(lab);
      await upgrades.time('kubeadm', () => peer.upgrade(NEW));
    });
  const own = (slipway: Slipway): Promise<void> =>
    withHosts({ ...FIVE, images: [] }, async (hosts) => {
      const file = await clusterFile(hosts, { kubernetes: { version: OLD } });
      await slipway.time(samples, 'slipway', ['apply', file], () => awaitNodes(hosts.lab));
      if (!upgrades) return;
      await deployPods(hosts.lab);
      await clusterFile(hosts, { kubernetes: { version: NEW } });
      await slipway.time(upgrades, 'slipway', ['upgrade', file]);
    });
  await Slipway.standing(1, (slipway) => alternate(rounds, [() => own(slipway), kubeadm]));
  return samples;
}

function judged(samples: Samples, most: number): Result {
  const ratio = samples.ratio('slipway', 'kubeadm');
  return { target: `at most ${most}`, ...samples.table, ratio, met: ratio <= most };
}

/** One minor, with every node drained. */
export async function upgrade(rounds: number): Promise<Result> {
  const samples = new Samples();
  builds = await measure(rounds, samples);
  return judged(samples, 0.25);
}

/** Three control planes and two workers, to all Ready. */
export async function ha(rounds: number): Promise<Result> {
  return judged(builds ?? (await measure(rounds)), 0.6);
}
