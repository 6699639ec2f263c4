// From bare hosts, over a link of 100 Mbit/s with a round trip of 30 ms.
import { join } from 'node:path';
import type { Lab } from '../../lab/index.js';
import { benchDirectory, NEW, withLab } from '../hosts.js';
import { alternate, rounded, Samples, type Result } from '../measure.js';
import { copyPrograms } from '../peers/copy.js';
import { Kubeadm } from '../peers/kubeadm.js';
import { clusterFile, Slipway } from '../slipway.js';
import { slowLink, type Link } from '../slow-link.js';
import { awaitNodes } from '../workload.js';

const UPLINK = { bitsPerSecond: 100e6, roundTripMs: 30 };
const MIB = 2 ** 20;

/** Gives the MiB that crossed the link towards the hosts. */
function onBareHosts(hosts: number, work: (lab: Lab, link: Link) => Promise<unknown>): Promise<number> {
  return withLab({ name: 'bench', hosts, controlPlanes: 1 }, async (lab) => {
    const link = await slowLink(lab, UPLINK);
    await work(lab, link).finally(() => link.close());
    return rounded(Object.values(link.sent).reduce((sum, bytes) => sum + bytes) / MIB);
  });
}

const fileFor = (lab: Lab, { hosts }: Link): Promise<string> =>
  clusterFile({ lab, artifacts: lab.artifacts }, { hosts });

/** One control plane and nine worker nodes, to all Ready. */
export async function cold(rounds: number): Promise<Result> {
  const [samples, layer] = [new Samples(), join(await benchDirectory(), 'layer')];
  const figures = { slipwayMiB: 0, kubeadmMiB: 0, programsMiB: 0 };
  const own = async (slipway: Slipway): Promise<void> => {
    figures.slipwayMiB = await onBareHosts(10, async (lab, link) => {
      await slipway.time(samples, 'slipway', ['apply', await fileFor(lab, link)], () => awaitNodes(lab));
      figures.programsMiB = Number(await lab.sh('cp1', 'du -sm /opt/slipway | cut -f1'));
    });
  };
  const kubeadm = async (): Promise<void> => {
    figures.kubeadmMiB = await onBareHosts(10, (lab, link) =>
      samples.time('kubeadm', async () => {
        await copyPrograms(lab, link, layer, NEW);
        await (await Kubeadm.prepare(lab, NEW)).build();
        await awaitNodes(lab);
      }),
    );
  };
  await Slipway.standing(1, (slipway) => alternate(rounds, [() => own(slipway), kubeadm]));
  const ratio = samples.ratio('slipway', 'kubeadm');
  const met = ratio <= 0.35 && figures.slipwayMiB <= figures.programsMiB;
  return {
    target: "at most 0.35, and no more bytes than one control plane's programs",
    ...samples.table,
    ratio,
    met,
    figures,
  };
}

/** `apply --no-services` on 10 and on 50 hosts. */
export async function coldFleet(rounds: number): Promise<Result> {
  const samples = new Samples();
  const sentMiB = { 10: 0, 50: 0 };
  await Slipway.standing(1, (slipway) => {
    const side = (count: keyof typeof sentMiB) => async (): Promise<void> => {
      sentMiB[count] = await onBareHosts(count, async (lab, link) =>
        slipway.time(samples, `${count} hosts`, ['apply', await fileFor(lab, link), '--no-services']),
      );
    };
    return alternate(rounds, [side(10), side(50)]);
  });
  const ratio = rounded(sentMiB[50] / sentMiB[10]);
  return {
    target: 'bytes for 50 at most 1.2 of those for 10',
    ...samples.table,
    ratio,
    met: ratio <= 1.2,
    figures: { sentMiB },
  };
}
