import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { run } from '../../lab/run.js';
import { NEW } from '../hosts.js';
import { alternate, Samples, type Result } from '../measure.js';
import { MAIN } from '../slipway.js';

/** Has the command write its own peak memory, in KiB, as it ends. */
const PEAK = `data:text/javascript,import { writeFileSync } from 'node:fs';
process.on('exit', () => writeFileSync(process.env.PEAK, String(process.resourceUsage().maxRSS)));`;

function fileOf(count: number): string {
  const hosts = Array.from({ length: count }, (_, index) => ({
    name: `host-${index}`,
    address: `198.18.${Math.floor(index / 250)}.${1 + (index % 250)}`,
    role: index < 3 ? 'control-plane' : 'worker',
  }));
  const network = { podCidr: '10.0.0.0/10' };
  return stringify({
    apiVersion: 'slipway/v1',
    kind: 'Cluster',
    name: 'big',
    kubernetes: { version: NEW },
    network,
    hosts,
  });
}

/** `slipway render` of 500 and of 5,000 hosts. */
export async function render(rounds: number): Promise<Result> {
  const samples = new Samples();
  let peakMiB = 0;
  const side = (count: number) => async (): Promise<void> => {
    const directory = await mkdtemp(join(tmpdir(), 'slipway-bench-'));
    const [file, peak] = [join(directory, 'cluster.yaml'), join(directory, 'peak')];
    try {
      await writeFile(file, fileOf(count));
      const command = [process.execPath, '--import', PEAK, MAIN, 'render', file, '--out', join(directory, 'out')];
      await samples.time(`${count} hosts`, () => run('env', [`PEAK=${peak}`, ...command]));
      peakMiB = Math.max(peakMiB, Math.round(Number(await readFile(peak, 'utf8')) / 1024));
    } finally {
      await rm(directory, { recursive: true });
    }
  };
  await alternate(rounds, [side(500), side(5000)]);
  const ratio = samples.ratio('5000 hosts', '500 hosts');
  return {
    target: 'at most 12, and under 400 MiB',
    ...samples.table,
    ratio,
    met: ratio <= 12 && peakMiB < 400,
    figures: { peakMiB },
  };
}
