import { once } from 'node:events';
import { userInfo } from 'node:os';
import { issueKubeconfig } from '../activities/inspect/kubeconfig.js';
import { LOOPBACK, openTunnel } from '../activities/inspect/tunnel.js';
import { directly } from '../activities/direct.js';
import { httpsUrl } from '../render/addresses.js';
import { ADMIN_GROUP } from '../render/objects.js';
import { InputError } from '../schemas/failure.js';
import type { Action } from './commands.js';
import { Printer } from './output.js';

export const kubeconfig: Action = async ({ spec }, flags) => {
  const { user = userInfo().username, group: groups = [ADMIN_GROUP], lifetime: lifetimeSeconds } = flags;
  if (groups.includes('system:masters')) {
    throw new InputError(
      `Nothing can take away what system:masters grants. Use ${ADMIN_GROUP}, which has the same rights.`,
    );
  }
  if ([user, ...groups].includes('')) throw new InputError('--user and --group cannot be empty.');
  if (flags.port && !flags.tunnel) throw new InputError('--port goes with --tunnel.');
  const out = new Printer(flags);
  await directly(async (context) => {
    const tunnel = flags.tunnel && (await openTunnel(context, spec, flags.port ?? 0, (why) => out.warn([why])));
    const server = tunnel && httpsUrl(LOOPBACK, tunnel.port);
    try {
      const issued = await issueKubeconfig(context, spec, { user, groups, lifetimeSeconds }, server);
      const stopped = tunnel && Promise.race(['SIGINT', 'SIGTERM'].map((signal) => once(process, signal)));
      if (!flags.json) process.stdout.write(issued.kubeconfig);
      out.result({ user, groups, ...issued });
      console.error(`For ${user} (${groups.join(', ')}), valid until ${issued.expiresAt}.`);
      if (tunnel) console.error(`The tunnel is open at ${server} until Ctrl-C.`);
      await stopped;
    } finally {
      tunnel?.close();
    }
  });
  return undefined;
};
