// Hosts as virtual machines, run by qemu. Each has a kernel of its own, with cgroup v2, AppArmor and swap.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { quote } from 'shell-quote';
import { SlipwayError } from '../schemas/failure.js';
import { gatewayOf, withPrefixes } from './addresses.js';
import type { Driver } from './driver.js';
import { architecture, type Needs } from './machine.js';
import { addTap, macOf, portOf } from './network.js';
import { run, runScript } from './run.js';
import { hostDirectory, type LabHost, type LabState, privateKeyFile, qualifiedName } from './state.js';

const QEMU = 'qemu-system-x86_64';
const VM_DISK = new URL('./vm-disk.sh', import.meta.url);
const KERNEL_LINE = 'root=/dev/nvme0n1 rw console=ttyS0 quiet net.ifnames=0 mitigations=off nokaslr norandmaps';

const KVM = ['-accel', 'kvm', '-cpu', 'host', '-smp', '2'];
/** With -icount the guest's clock goes by its instructions, so its own time limits hold on a busy machine. */
const EMULATION = ['-accel', 'tcg,tb-size=1024', '-icount', 'shift=0,sleep=on', '-cpu', 'qemu64', '-smp', '1'];

export function needsOfVms(): Needs {
  if (architecture() !== 'amd64') throw new SlipwayError("The lab's virtual machines run on amd64 alone.");
  return { [QEMU]: 'qemu-system-x86', mke2fs: 'e2fsprogs' };
}

/** A machine may have /dev/kvm without the processor's support, where an ordinary kernel does not boot. */
async function hasKvm(): Promise<boolean> {
  const [processor, devices] = await Promise.all([readFile('/proc/cpuinfo', 'utf8'), readFile('/proc/misc', 'utf8')]);
  return /\b(vmx|svm)\b/.test(processor) && /\bkvm\b/.test(devices);
}

function networkFile(state: LabState, host: LabHost): string {
  const { address, address6 } = gatewayOf(state, host);
  const settings = [
    ...withPrefixes(state, host).map((each) => `Address=${each}`),
    ...[address, address6].map((each) => `Gateway=${each}`),
  ];
  return ['[Match]', 'Name=eth0', '[Network]', ...settings, ''].join('\n');
}

const pidFile = (lab: string, host: string): string => join(hostDirectory(lab, host), 'qemu.pid');

/** The file may be left from before a restart of the machine, so the process must also name it. */
async function pidOf(lab: string, host: string): Promise<number | undefined> {
  const textOf = (path: string): Promise<string> => readFile(path, 'utf8').catch(() => '');
  const pid = Number(await textOf(pidFile(lab, host)));
  return (await textOf(`/proc/${pid}/cmdline`)).includes(pidFile(lab, host)) ? pid : undefined;
}

async function start(state: LabState, host: LabHost, consoleFile: string): Promise<void> {
  const disk = join(hostDirectory(state.name, host.name), 'disk');
  const drives = ['system', 'swap'].flatMap((name, index) => [
    ...['-drive', `if=none,id=${name},format=raw,cache=unsafe,file=${join(disk, name)}.raw`],
    ...['-device', `nvme-ns,drive=${name},nsid=${index + 1}`],
  ]);
  await addTap(state, host);
  await run('ip', [
    ...['netns', 'exec', qualifiedName(state.name), QEMU, ...((await hasKvm()) ? KVM : EMULATION)],
    ...['-machine', 'q35', '-m', '3072', '-nodefaults', '-display', 'none', '-serial', `file:${consoleFile}`],
    ...['-kernel', join(disk, 'kernel'), '-append', KERNEL_LINE, '-device', 'nvme,serial=lab', ...drives],
    ...['-netdev', `tap,id=lan,ifname=${portOf(host)},script=no,downscript=no`],
    ...['-device', `virtio-net-pci,netdev=lan,romfile=,mac=${macOf(host.address)}`, '-device', 'virtio-rng-pci'],
    ...['-daemonize', '-pidfile', pidFile(state.name, host.name)],
  ]);
}

export const virtualMachines: Driver = {
  bootSeconds: 900,
  fitDisk: (state, host) =>
    runScript(VM_DISK, [hostDirectory(state.name, host.name), state.image.repository, networkFile(state, host)]),
  start,
  async stop(lab, host) {
    const pid = await pidOf(lab, host);
    if (pid) process.kill(pid, 'SIGKILL');
    while (await pidOf(lab, host)) await sleep(50);
  },
  isRunning: async (lab, host) => (await pidOf(lab, host)) !== undefined,
  enter(lab, { address }, command, terminal) {
    // The lab made the host's key itself, and its network has nobody else on it.
    const options = [
      'StrictHostKeyChecking=no',
      'UserKnownHostsFile=/dev/null',
      'IdentitiesOnly=yes',
      'LogLevel=ERROR',
    ];
    const flags = ['-F', '/dev/null', '-i', privateKeyFile(lab), ...options.map((option) => `-o${option}`)];
    return ['ssh', [...flags, terminal ? '-t' : '-T', `root@${address}`, quote(command)]];
  },
};
