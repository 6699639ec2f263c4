import { withHosts } from '../hosts.js';
import { alternate, Samples, type Result } from '../measure.js';
import { clusterFile, Slipway } from '../slipway.js';
import { ssh } from '../ssh.js';

const RESTART = `systemctl restart kube-apiserver
until curl -ksf --config /etc/kubernetes/health/kube-apiserver.curl; do sleep 0.1; done`;

/** One API server flag on three control planes, beside its floor: the three restarts in turn, by hand. */
export async function change(rounds: number): Promise<Result> {
  const samples = new Samples();
  let hours = 1;
  await Slipway.standing(1, (slipway) =>
    withHosts({ hosts: 3, controlPlanes: 3, images: [] }, async (hosts) => {
      await slipway.run('apply', await clusterFile(hosts));
      const own = async (): Promise<unknown> => {
        const file = await clusterFile(hosts, {
          controlPlane: { apiServer: { extraArgs: { 'event-ttl': `${++hours}h` } } },
        });
        return slipway.time(samples, 'slipway', ['apply', file]);
      };
      const byHand = (): Promise<void> =>
        samples.time('by hand', async () => {
          for (const { name } of hosts.lab.hosts) await ssh(hosts.lab, name, RESTART);
        });
      await alternate(rounds, [own, byHand]);
    }),
  );
  const ratio = samples.ratio('slipway', 'by hand');
  return { target: 'at most 1.3', ...samples.table, ratio, met: ratio <= 1.3 };
}
