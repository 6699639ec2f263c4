import { NEW, withHosts } from '../hosts.js';
import { alternate, Samples, type Result } from '../measure.js';
import { Kubeadm } from '../peers/kubeadm.js';
import { clusterFile, Slipway } from '../slipway.js';
import { runFirstPod } from '../workload.js';

/** One host, to its first running pod. */
export async function single(rounds: number): Promise<Result> {
  const samples = new Samples();
  const kubeadm = (): Promise<void> =>
    withHosts({ hosts: 1, images: [NEW] }, async ({ lab }) => {
      const peer = await Kubeadm.prepare(lab, NEW);
      await samples.time('kubeadm', () => peer.build().then(() => runFirstPod(lab)));
    });
  const own = (slipway: Slipway, mode: string, name = mode): Promise<void> =>
    withHosts({ hosts: 1, images: mode === 'systemd' ? [] : [NEW] }, async (hosts) => {
      const file = await clusterFile(hosts, { controlPlane: { mode } });
      await slipway.time(samples, name, ['apply', file], () => runFirstPod(hosts.lab));
    });
  await Slipway.standing(1, (standing) =>
    alternate(rounds, [
      () => own(standing, 'systemd'),
      kubeadm,
      () => own(standing, 'static-pods'),
      () => Slipway.embedded((cold) => own(cold, 'systemd', 'systemd, cold embedded start')),
    ]),
  );
  const ratios = {
    systemd: samples.ratio('systemd', 'kubeadm'),
    'static-pods': samples.ratio('static-pods', 'kubeadm'),
  };
  const ratio = Math.max(...Object.values(ratios));
  return { target: 'at most 0.9 in both modes', ...samples.table, ratio, met: ratio <= 0.9, figures: { ratios } };
}
