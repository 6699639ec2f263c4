// Acting from inside the network of the proof's pods.
import { hostPort, isIPv6 } from '../../render/addresses.js';
import { script } from '../remote/script.js';
import type { RunningPod } from './nodes.js';
import type { Trial } from './trial.js';

const PROVE_TRAFFIC = script('prove-traffic');

/** The pod was there a moment ago, so its host has rebooted or its kubelet has ended it. */
export class PodGone extends Error {
  constructor(readonly host: string) {
    super(`the new pod on ${host} has ended`);
  }
}

/** As socat names the far end. */
export const socketAt = (address: string, port: number): string =>
  `TCP${isIPv6(address) ? 6 : 4}:${hostPort(address, port)}`;

export const listening = (address: string, port: number): string[] => [
  ...['-', 'listen'],
  isIPv6(address) ? `TCP6-LISTEN:${port},ipv6only=1` : `TCP4-LISTEN:${port}`,
];

/** Each line is an ID, and then words for prove-traffic.sh. Gives the IDs of those that worked. */
export async function actIn(trial: Trial, pod: RunningPod, seconds: number, lines: string[][]): Promise<string[]> {
  if (lines.length === 0) return [];
  const stdin = lines.map((words) => `${words.join('\t')}\n`).join('');
  const output = await trial.read(pod.host, PROVE_TRAFFIC, { args: [pod.name, String(seconds)], stdin });
  if (output.records('gone').length > 0) throw new PodGone(pod.host.name);
  return output.values('passed');
}
