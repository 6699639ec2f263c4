import { userInfo } from 'node:os';
import { directly } from '../activities/direct.js';
import { issueKubeconfig } from '../activities/inspect/kubeconfig.js';
import { LOOPBACK, openTunnel } from '../activities/inspect/tunnel.js';
import { httpsUrl } from '../render/addresses.js';
import { ADMIN_GROUP } from '../render/objects.js';
import type { ClusterSpec } from '../schemas/cluster/index.js';
import { InputError } from '../schemas/failure.js';

export interface LoginOptions {
  user?: string;
  group?: string[];
  /** In seconds. */
  lifetime: number;
  tunnel?: true;
  port?: number;
}

type Login = Awaited<ReturnType<typeof issueKubeconfig>> & { user: string; groups: string[] };

/** Issues a kubeconfig. Its tunnel, if it has one, is open at `server` until `use` has returned. */
export async function withKubeconfig(
  spec: ClusterSpec,
  { user = userInfo().username, group: groups = [ADMIN_GROUP], lifetime: lifetimeSeconds, ...options }: LoginOptions,
  warn: (why: string) => void,
  use: (login: Login, server: string | undefined) => Promise<void>,
): Promise<void> {
  if (groups.includes('system:masters'))
    throw new InputError(
      `Nothing can take away what system:masters grants. Use ${ADMIN_GROUP}, which has the same rights.`,
    );
  if ([user, ...groups].includes('')) throw new InputError('--user and --group cannot be empty.');
  if (options.port && !options.tunnel) throw new InputError('--port goes with --tunnel.');
  await directly(async (context) => {
    const tunnel = options.tunnel && (await openTunnel(context, spec, options.port ?? 0, warn));
    const server = tunnel && httpsUrl(LOOPBACK, tunnel.port);
    await issueKubeconfig(context, spec, { user, groups, lifetimeSeconds }, server)
      .then((issued) => use({ user, groups, ...issued }, server))
      .finally(() => tunnel?.close());
  });
}
