// Hosts as containers, run by runc.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { open, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { SlipwayError } from '../schemas/failure.js';
import { containerSpec } from './container-spec.js';
import type { Driver } from './driver.js';
import { plugIn } from './network.js';
import { attempt, machineEnvironment, run, runScript } from './run.js';
import { hostDirectory, type LabHost, type LabState, qualifiedName } from './state.js';

const RUNC = ['--root', '/run/slipway-lab'];
const CONTAINER_DISK = new URL('./container-disk.sh', import.meta.url);
const POWER = fileURLToPath(new URL('./power.sh', import.meta.url));
/** From the build, even when a test imports the source. */
const BOOT = fileURLToPath(
  new URL(import.meta.url.endsWith('.ts') ? '../dist/lab/boot.js' : './boot.js', import.meta.url),
);

async function start(state: LabState, host: LabHost, consoleFile: string): Promise<void> {
  const bundle = hostDirectory(state.name, host.name);
  await plugIn(state, host);
  await writeFile(join(bundle, 'config.json'), JSON.stringify(await containerSpec(state, host.name)));

  // The host inherits runc's output and outlives this process, so that output must be a file.
  const output = await open(consoleFile, 'w');
  const flags = ['--detach', '--bundle', bundle, '--pid-file', join(bundle, 'pid')];
  const args = [...RUNC, 'run', ...flags, qualifiedName(state.name, host.name)];
  const runc = spawn('runc', args, { env: machineEnvironment(), stdio: ['ignore', output.fd, output.fd] });
  await once(runc, 'exit').finally(() => output.close());
  if (runc.exitCode !== 0) throw new SlipwayError(`${host.name} did not start: ${await readFile(consoleFile, 'utf8')}`);
  const again = [process.execPath, BOOT, state.name, host.name];
  spawn('bash', [POWER, bundle, ...again], { detached: true, stdio: 'ignore' }).unref();
}

export const containers: Driver = {
  bootSeconds: 120,
  fitDisk: ({ name }, host) => runScript(CONTAINER_DISK, [hostDirectory(name, host.name)]),
  start,
  async stop(lab, host) {
    await run('runc', [...RUNC, 'delete', '--force', qualifiedName(lab, host)]);
  },
  async isRunning(lab, host) {
    const { stdout } = await attempt('runc', [...RUNC, 'state', qualifiedName(lab, host)]);
    return /"status":\s*"running"/.test(stdout);
  },
  enter(lab, host, command, terminal) {
    const flags = terminal ? ['--tty', '--env', `TERM=${process.env.TERM ?? 'xterm'}`] : [];
    return ['runc', [...RUNC, 'exec', '--cwd', '/root', ...flags, qualifiedName(lab, host.name), ...command]];
  },
};
