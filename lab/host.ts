import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { open, readFile, writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { constants } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { SlipwayError } from '../schemas/failure.js';
import { containerSpec } from './container-spec.js';
import { plugIn } from './network.js';
import { attempt, type ExecResult, type Input, machineEnvironment, run } from './run.js';
import { hostDirectory, type LabHost, type LabState, qualifiedName } from './state.js';

const BOOT_TIMEOUT_MS = 120_000;
const RUNC = ['--root', '/run/slipway-lab'];
const POWER = fileURLToPath(new URL('./power.sh', import.meta.url));
/** From the build, even when a test imports the source. */
const BOOT = fileURLToPath(
  new URL(import.meta.url.endsWith('.ts') ? '../dist/lab/boot.js' : './boot.js', import.meta.url),
);

export interface ExecOptions {
  stdin?: Input;
  /** After this long the script is ended, with status 124. */
  timeoutMs?: number;
}

export async function isRunning(lab: string, host: string): Promise<boolean> {
  const { stdout } = await attempt('runc', [...RUNC, 'state', qualifiedName(lab, host)]);
  return /"status":\s*"running"/.test(stdout);
}

async function sshAnswers(address: string): Promise<boolean> {
  const socket = connect(22, address);
  try {
    await once(socket, 'data', { signal: AbortSignal.timeout(2_000) });
    return true;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}

async function waitForSsh(lab: string, host: LabHost, consoleFile: string): Promise<void> {
  const deadline = Date.now() + BOOT_TIMEOUT_MS;
  for (let tries = 1; !(await sshAnswers(host.address)); tries++) {
    if (tries % 20 === 0 && !(await isRunning(lab, host.name))) {
      throw new SlipwayError(`${host.name} stopped while booting: ${await readFile(consoleFile, 'utf8')}`);
    }
    if (Date.now() > deadline) {
      throw new SlipwayError(`${host.name} did not answer on ${host.address}:22 within ${BOOT_TIMEOUT_MS / 1000} s.`);
    }
    await sleep(100);
  }
}

/** Boots a stopped host in a new network namespace, and waits until SSH answers. */
export async function powerOn(state: LabState, host: LabHost): Promise<void> {
  const bundle = hostDirectory(state.name, host.name);
  await plugIn(state, host);
  await writeFile(join(bundle, 'config.json'), JSON.stringify(await containerSpec(state, host.name)));

  // The host inherits runc's output and outlives this process, so that output must be a file.
  const consoleFile = join(bundle, 'console.log');
  const output = await open(consoleFile, 'w');
  const flags = ['--detach', '--bundle', bundle, '--pid-file', join(bundle, 'pid')];
  const args = [...RUNC, 'run', ...flags, qualifiedName(state.name, host.name)];
  const runc = spawn('runc', args, { env: machineEnvironment(), stdio: ['ignore', output.fd, output.fd] });
  await once(runc, 'exit').finally(() => output.close());
  if (runc.exitCode !== 0) throw new SlipwayError(`${host.name} did not start: ${await readFile(consoleFile, 'utf8')}`);
  const again = [process.execPath, BOOT, state.name, host.name];
  spawn('bash', [POWER, bundle, ...again], { detached: true, stdio: 'ignore' }).unref();
  await waitForSsh(state.name, host, consoleFile);
}

/** Kills a host's processes. It is no error if there are none. */
export async function removeContainer(lab: string, host: string): Promise<void> {
  await run('runc', [...RUNC, 'delete', '--force', qualifiedName(lab, host)]);
}

async function execArguments(lab: string, host: string, flags: string[], command: string[]): Promise<string[]> {
  if (!(await isRunning(lab, host))) {
    throw new SlipwayError(`${host} is not running. Start it with: slipway lab reboot ${host} --name ${lab}`);
  }
  return [...RUNC, 'exec', '--cwd', '/root', ...flags, qualifiedName(lab, host), ...command];
}

export async function execute(lab: string, host: string, script: string, options: ExecOptions): Promise<ExecResult> {
  // The limit is kept inside the host, because killing runc would leave the script running.
  const limit = options.timeoutMs === undefined ? [] : ['timeout', '--kill-after=2', `${options.timeoutMs / 1000}`];
  return attempt('runc', await execArguments(lab, host, [], [...limit, 'bash', '-c', script]), options.stdin);
}

/** Runs a script, or else a login shell, on this process's own standard streams. Returns its exit status. */
export async function attach(lab: string, host: string, script?: string): Promise<number> {
  const terminal = script === undefined && process.stdin.isTTY;
  const flags = terminal ? ['--tty', '--env', `TERM=${process.env.TERM ?? 'xterm'}`] : [];
  const command = script === undefined ? ['bash', '--login'] : ['bash', '-c', script];
  const args = await execArguments(lab, host, flags, command);
  const runc = spawn('runc', args, { env: machineEnvironment(), stdio: 'inherit' });
  await once(runc, 'exit');
  return runc.signalCode ? 128 + constants.signals[runc.signalCode] : (runc.exitCode ?? 1);
}
