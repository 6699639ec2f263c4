// The first release's engine was open to every user of the machine, and one with a paused run never idles out.
import { readFile } from 'node:fs/promises';
import type { Link } from './protocol.js';

/**
 * The process ID of the supervisor at the other end, if it is one of those and was not opened on purpose: that is,
 * a command started it, and not `slipway server`.
 */
export async function outdatedSupervisor(link: Link): Promise<number | undefined> {
  const reply = await link.request({ type: 'status' });
  if (reply?.type !== 'processes' || reply.processes.tlsAddress) return undefined;
  const { supervisorPid } = reply.processes;
  const commandLine = await readFile(`/proc/${supervisorPid}/cmdline`, 'utf8').catch(() => '');
  return commandLine.includes('/workers/embedded/supervisor-main.js\0') ? supervisorPid : undefined;
}
