import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { constants } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SlipwayError } from '../schemas/failure.js';
import { containers } from './container.js';
import type { Driver } from './driver.js';
import { attempt, type ExecResult, type Input, machineEnvironment } from './run.js';
import { hostDirectory, type LabHost, type LabState } from './state.js';
import { virtualMachines } from './vm.js';

export interface ExecOptions {
  stdin?: Input;
  /** After this long the script is ended, with status 124. */
  timeoutMs?: number;
}

export const driverOf = ({ vm }: LabState): Driver => (vm ? virtualMachines : containers);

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

/** Boots a stopped host, and waits until SSH answers. */
export async function powerOn(state: LabState, host: LabHost): Promise<void> {
  const driver = driverOf(state);
  const consoleFile = join(hostDirectory(state.name, host.name), 'console.log');
  await driver.start(state, host, consoleFile);
  const deadline = Date.now() + driver.bootSeconds * 1000;
  for (let tries = 1; !(await sshAnswers(host.address)); tries++) {
    if (tries % 20 === 0 && !(await driver.isRunning(state.name, host.name))) {
      throw new SlipwayError(`${host.name} stopped while booting: ${await readFile(consoleFile, 'utf8')}`);
    }
    if (Date.now() > deadline) {
      throw new SlipwayError(`${host.name} did not answer on ${host.address}:22 within ${driver.bootSeconds} s.`);
    }
    await sleep(100);
  }
}

async function entering(state: LabState, host: LabHost, command: string[], tty = false): Promise<[string, string[]]> {
  const driver = driverOf(state);
  if (await driver.isRunning(state.name, host.name)) return driver.enter(state.name, host, command, tty);
  const cure = `slipway lab reboot ${host.name} --name ${state.name}`;
  throw new SlipwayError(`${host.name} is not running. Start it with: ${cure}`);
}

export async function execute(
  state: LabState,
  host: LabHost,
  script: string,
  options: ExecOptions,
): Promise<ExecResult> {
  // The limit is kept inside the host, because killing runc or ssh would leave the script running.
  const limit = options.timeoutMs === undefined ? [] : ['timeout', '--kill-after=2', `${options.timeoutMs / 1000}`];
  return attempt(...(await entering(state, host, [...limit, 'bash', '-c', script])), options.stdin);
}

/** Runs a script, or else a login shell, on this process's own standard streams. Returns its exit status. */
export async function attach(state: LabState, host: LabHost, script?: string): Promise<number> {
  const command = script === undefined ? ['bash', '--login'] : ['bash', '-c', script];
  const [program, args] = await entering(state, host, command, script === undefined && process.stdin.isTTY);
  const child = spawn(program, args, { env: machineEnvironment(), stdio: 'inherit' });
  await once(child, 'exit');
  return child.signalCode ? 128 + constants.signals[child.signalCode] : (child.exitCode ?? 1);
}
