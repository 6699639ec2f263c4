// Logging in with the system's OpenSSH, for what ssh2 cannot do.
import { execFile, spawn, type ChildProcess } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { promisify } from 'node:util';
import { quote } from 'shell-quote';
import { hostPort } from '../../render/addresses.js';
import type { SlipwayError } from '../../schemas/failure.js';
import type { Connection } from './connection.js';
import type { Endpoint } from './endpoint.js';
import { finalError, SlowHost, transientError } from './errors.js';
import { pinMismatch } from './host-key.js';
import { OpenSshConnection } from './openssh-connection.js';
import { LOGIN_FACTOR } from './patience.js';

const scriptOf = (name: string): string => readFileSync(new URL(`./openssh-${name}.sh`, import.meta.url), 'utf8');
const [MASTER, ASKPASS] = [scriptOf('master'), scriptOf('askpass')];
const SECRETS = ['key', 'passphrase'];
const LINES_QUOTED = 3;

/** These go before ssh_config, so that nothing of the operator's is forwarded to a host or started there. */
const ALWAYS = [
  ...['ControlMaster=yes', 'ControlPersist=no', 'RemoteCommand=none', 'PermitLocalCommand=no', 'UpdateHostKeys=no'],
  ...['ClearAllForwardings=yes', 'ForwardAgent=no', 'ForwardX11=no', 'Tunnel=no'],
  ...['PasswordAuthentication=no', 'KbdInteractiveAuthentication=no', 'ServerAliveInterval=1'],
  // ssh tells the host's key, and that it has logged in, at no other level.
  'LogLevel=DEBUG1',
];

const HOST_KEY = /^debug1: Server host (?:key|certificate): (\S+?)(?:-cert-v01@openssh\.com)? (SHA256:[^\s,]+)/;
const LOGGED_IN = 'debug1: Entering interactive session.';
const FINAL =
  /Permission denied|verification failed|authentication failures|no matching|not known|[Bb]ad (configuration|owner)/;

export interface OpenSshLogin {
  program: string;
  endpoint: Endpoint;
  pinnedKey: string | undefined;
  bastion: Connection | undefined;
  /** Why ssh2 will not do, to follow "it needs the system's ssh". */
  reason: string;
}

/** ssh expands `%` in a path or a command. */
const literal = (text: string): string => text.replaceAll('%', '%%');
const pathOption = (name: string, path: string): string => `${name}=${JSON.stringify(literal(path))}`;

/** Only what the cluster file says. ssh finds the rest by itself. */
function optionsOf({ endpoint, bastion }: OpenSshLogin, directory: string): string[] {
  const { stated, keys, certificate, passphrase, timeoutSeconds } = endpoint;
  const through = bastion instanceof OpenSshConnection && bastion.borrowing;
  const target = literal(quote([hostPort(endpoint.host, endpoint.port)]));
  return [
    ...ALWAYS,
    `ConnectTimeout=${timeoutSeconds}`,
    `ServerAliveCountMax=${timeoutSeconds}`,
    `BatchMode=${passphrase ? 'no' : 'yes'}`,
    stated.user && `User=${stated.user}`,
    stated.port && `Port=${stated.port}`,
    stated.knownHosts && pathOption('UserKnownHostsFile', stated.knownHosts),
    stated.knownHosts && 'GlobalKnownHostsFile=/dev/null',
    keys.some(({ kind }) => kind === 'text') && pathOption('IdentityFile', join(directory, 'key')),
    certificate && pathOption('CertificateFile', join(directory, 'certificate')),
    stated.hasKey && 'IdentitiesOnly=yes',
    through ? `ProxyCommand=${literal(quote(through))} -W ${target} host` : stated.isDirect && 'ProxyCommand=none',
  ].flatMap((option) => (option ? ['-o', option] : []));
}

/** Nobody is there to be asked, and a changed key is never accepted. */
async function policyOf({ program, endpoint }: OpenSshLogin, args: string[]): Promise<string> {
  const { stated, timeoutSeconds } = endpoint;
  if (stated.hostKeyPolicy) return stated.hostKeyPolicy === 'strict' ? 'yes' : 'accept-new';
  // If this fails, so does the login, which says why.
  const asking = promisify(execFile)(program, ['-G', ...args], { timeout: timeoutSeconds * 1000 });
  const { stdout } = await asking.catch(() => ({ stdout: '' }));
  return /^stricthostkeychecking (ask|false|accept-new)$/m.test(stdout) ? 'accept-new' : 'yes';
}

/** ssh takes these only from files. */
async function writeCredentials({ keys, certificate, passphrase }: Endpoint, directory: string): Promise<void> {
  const key = keys.find((each) => each.kind === 'text')?.text;
  const files = { key, certificate, passphrase, askpass: passphrase && ASKPASS };
  for (const [name, text] of Object.entries(files))
    if (text) await writeFile(join(directory, name), text.replace(/\r?\n?$/, '\n'), { mode: 0o700 });
}

/** Follows the master's log. */
function watch(process: ChildProcess, onLine: (line: string) => void): Promise<string> {
  const said: string[] = [];
  createInterface(process.stderr as Readable).on('line', (line) => {
    onLine(line);
    if (line.trim() && !/^(debug1: |OpenSSH_|Transferred: |Bytes per second)/.test(line)) said.push(line.trim());
    said.splice(0, said.length - LINES_QUOTED);
  });
  process.once('exit', () => process.stdio[3]?.destroy());
  return new Promise((resolve) => process.once('close', () => resolve(said.join(' '))));
}

function explain({ endpoint: { label, stated }, reason }: OpenSshLogin, said: string): SlipwayError {
  const problem = `it needs the system's ssh ${reason}, and that failed (${said}). Try \`ssh ${stated.alias} true\`.`;
  if (/during banner exchange/.test(said)) return new SlowHost(label, problem);
  return (FINAL.test(said) ? finalError : transientError)(label, problem);
}

export async function logInWithOpenSsh(login: OpenSshLogin): Promise<Connection> {
  const { program, endpoint, pinnedKey, bastion } = login;
  const { label, stated, passphrase, timeoutSeconds } = endpoint;
  const directory = await mkdtemp(join(tmpdir(), 'slipway-ssh-'));
  const controlPath = literal(join(directory, 'control'));
  const options = [...(stated.config ? ['-F', stated.config] : []), ...optionsOf(login, directory)];
  const policy = await policyOf(login, [...options, '--', stated.alias]);
  await writeCredentials(endpoint, directory);

  const args = ['-N', '-T', '-S', controlPath, ...options, '-o', `StrictHostKeyChecking=${policy}`, '--', stated.alias];
  const asking = passphrase && { SSH_ASKPASS: join(directory, 'askpass'), SSH_ASKPASS_REQUIRE: 'force' };
  const child = spawn('/bin/sh', ['-c', MASTER, 'slipway-ssh', directory, program, ...args], {
    detached: true,
    stdio: ['ignore', 'ignore', 'pipe', 'pipe'],
    env: { ...process.env, SSH_AUTH_SOCK: endpoint.agentSocket, ...asking },
  });
  child.stdio[3]?.on('error', () => undefined);
  let timer: NodeJS.Timeout | undefined;
  try {
    return await new Promise<Connection>((resolve, reject) => {
      let hostKey: string | undefined;
      const ended = watch(child, (line) => {
        hostKey ??= HOST_KEY.exec(line)?.slice(1).join(' ');
        if (!hostKey) return;
        const mismatch = pinMismatch(label, hostKey, pinnedKey);
        if (mismatch) return reject(mismatch);
        if (line === LOGGED_IN)
          resolve(new OpenSshConnection(endpoint, hostKey, { program, controlPath, process: child, ended }, bastion));
      });
      void ended.then((said) => reject(explain(login, said)));
      child.once('error', reject);
      const seconds = timeoutSeconds * LOGIN_FACTOR;
      const problem = `the system's ssh did not log in within ${seconds} s. It may wait for a hardware key's touch.`;
      timer = setTimeout(() => reject(new SlowHost(label, problem)), seconds * 1000);
    });
  } catch (error) {
    child.stdio[3]?.destroy();
    throw error;
  } finally {
    clearTimeout(timer);
    await Promise.all(SECRETS.map((name) => rm(join(directory, name), { force: true })));
  }
}
