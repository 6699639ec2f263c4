import { binaryPath } from '../../render/paths.js';
import { NEW, withHosts, type Hosts } from '../hosts.js';
import { alternate, rounded, Samples, type Result } from '../measure.js';
import { clusterFile, Slipway } from '../slipway.js';

/** Every host loses a binary, and gets it again through one of them, whose sshd has the default limits. */
async function uploadThroughBastion(slipway: Slipway, hosts: Hosts, samples: Samples): Promise<void> {
  const { lab } = hosts;
  for (const { name } of lab.hosts) await lab.sh(name, `rm ${binaryPath('kubernetes', NEW, 'kube-proxy')}`);
  const file = await clusterFile(hosts, { ssh: { bastion: { address: lab.host('w1').address, user: 'ops' } } });
  await samples.time('100 uploads through a bastion', () => slipway.run('apply', file, '--no-services'));
}

/** `apply --no-services` on 10 and on 100 hosts. */
export async function fleet(rounds: number): Promise<Result> {
  const samples = new Samples();
  let left = rounds;
  const workerMiB = await Slipway.standing(1, async (slipway) => {
    const side = (count: number) => (): Promise<void> =>
      withHosts({ hosts: count }, async (hosts) => {
        const file = await clusterFile(hosts);
        await slipway.time(samples, `${count} hosts`, ['apply', file, '--no-services']);
        if (count === 100 && --left === 0) await uploadThroughBastion(slipway, hosts, samples);
      });
    await alternate(rounds, [side(10), side(100)]);
    return slipway.workerPeakMiB();
  });
  const ratio = rounded(samples.ratio('100 hosts', '10 hosts') / 10);
  return {
    target: 'time per host at most 1.2, and a worker under 600 MiB',
    ...samples.table,
    ratio,
    met: ratio <= 1.2 && workerMiB < 600,
    figures: { workerMiB },
  };
}
