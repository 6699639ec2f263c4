import { existsSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import ipaddr from 'ipaddr.js';
import { finalError, messageOf } from './errors.js';
import type { SshTarget } from './remote.js';
import { expandHome, expandTokens, hostNameOf, readHostOptions, UNJUDGED, type HostOptions } from './ssh-config.js';

const USUAL_KEY_FILES = ['id_ed25519', 'id_ecdsa', 'id_rsa'];
const MAX_JUMPS = 8;
const TIMEOUT_SECONDS = 10;
/** These decide how a host is reached or trusted, and ssh2 has nothing like them. */
const FOREIGN_OPTIONS = [
  'CanonicalizeHostname',
  'KnownHostsCommand',
  'RevokedHostKeys',
  'BindAddress',
  'BindInterface',
];

/** What OpenSSH would take from the account that runs it. */
export interface LocalAccount {
  user: string;
  home: string;
  agentSocket: string | undefined;
  /** The machine's own ssh_config and `ssh`, where it has them. */
  systemConfig?: string | undefined;
  openSsh?: string | undefined;
}

/** What the cluster file itself says of a login. */
interface Stated extends Pick<Settings, 'user' | 'port' | 'config' | 'knownHosts' | 'hostKeyPolicy'> {
  alias: string;
  hasKey: boolean;
  /** No proxy of ssh_config's applies. */
  isDirect: boolean;
}

export type KeySource =
  { kind: 'text'; text: string; setting: string } | { kind: 'file'; path: string; usual: boolean } | { kind: 'agent' };

/** Everything needed to log in to one sshd. Plain data, so that equal endpoints can share a connection. */
export interface Endpoint {
  /** Starts every error: the host's name, the user and the address. */
  label: string;
  /** Where the cluster file sets this login. */
  setting: 'ssh' | 'ssh.bastion';
  host: string;
  port: number;
  user: string;
  keys: KeySource[];
  passphrase: string | undefined;
  agentSocket: string | undefined;
  /** How known_hosts names this endpoint. */
  knownAs: string;
  /** All are read; new keys go to the first. */
  knownHostsFiles: string[];
  strict: boolean;
  via: Endpoint | undefined;
  certificate: string | undefined;
  timeoutSeconds: number;
  stated: Stated;
  /** An option of ssh_config that only OpenSSH can follow. */
  foreignOption: string | undefined;
}

/** Equal for all logins to one sshd. */
export const sshdOf = ({ host, port }: Endpoint): string => `${host} ${port}`;

type Settings = SshTarget['settings'];
type Hop = NonNullable<Settings['bastion']>;

/** Merges the cluster file, ssh_config and OpenSSH's defaults, in that order. */
export function resolveEndpoint({ name, address, settings }: SshTarget, local: LocalAccount): Endpoint {
  const usualConfig = join(local.home, '.ssh', 'config');
  const configFile = settings.config ?? (existsSync(usualConfig) ? usualConfig : undefined);

  function optionsFor(hop: Hop): HostOptions {
    try {
      const query = { alias: hop.address, user: hop.user, localUser: local.user, home: local.home };
      return readHostOptions({ user: configFile, system: settings.config ? undefined : local.systemConfig }, query);
    } catch (cause) {
      throw finalError(name, `cannot read ssh_config: ${messageOf(cause)}. Fix it, or set ssh.config.`, cause);
    }
  }

  function configuredJumps(hop: Hop, options: HostOptions, tokens: Record<string, string>): Hop[] {
    const jumps = options.get('proxyjump')?.[0] ?? 'none';
    // The block that was not judged may name another way, so ssh is left to find it.
    if (jumps === 'none' || options.has(UNJUDGED)) return [];
    // `Host *` with a ProxyJump also matches the jump host, which is meant to be reached directly.
    const hops = expandTokens(jumps, tokens).split(',').map(parseJump);
    const self = hops.findIndex((jump) => jump.address === hop.address && (jump.port ?? hop.port) === hop.port);
    return self < 0 ? hops : hops.slice(0, self);
  }

  /** `jumps` are the hops before this one; when undefined, ssh_config decides. */
  function resolveHop(hop: Hop, jumps: Hop[] | undefined, depth: number): Endpoint {
    if (depth > MAX_JUMPS) throw finalError(name, `the ProxyJump entries in ssh_config form a loop. Remove one.`);
    const isBastion = depth > 0;
    const options = optionsFor(hop);
    const option = (keyword: string): string | undefined => options.get(keyword)?.[0];
    const host = canonicalHost(hostNameOf(options, hop.address));
    const port = hop.port ?? Number(option('port') ?? 22);
    if (!Number.isInteger(port) || port < 1 || port > 65535) {
      throw finalError(name, `ssh_config gives ${hop.address} a port that is not from 1 to 65535. Correct it.`);
    }
    const user = hop.user ?? option('user') ?? settings.user ?? local.user;
    const tokens = { h: host, n: hop.address, p: String(port), r: user, u: local.user, d: local.home };
    const path = (text: string): string => expandTokens(expandHome(text, local.home), tokens);
    const login = `${user}@${isIPv6(host) ? `[${host}]` : host}:${port}`;
    const setting = isBastion ? 'ssh.bastion' : 'ssh';

    const before = jumps ?? configuredJumps({ ...hop, port }, options, tokens);
    const previous = before.at(-1);
    return {
      label: isBastion ? `bastion ${login}` : `${name} (${login})`,
      setting,
      host,
      port,
      user,
      keys:
        hop.privateKey === undefined
          ? defaultKeys(options, path, settings.privateKey)
          : [{ kind: 'text', text: hop.privateKey, setting: `${setting}.privateKey` }],
      passphrase: hop.passphrase ?? settings.passphrase,
      agentSocket: agentSocket(option('identityagent'), path, local),
      knownAs: option('hostkeyalias')?.toLowerCase() ?? (port === 22 ? host : `[${host}]:${port}`),
      knownHostsFiles: settings.knownHosts === undefined ? knownHostsFiles(options).map(path) : [settings.knownHosts],
      strict: settings.hostKeyPolicy ? settings.hostKeyPolicy === 'strict' : isYes(option('stricthostkeychecking')),
      via: previous && resolveHop(previous, before.length > 1 ? before.slice(0, -1) : undefined, depth + 1),
      certificate: hop.certificate ?? (hop.privateKey === undefined ? settings.certificate : undefined),
      timeoutSeconds: settings.timeoutSeconds ?? Math.max(TIMEOUT_SECONDS, Number(option('connecttimeout')) || 0),
      stated: {
        ...{ config: settings.config, knownHosts: settings.knownHosts, hostKeyPolicy: settings.hostKeyPolicy },
        alias: hop.address,
        user: hop.user ?? (option('user') ? undefined : settings.user),
        port: hop.port,
        hasKey: hop.privateKey !== undefined,
        isDirect: jumps !== undefined || (!!option('proxyjump') && !options.has(UNJUDGED)),
      },
      foreignOption: foreignOptionIn(options, jumps === undefined),
    };
  }

  const { user, port, privateKey, certificate, bastion } = settings;
  const jumps = bastion === undefined ? undefined : bastion === null ? [] : [bastion];
  return resolveHop({ address, user, port, privateKey, certificate }, jumps, 0);
}

function foreignOptionIn(options: HostOptions, mayProxy: boolean): string | undefined {
  const isOn = (name: string): boolean => !/^(none|no|false)$/i.test(options.get(name.toLowerCase())?.[0] ?? 'no');
  if (options.has(UNJUDGED)) return `Match ${options.get(UNJUDGED)?.[0]}`;
  return [...(mayProxy ? ['ProxyCommand'] : []), ...FOREIGN_OPTIONS].find(isOn);
}

/** Named keys come before the agent's, because sshd hangs up after six. A bastion may borrow the host's key. */
function defaultKeys(options: HostOptions, path: (text: string) => string, hostsKey: string | undefined): KeySource[] {
  const named = (options.get('identityfile') ?? []).filter((file) => file !== 'none');
  const usual = named.length > 0 ? [] : USUAL_KEY_FILES;
  return [
    ...named.map((file): KeySource => ({ kind: 'file', path: path(file), usual: false })),
    ...(hostsKey === undefined ? [] : [{ kind: 'text', text: hostsKey, setting: 'ssh.privateKey' } as const]),
    ...(isYes(options.get('identitiesonly')?.[0]) ? [] : [{ kind: 'agent' } as const]),
    ...usual.map((file): KeySource => ({ kind: 'file', path: path(`~/.ssh/${file}`), usual: true })),
  ];
}

function agentSocket(
  configured: string | undefined,
  path: (text: string) => string,
  local: LocalAccount,
): string | undefined {
  if (configured === undefined || /^\$?\{?SSH_AUTH_SOCK\}?$/.test(configured)) return local.agentSocket;
  return configured === 'none' ? undefined : path(configured);
}

function knownHostsFiles(options: HostOptions): string[] {
  return [
    ...(options.get('userknownhostsfile') ?? ['~/.ssh/known_hosts']),
    ...(options.get('globalknownhostsfile') ?? ['/etc/ssh/ssh_known_hosts']),
  ].map((file) => (file === 'none' ? '/dev/null' : file));
}

function isYes(value: string | undefined): boolean {
  return /^(yes|true)$/i.test(value ?? '');
}

/** One spelling per host, the one that OpenSSH writes to known_hosts. */
function canonicalHost(host: string): string {
  const bare = host.replace(/^\[(.*)\]$/, '$1');
  return isIPv6(bare) && ipaddr.IPv6.isValid(bare) ? ipaddr.IPv6.parse(bare).toRFC5952String() : bare.toLowerCase();
}

/** `[ssh://][user@]host[:port]` */
function parseJump(jump: string): Hop {
  const parts = /^(?:ssh:\/\/)?(?:(?<user>.+)@)?(?:\[(?<ipv6>.+)\]|(?<host>[^:]+))(?::(?<port>\d+))?$/.exec(
    jump.trim(),
  );
  const { user, ipv6, host, port } = parts?.groups ?? {};
  return { address: ipv6 ?? host ?? jump, user, port: port === undefined ? undefined : Number(port) };
}
