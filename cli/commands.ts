// The commands that take a cluster file. Each loads its code only when it runs, so that the rest start fast.
import type { Command } from 'commander';
import { SlipwayError } from '../schemas/failure.js';
import { option, type Definition, type Flags } from './command.js';
import { naming } from '../client/text.js';
import { Printer } from './output.js';
import { baseUrl, commaList, duration, numberOrRunId, port, repeated, runNumber, someOf } from './parsers.js';
import { RUN_COMMANDS } from './run-commands.js';

const architectures = someOf(['amd64', 'arm64'], 'The architectures');

const ISSUING = ['user', 'role', 'namespace', 'group', 'tunnel', 'port'];

const COMMANDS: Definition[] = [
  {
    name: 'validate',
    description: 'check a cluster file, touching no host',
    load: async () => (await import('./tasks.js')).validate,
  },
  {
    name: 'render',
    description: "write each host's files, the objects and the workflow's input, with placeholders for secrets",
    example: '--out rendered',
    options: [option('--out <directory>', 'where to write').makeOptionMandatory()],
    load: async () => (await import('./tasks.js')).render,
  },
  ...RUN_COMMANDS,
  {
    name: 'status',
    description: 'show the hosts, their health, etcd, certificates, the last backup and the open run',
    example: '--prove --exit-code',
    options: [
      option('--prove', 'make the whole proof, with short-lived pods, and run.checks'),
      option('--exit-code', 'exit 3 unless the cluster is healthy'),
    ],
    load: async () => (await import('./status.js')).status,
  },
  {
    name: 'diagnose',
    description: 'give the likely cause of each unhealthy thing, with the log lines that show it',
    example: 'w1 --out support.tar.gz',
    takesHost: true,
    options: [option('--out <file>', 'also write a support archive, with no secrets')],
    load: async () => (await import('./diagnose.js')).diagnose,
  },
  {
    name: 'history',
    description: 'list past runs, with what each changed in the file and who approved what',
    example: '--file 3 > earlier.yaml',
    options: [option('--file <number>', "print that run's cluster file", runNumber)],
    load: async () => (await import('./history.js')).history,
  },
  {
    name: 'report',
    description: 'write one HTML page of a run: its timeline, approvals, retries and changes',
    example: '--run 3 --out run.html',
    options: [
      option('--run <number>', "its number in history, or Temporal's ID (default: the latest)", numberOrRunId),
      option('--out <file>', 'where to write (default: CLUSTER-run-NUMBER.html)'),
    ],
    load: async () => (await import('./report.js')).report,
  },
  {
    name: 'logs',
    description: "show what a failure's message withholds: pods' and daemons' logs, Helm's and the API server's words",
    example: '--run 3',
    options: [
      option('--run <number>', "its number or Temporal's ID (default: the latest that withheld any)", numberOrRunId),
      option('--host <name>', 'read from this host, in place of the control planes'),
      option('--plan', 'make the plan again, and show what it withholds').conflicts(['run', 'host']),
    ],
    load: async () => (await import('./tasks.js')).logs,
  },
  {
    name: 'bundle',
    description: 'gather binaries, images and charts, so that apply downloads nothing',
    example: '--out artifacts --arch amd64,arm64',
    options: [
      option('--out <directory>', 'where (default: kubernetes.artifacts.directory)'),
      option('--arch <names>', "the hosts' architectures (default: amd64)", architectures),
      option('--via <versions>', 'more releases, for an upgrade to go through', commaList),
      option('--image <name>', 'one more image (repeatable)', repeated),
      option('--kubernetes-url <url>', "a mirror of Kubernetes' releases", baseUrl),
      option('--etcd-url <url>', "a mirror of etcd's releases", baseUrl),
      option('--containerd-url <url>', "a mirror of containerd's releases", baseUrl),
      option('--runc-url <url>', "a mirror of runc's releases", baseUrl),
      option('--cni-url <url>', "a mirror of the CNI plugins' releases", baseUrl),
    ],
    load: async () => (await import('./tasks.js')).bundle,
  },
  {
    name: 'kubeconfig',
    description: 'print a kubeconfig with a new client certificate, or list or revoke them',
    example: '--user ana --role edit --namespace shop --lifetime 8h > ana.kubeconfig',
    options: [
      option('--user <name>', 'the user, who needs --role or --group (default: you, as administrator)'),
      option('--role <name>', 'such as view, edit, admin or cluster-admin'),
      option('--namespace <name>', 'where the role holds (default: the whole cluster)'),
      option('--group <name>', 'a group whose rights the user has (repeatable)', repeated),
      option('--lifetime <duration>', 'how long it is valid', duration).default(86_400, '24h'),
      option('--tunnel', 'reach the API server over SSH, through any bastion, until Ctrl-C'),
      option('--port <port>', "the tunnel's port on 127.0.0.1 (default: a free one)", port),
      option('--list', 'list those that have been issued').conflicts(ISSUING),
      option('--revoke <name>', 'revoke the one with this ID, or all of this user (repeatable)', repeated).conflicts([
        ...ISSUING,
        'list',
      ]),
      option('--by <name>', 'who is recorded as having done it (default: you)'),
    ],
    load: async () => (await import('./kubeconfig.js')).kubeconfig,
  },
  {
    name: 'audit',
    description: 'check the hosts against the scored controls of the CIS benchmark; exit 3 if one fails',
    example: '--json',
    load: async () => (await import('./audit.js')).audit,
  },
  {
    name: 'schedule',
    description: "make Temporal's schedules those of the file",
    example: '--list',
    options: [
      option('--plan', 'show what it would do, and stop'),
      option('--list', 'only list them').conflicts(['remove', 'trigger']),
      option('--remove', 'remove them all').conflicts('trigger'),
      option('--trigger <task>', 'run one now'),
    ],
    load: async () => (await import('./tasks.js')).schedule,
  },
];

export function addClusterCommands(program: Command): void {
  for (const { name, description, example = '', options = [], takesHost, load } of COMMANDS) {
    const command: Command = program
      .command(name)
      .argument('<file>', 'the cluster file')
      .description(description)
      .addHelpText('after', `\nExample:\n  slipway ${name} cluster.yaml ${example}`.trimEnd())
      .action(async () => {
        const [path = '', host] = command.args;
        const flags = { ...(takesHost && { host }), ...command.opts<Flags>(), path };
        const { loadClusterFile, loadHostList } = await import('../config/index.js');
        const file = await (flags.describe ? loadHostList : loadClusterFile)(path);
        try {
          process.exitCode = (await (await load())(file, flags, new Printer(flags))) ?? 0;
        } catch (error) {
          if (error instanceof SlipwayError) error.message = naming(path, error.message);
          throw error;
        }
      });
    if (takesHost) command.argument('[host]', 'only this host, and the control planes if it depends on their trouble');
    for (const each of [...options, option('--json', 'print the result as JSON, and all else on stderr')])
      command.addOption(each);
  }
}
