import type { Command } from 'commander';
import { quote } from 'shell-quote';
import { InputError } from '../schemas/failure.js';
import { either } from '../schemas/issues.js';

interface CommonOptions {
  name: string;
  json?: boolean;
}

interface UpOptions extends CommonOptions {
  hosts: string;
  controlPlanes: string;
  kubernetes?: string;
  os: string;
  network: string;
  vm?: boolean;
  kubeadm?: boolean;
}

/** Loaded on demand, so that other commands do not pay for it. */
const loadLab = (): Promise<typeof import('../lab/index.js')> => import('../lab/index.js');

function count(flag: string, value: string): number {
  if (!/^\d+$/.test(value)) throw new InputError(`${flag} takes a whole number, not "${value}".`);
  return Number(value);
}

function oneOf<Choice extends string>(flag: string, value: string, choices: readonly Choice[]): Choice {
  const found = choices.find((choice) => choice === value);
  if (!found) throw new InputError(`${flag} takes ${either([...choices])}, not "${value}".`);
  return found;
}

function report({ json }: CommonOptions, result: object, message: string): void {
  if (json) console.error(message);
  console.log(json ? JSON.stringify(result, null, 2) : message);
}

async function up(options: UpOptions): Promise<void> {
  const { buildWithKubeadm, labUp, NETWORKS, SYSTEM_NAMES } = await loadLab();
  if (options.kubeadm && (options.vm || options.os !== 'debian-12' || options.network !== 'flat'))
    throw new InputError('--kubeadm goes with the default hosts and network alone.');
  const lab = await labUp({
    name: options.name,
    hosts: count('--hosts', options.hosts),
    controlPlanes: count('--control-planes', options.controlPlanes),
    kubernetes: options.kubernetes,
    os: oneOf('--os', options.os, SYSTEM_NAMES),
    network: oneOf('--network', options.network, NETWORKS),
    vm: options.vm,
    upgrades: true,
    log: console.error,
  });
  const { name, directory, clusterFile, privateKey, artifacts, hosts } = lab;
  if (options.kubeadm) await buildWithKubeadm(lab, { log: console.error });
  const next = options.kubeadm
    ? `Describe its cluster with: slipway adopt ${clusterFile} --describe --out adopted.yaml`
    : `Build a cluster on it with: slipway apply ${clusterFile}`;
  const message = `Lab "${name}" is up. ${next}`;
  report(options, { name, directory, clusterFile, privateKey, artifacts, hosts }, message);
}

async function ssh(host: string, words: string[], options: CommonOptions): Promise<void> {
  // One word is a shell script; several are a program and its arguments, which reach it unchanged.
  const script = words.length > 1 ? quote(words) : words[0];
  const { openLab } = await loadLab();
  if (!options.json) {
    process.exitCode = await (await openLab(options.name)).attach(host, script);
    return;
  }
  if (script === undefined) throw new InputError('--json needs a command: slipway lab ssh HOST --json -- COMMAND');
  const stdin = process.stdin.isTTY ? undefined : process.stdin;
  const result = await (await openLab(options.name)).exec(host, script, { stdin });
  console.log(JSON.stringify({ host, ...result }, null, 2));
  process.exitCode = result.code;
}

async function reboot(host: string, options: CommonOptions): Promise<void> {
  const { openLab } = await loadLab();
  const lab = await openLab(options.name);
  await lab.reboot(host);
  report(options, { name: lab.name, host: lab.host(host) }, `${host} is up again.`);
}

async function add(name: string, options: CommonOptions): Promise<void> {
  const { openLab } = await loadLab();
  const lab = await openLab(options.name);
  const host = await lab.addHost(name);
  const entry = `  - { name: ${name}, address: ${host.address}, role: ${host.role} }`;
  report(
    options,
    { name: lab.name, host },
    `${name} is up. To make it a node, add this to the file's hosts:\n${entry}`,
  );
}

async function wipe(host: string, options: CommonOptions): Promise<void> {
  const { openLab } = await loadLab();
  const lab = await openLab(options.name);
  await lab.wipe(host);
  report(options, { name: lab.name, host: lab.host(host) }, `${host} is up again, with a fresh disk.`);
}

async function down(options: CommonOptions): Promise<void> {
  const { labDown } = await loadLab();
  const { name } = options;
  const removed = await labDown(name);
  report(options, { name, removed }, removed ? `Lab "${name}" is down.` : `There is no lab named "${name}".`);
}

export function addLabCommands(program: Command): void {
  const lab = program
    .command('lab')
    .description('run disposable hosts on this Linux machine (needs root)')
    .addHelpText('after', '\nExample:\n  slipway lab up --hosts 2');
  const subcommand = (usage: string, description: string, example: string): Command =>
    lab
      .command(usage)
      .description(description)
      .option('--name <name>', "the lab's name", 'lab')
      .option('--json', 'print the result as JSON')
      .addHelpText('after', `\nExample:\n  slipway lab ${example}`);

  subcommand('up', 'start bare hosts and write a cluster file for them', 'up --hosts 4 --control-planes 3')
    .requiredOption('--hosts <count>', 'how many hosts, control planes included')
    .option('--control-planes <count>', 'how many of them are control planes', '1')
    .option('--kubernetes <version>', 'the version for the cluster file (default: the newest tested)')
    .option('--os <system>', 'debian-12, debian-13, or forky for containerd 2, uutils and sudo-rs', 'debian-12')
    .option('--network <kind>', 'flat, routed (workers behind a router), or filtered (as in a cloud)', 'flat')
    .option('--vm', 'run virtual machines in place of containers')
    .option('--kubeadm', 'have kubeadm build a cluster on them, to try slipway adopt on')
    .action(up);
  subcommand(
    'ssh <host> [command...]',
    'run a command as root on a host, or open a shell there',
    'ssh cp1 -- journalctl -u kubelet',
  ).action(ssh);
  subcommand('reboot <host>', "cut a host's power and boot it again from its disk", 'reboot w1').action(reboot);
  subcommand('add <host>', 'start one more bare host; cp and a number names a control plane', 'add w3').action(add);
  subcommand('wipe <host>', "erase a host's disk and boot it bare, at the same address", 'wipe w1').action(wipe);
  subcommand('down', 'remove the hosts, their disks and their network', 'down').action(down);
}
