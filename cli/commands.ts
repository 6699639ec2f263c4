// The commands that take a cluster file. Each loads its code only when it runs, so that the rest start fast.
import { Option, type Command } from 'commander';
import type { Arch } from '../activities/artifacts/layout.js';
import type { ClusterFile } from '../config/index.js';
import { SlipwayError } from '../schemas/failure.js';
import type { RunName } from '../schemas/protocol/inputs.js';
import { WAIVABLE_CHECKS } from '../schemas/steps.js';
import { naming } from './output.js';
import { baseUrl, commaList, duration, numberOrRunId, port, repeated, someOf } from './parsers.js';

export interface Flags {
  /** The cluster file's path, as it was typed. */
  file?: string;
  json?: boolean;
  yes?: boolean;
  takeOver?: boolean;
  detach?: boolean;
  plan?: boolean;
  exitCode?: boolean;
  waive?: (typeof WAIVABLE_CHECKS)[number][];
  limit?: string[];
  services?: boolean;
  gate?: string;
  reason?: string;
  by?: string;
  out?: string;
  user?: string;
  group?: string[];
  lifetime: number;
  canary?: boolean;
  via?: string[];
  command?: string;
  reboot?: boolean;
  renew?: boolean;
  due?: boolean;
  to?: string;
  encrypt?: boolean;
  from?: string;
  survivor?: string;
  beforeUpgrade?: true;
  repair?: boolean;
  list?: boolean;
  remove?: boolean;
  trigger?: string;
  tunnel?: true;
  port?: number;
  run?: number | string;
  host?: string;
  arch?: Arch[];
  image?: string[];
  kubernetesUrl?: string;
  etcdUrl?: string;
}

/** A command's work. It returns the exit status, if that is not 0. */
export type Action = (file: ClusterFile, flags: Flags) => Promise<number | undefined>;

interface Definition {
  name: string;
  description: string;
  /** What follows the file's name in the help's example. */
  example?: string;
  options?: Option[];
  load: () => Promise<Action>;
}

const option = (flags: string, description: string): Option => new Option(flags, description);
const BY = option('--by <name>', 'who is recorded as having done it (default: you)');
const WAIVE = option('--waive <checks>', 'preflight checks to go on in spite of').argParser(
  someOf(WAIVABLE_CHECKS, 'The checks that can be waived'),
);
const LIMIT = option('--limit <names>', 'only these hosts and groups, with commas between').argParser(commaList);
const NO_SERVICES = option('--no-services', 'write files, start nothing and call no API');
const CANARY = option('--canary', 'wait for approval after the first host');
const GATE = option('--gate <id>', 'the gate that you have read; needed to approve what cannot be undone');
const STARTING = [
  option('--plan', 'show what it would do, and stop'),
  option('--yes', 'do not ask first, and approve deletions and overwrites'),
  option('--take-over', 'take the cluster from a run that is open on another Temporal server'),
  option('--detach', 'start the run and return'),
  WAIVE,
  BY,
];

function starts(
  name: 'apply' | Exclude<RunName, 'bootstrap'>,
  description: string,
  example: string,
  ...options: Option[]
): Definition {
  const load = async (): Promise<Action> => (await import('./start.js')).starter(name === 'apply' ? 'bootstrap' : name);
  return { name, description, example, options: [...options, ...STARTING], load };
}

function signals(
  name: 'pause' | 'resume' | 'approve' | 'reject',
  description: string,
  example: string,
  ...options: Option[]
): Definition {
  const load = async (): Promise<Action> => (await import('./control.js')).signal(name);
  return {
    name,
    description,
    example,
    options: [...options, option('--reason <text>', 'why, for the record'), BY],
    load,
  };
}

const COMMANDS: Definition[] = [
  {
    name: 'validate',
    description: 'check a cluster file, touching no host',
    load: async () => (await import('./validate.js')).validate,
  },
  {
    name: 'render',
    description: "write each host's files, the objects and the workflow's input, with placeholders for secrets",
    example: '--out rendered',
    options: [option('--out <directory>', 'where to write').makeOptionMandatory()],
    load: async () => (await import('./render.js')).render,
  },
  {
    name: 'plan',
    description: 'show what apply would change, or upgrade if the file has a new version',
    example: '--exit-code',
    options: [
      option('--exit-code', 'exit 3 if there are changes'),
      LIMIT,
      NO_SERVICES,
      WAIVE,
      option('--by <name>', 'who would apply it (default: you)'),
    ],
    load: async () => (await import('./plan.js')).plan,
  },
  starts('apply', 'build the cluster, or bring it to what the file says', '--yes', LIMIT, NO_SERVICES),
  starts('rollback', 'undo the latest run, after showing how', ''),
  {
    name: 'status',
    description: 'show the hosts, their health, etcd, certificates, the last backup and the open run',
    example: '--json',
    load: async () => (await import('./status.js')).status,
  },
  {
    name: 'history',
    description: 'list past runs, with who approved what',
    load: async () => (await import('./history.js')).history,
  },
  {
    name: 'report',
    description: 'write one HTML page of a run: its timeline, approvals, retries and changes',
    example: '--run 3 --out run.html',
    options: [
      option('--run <number>', "its number in history, or Temporal's ID (default: the latest)").argParser(
        numberOrRunId,
      ),
      option('--out <file>', 'where to write (default: CLUSTER-run-NUMBER.html)'),
    ],
    load: async () => (await import('./report/index.js')).report,
  },
  {
    name: 'logs',
    description: "show what a failure's message withholds: pods' and daemons' logs, Helm's and the API server's words",
    example: '--run 3',
    options: [
      option(
        '--run <number>',
        "its number in history, or Temporal's ID (default: the latest that withheld any)",
      ).argParser(numberOrRunId),
      option('--host <name>', 'read from this host, in place of the control planes'),
      option('--plan', 'make the plan again, and show what it withholds').conflicts(['run', 'host']),
    ],
    load: async () => (await import('./logs.js')).logs,
  },
  {
    name: 'bundle',
    description: 'gather binaries, images and charts, so that apply downloads nothing',
    example: '--out artifacts --arch amd64,arm64',
    options: [
      option('--out <directory>', 'where (default: kubernetes.artifacts.directory)'),
      option('--arch <names>', "the hosts' architectures (default: amd64)").argParser(
        someOf(['amd64', 'arm64'], 'The architectures'),
      ),
      option('--via <versions>', 'more releases, for an upgrade to go through').argParser(commaList),
      option('--image <name>', 'one more image (repeatable)').argParser(repeated),
      option('--kubernetes-url <url>', "a mirror of Kubernetes' releases").argParser(baseUrl),
      option('--etcd-url <url>', "a mirror of etcd's releases").argParser(baseUrl),
    ],
    load: async () => (await import('./bundle.js')).bundle,
  },
  {
    name: 'watch',
    description: 'follow the open run, or show how the last one ended',
    load: async () => (await import('./control.js')).watch,
  },
  signals('pause', 'hold the run before its next step', '--reason "checking cp1"'),
  signals('resume', 'let a paused run go on', ''),
  signals('approve', 'open the gate at which the run waits', '--gate control-plane-3fa91c0d27b4', GATE),
  signals('reject', 'refuse the gate at which the run waits', '--reason "not today"', GATE),
  {
    name: 'cancel',
    description: 'stop the run and roll it back',
    options: [option('--detach', 'do not wait for the rollback')],
    load: async () => (await import('./control.js')).cancel,
  },
  {
    name: 'kubeconfig',
    description: 'print a kubeconfig with a new client certificate',
    example: '--user ana --lifetime 8h > ana.kubeconfig',
    options: [
      option('--user <name>', 'the user (default: your login name)'),
      option('--group <name>', 'a group, in place of slipway:admins (repeatable)').argParser(repeated),
      option('--lifetime <duration>', 'how long it is valid').argParser(duration).default(86_400, '24h'),
      option('--tunnel', 'reach the API server over SSH, through any bastion, until Ctrl-C'),
      option('--port <port>', "the tunnel's port on 127.0.0.1 (default: a free one)").argParser(port),
    ],
    load: async () => (await import('./kubeconfig.js')).kubeconfig,
  },
  starts(
    'upgrade',
    "take the cluster to the file's versions, one minor at a time",
    '--canary',
    LIMIT,
    CANARY,
    option('--via <versions>', 'the releases to go through (default: the newest of each minor)').argParser(commaList),
  ),
  starts(
    'maintain',
    'drain each node, run a command, reboot it and put it back',
    '--command "apt-get -y upgrade"',
    LIMIT,
    CANARY,
    option('--command <script>', 'a shell script to run as root on each drained host'),
    option('--no-reboot', 'do not reboot'),
  ),
  {
    ...starts(
      'certs',
      'list when certificates expire, or renew them',
      '--renew',
      option('--renew', 'renew them all, restarting services in turns'),
      option('--due', 'renew only those with 30 days or less left'),
    ),
    load: async () => (await import('./certs.js')).certs,
  },
  starts(
    'backup',
    "write etcd's data, the keys and the record to one archive",
    '--to backups',
    option('--to <directory>', 'where, in place of backup.to.directory'),
    option('--no-encrypt', 'leave the archive unencrypted'),
  ),
  starts(
    'restore',
    'bring a cluster back, in place or on fresh hosts',
    '--from backups/prod-20260101T020000Z.tar.age',
    option('--from <archive>', 'from a backup'),
    option('--survivor <host>', "from one control-plane host's own data, when quorum is lost"),
    option('--before-upgrade', 'from the snapshot that the last upgrade took'),
  ),
  starts(
    'drift',
    'compare the cluster, and the file, with the record',
    '--repair',
    option('--repair', 'put right what differs, deleting nothing'),
    option('--exit-code', 'exit 3 if the cluster or the file differs from the record'),
  ),
  starts('defragment', 'give back the space that etcd does not use, one member at a time', ''),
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
    load: async () => (await import('./schedule.js')).schedule,
  },
  starts('reset', 'destroy the cluster, and remove what Slipway put on its hosts', ''),
];

export function addClusterCommands(program: Command): void {
  for (const { name, description, example = '', options = [], load } of COMMANDS) {
    const command = program
      .command(name)
      .argument('<file>', 'the cluster file')
      .description(description)
      .addHelpText('after', `\nExample:\n  slipway ${name} cluster.yaml ${example}`.trimEnd())
      .action(async (path: string, flags: Flags) => {
        const file = await (await import('../config/index.js')).loadClusterFile(path);
        file.spec.run.waive = [...new Set([...file.spec.run.waive, ...(flags.waive ?? [])])];
        try {
          process.exitCode = await (await load())(file, { ...flags, file: path });
        } catch (error) {
          if (error instanceof SlipwayError) error.message = naming(path, error.message);
          throw error;
        }
      });
    for (const each of [...options, option('--json', 'print the result as JSON, and all else on stderr')])
      command.addOption(each);
  }
}
