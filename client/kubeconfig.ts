import { userInfo } from 'node:os';
import { directly } from '../activities/direct.js';
import {
  issueKubeconfig,
  listKubeconfigs,
  revokeKubeconfigs,
  type ListedLogin,
  type LoginRequest,
} from '../activities/inspect/kubeconfig.js';
import { LOOPBACK, openTunnel } from '../activities/inspect/tunnel.js';
import { httpsUrl } from '../render/addresses.js';
import type { ClusterSpec } from '../schemas/cluster/index.js';
import { InputError } from '../schemas/failure.js';
import { whoAmI } from './connect.js';

export type { ListedLogin };

export interface LoginOptions {
  user?: string;
  role?: string;
  namespace?: string;
  group?: string[];
  /** In seconds. */
  lifetime: number;
  tunnel?: true;
  port?: number;
  by?: string | undefined;
}

type Issued = Awaited<ReturnType<typeof issueKubeconfig>>;

/** Only the operator's own kubeconfig is an administrator's without that being asked for. */
function requestOf({ user, role, namespace, group: groups = [], lifetime, by = whoAmI() }: LoginOptions): LoginRequest {
  if (groups.includes('system:masters'))
    throw new InputError(
      'Nothing can narrow what system:masters grants. Use --role cluster-admin, which has the same rights.',
    );
  if ([user, role, namespace, ...groups].includes(''))
    throw new InputError('--user, --role, --namespace and --group cannot be empty.');
  if (user?.startsWith('system:'))
    throw new InputError(
      "A name that begins with system: has the rights of one of Kubernetes' own parts. Choose another.",
    );
  if (namespace && !role) throw new InputError('--namespace goes with --role.');
  const hasRights = role !== undefined || groups.length > 0;
  if (user && !hasRights)
    throw new InputError(
      `Say what ${user} may do: --role view, --role edit --namespace NAME, --role cluster-admin, or --group NAME.`,
    );
  return {
    user: user ?? userInfo().username,
    role: hasRights ? role : 'cluster-admin',
    namespace,
    groups,
    by,
    lifetimeSeconds: lifetime,
  };
}

/** Issues a kubeconfig. Its tunnel, if it has one, is open at `server` until `use` has returned. */
export async function withKubeconfig(
  spec: ClusterSpec,
  options: LoginOptions,
  warn: (why: string) => void,
  use: (login: Issued, server: string | undefined) => Promise<void>,
): Promise<void> {
  const request = requestOf(options);
  if (options.port && !options.tunnel) throw new InputError('--port goes with --tunnel.');
  await directly(async (context) => {
    const tunnel = options.tunnel && (await openTunnel(context, spec, options.port ?? 0, warn));
    const server = tunnel && httpsUrl(LOOPBACK, tunnel.port);
    await issueKubeconfig(context, spec, request, server)
      .then((issued) => use(issued, server))
      .finally(() => tunnel?.close());
  });
}

export const readKubeconfigs = (spec: ClusterSpec): Promise<ListedLogin[]> =>
  directly((context) => listKubeconfigs(context, spec));

export const revoke = (spec: ClusterSpec, names: string[], by = whoAmI()): ReturnType<typeof revokeKubeconfigs> =>
  directly((context) => revokeKubeconfigs(context, spec, names, by));
