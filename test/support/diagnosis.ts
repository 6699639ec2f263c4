import { execFileSync } from 'node:child_process';
import type { Diagnosis } from '../../activities/inspect/diagnose.js';
import type { Finding } from '../../activities/inspect/finding.js';
import { eventually, type TestCluster } from './cluster.js';

/** A finding on one line. One that only follows from another begins with `so`. */
export function told({ follows, host, subject, problem, cause = '?', lines }: Finding): string {
  return [`${follows ? 'so ' : ''}${host ? `${host}: ` : ''}${subject} ${problem}: ${cause}`, ...lines].join(' | ');
}

export async function findings(cluster: TestCluster, ...args: string[]): Promise<string[]> {
  return (await cluster.json<Diagnosis>('diagnose', ...args)).findings.map(told);
}

/** Waits for a diagnosis that has all of these or, given none, for one that has nothing. */
export function finds(cluster: TestCluster, ...wanted: RegExp[]): Promise<string[]> {
  return eventually(
    'the diagnosis',
    async () => {
      const found = await findings(cluster);
      const lacking = wanted.filter((pattern) => !found.some((line) => pattern.test(line)));
      if (process.env.SLIPWAY_TEST_VERBOSE) process.stderr.write(`${found.join('\n')}\n`);
      if (wanted.length > 0 ? lacking.length === 0 : found.length === 0) return found;
      throw new Error(`It lacks ${lacking.join(', ')}, and has:\n${found.join('\n')}`);
    },
    120,
  );
}

/** A script that restarts a unit with one more flag. */
export const withFlag = (unit: string, flag: string): string =>
  `sed -i 's|^DAEMON_ARGS="|&${flag} |' /etc/default/${unit}; systemctl restart ${unit}`;

/** All the text in an archive, by the system's own tar. */
export const textOfArchive = (path: string): string =>
  execFileSync('tar', ['-xzOf', path], { encoding: 'utf8', maxBuffer: 2 ** 28 });
