// `slipway console`: what it needs before it listens, and the listening.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { isIPv6 } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { whoAmI } from '../client/connect.js';
import { WatchedCluster } from '../client/watched.js';
import { loadClusterFile } from '../config/index.js';
import { InputError } from '../schemas/failure.js';
import { isLoopback } from './address.js';
import { consoleApp } from './app.js';
import { oidcDoor, type OidcSettings } from './oidc-door.js';
import { secretDoor } from './secret-door.js';

export interface ConsoleOptions {
  listen: string;
  port: number;
  /** Where browsers reach it, if that is not where it listens. */
  url?: string | undefined;
  by?: string | undefined;
  oidcIssuer?: string | undefined;
  oidcClientId?: string | undefined;
  oidcScope?: string | undefined;
  operator?: string[] | undefined;
  viewer?: string[] | undefined;
}

function requireSafe(flag: string, { protocol, hostname }: URL): void {
  if (protocol !== 'https:' && !isLoopback(hostname))
    throw new InputError(`${flag} must be https, unless it is on loopback.`);
}

function originOf({ listen, port, url }: ConsoleOptions): URL {
  if (!url && !isLoopback(listen))
    throw new InputError(
      `With --listen ${listen}, give --url: the https address of the proxy that browsers reach it through.`,
    );
  const origin = new URL(url || `http://${isIPv6(listen) ? `[${listen}]` : listen}:${port}`);
  if (origin.pathname !== '/')
    throw new InputError('--url takes no path. Give the console a host name or a port of its own.');
  requireSafe('--url', origin);
  return origin;
}

/** A variable that is set and empty, as Compose leaves one, counts as unset. */
function oidcOf(options: ConsoleOptions): OidcSettings | undefined {
  const { oidcIssuer: issuer, oidcClientId: clientId, oidcScope, by } = options;
  const [operators, viewers] = [options.operator?.filter(Boolean) ?? [], options.viewer?.filter(Boolean) ?? []];
  const people = [...operators, ...viewers];
  if (!issuer && !clientId && people.length === 0) return undefined;
  if (!issuer || !clientId || people.length === 0)
    throw new InputError(
      'To sign people in, give --oidc-issuer, --oidc-client-id, and at least one --operator or --viewer.',
    );
  if (by) throw new InputError('--by does not go with OIDC, by which each person has their own name.');
  if (!URL.canParse(issuer)) throw new InputError('--oidc-issuer must be a URL, such as https://login.example.com.');
  requireSafe('--oidc-issuer', new URL(issuer));
  const unclear = people.find((who) => !/^(group:.|sub:.|[^\s:*@]+@[^\s:*@]+$)/.test(who));
  if (unclear) throw new InputError(`${unclear} names nobody. Write an email address, group:NAME or sub:SUBJECT.`);
  const clientSecret = process.env.SLIPWAY_OIDC_CLIENT_SECRET || undefined;
  // The embedded engine's workers inherit this process's environment.
  delete process.env.SLIPWAY_OIDC_CLIENT_SECRET;
  const scope = oidcScope || `openid email${people.some((who) => who.startsWith('group:')) ? ' groups' : ''}`;
  return { issuer, clientId, clientSecret, scope, operators, viewers };
}

async function clustersIn(paths: string[]): Promise<Map<string, WatchedCluster>> {
  const clusters = new Map<string, WatchedCluster>();
  for (const path of paths) {
    const cluster = new WatchedCluster(await loadClusterFile(path));
    const other = clusters.get(cluster.name)?.file.path ?? cluster.file.path;
    if (other !== cluster.file.path)
      throw new InputError(`${other} and ${cluster.file.path} are both for ${cluster.name}. Give one of them.`);
    clusters.set(cluster.name, cluster);
  }
  return clusters;
}

/** Serves until SIGINT or SIGTERM. Runs go on without it. */
export async function runConsole(
  paths: string[],
  options: ConsoleOptions,
  onReady: (url: string) => void,
): Promise<void> {
  const { listen, port, by } = options;
  const [origin, oidc, clusters] = [originOf(options), oidcOf(options), await clustersIn(paths)];
  const door = await (oidc ? oidcDoor(oidc, origin) : secretDoor(by || whoAmI()));
  const listener = getRequestListener((await consoleApp(clusters, door, origin)).fetch);
  const server = createServer((request, response) => void listener(request, response));
  await once(server.listen(port, listen), 'listening').catch(({ code }: NodeJS.ErrnoException) => {
    throw new InputError(
      `Cannot listen on port ${port} of ${listen} (${code}). Choose another with --port or --listen.`,
    );
  });
  onReady(`${origin.origin}${door.base}/`);
  await new Promise((resolve) => process.on('SIGINT', resolve).on('SIGTERM', resolve));
  server.close();
  server.closeAllConnections();
}
