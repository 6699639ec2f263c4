// The commands that plan, start and steer runs.
import type { Option } from 'commander';
import { commandOf } from '../policy/kinds.js';
import type { RunName } from '../schemas/protocol/inputs.js';
import type { SignalName } from '../schemas/protocol/run.js';
import { WAIVABLE_CHECKS } from '../schemas/steps.js';
import { KEY_PARTS } from '../schemas/stored/key-parts.js';
import { option, type Action, type Definition } from './command.js';
import { commaList, digest, someOf } from './parsers.js';

const checks = someOf(WAIVABLE_CHECKS, 'The checks that can be waived');
const BY = option('--by <name>', 'who is recorded as having done it (default: you)');
const WAIVE = option('--waive <checks>', 'preflight checks to go on in spite of', checks);
const LIMIT = option('--limit <names>', 'only these hosts and groups, with commas between', commaList);
const NO_SERVICES = option('--no-services', 'write files, start nothing and call no API');
const CANARY = option('--canary', 'wait for approval after the first host');
const GATE = option('--gate <id>', 'the gate that you have read; needed to approve what cannot be undone');
const REASON = option('--reason <text>', 'why, for the record');
const TAKE_OVER = option('--take-over', 'take the cluster from a run that is open on another Temporal server');
const VIA = option('--via <versions>', 'the releases to go through (default: the newest of each minor)', commaList);
const LAYOUT = [
  option('--format <format>', 'how to print the plan; markdown is for a pull request').choices(['text', 'markdown']),
  option('--summary', 'print the plan on one screen, with no diffs'),
];
const EXPECT = option('--expect <digest>', 'do what the plan with this digest showed, or nothing', digest).conflicts(
  'plan',
);
const NOTE = option('--note <text>', "for the cluster's history, such as a commit");
const STARTING = [
  option('--plan', 'show what it would do, and stop'),
  ...LAYOUT,
  option('--yes', 'do not ask first, and approve deletions and overwrites'),
  TAKE_OVER,
  option('--detach', 'start the run and return'),
  WAIVE,
  BY,
];

function starts(name: RunName, description: string, example: string, ...options: Option[]): Definition {
  const load = async (): Promise<Action> => (await import('./start.js')).starter(name);
  const all = [...options, ...STARTING, EXPECT, ...(name === 'backup' ? [] : [NOTE])];
  return { name: commandOf(name), description, example, options: all, load };
}

function signals(name: SignalName, description: string, example: string, ...options: Option[]): Definition {
  const load = async (): Promise<Action> => (await import('./control.js')).signal(name);
  return { name, description, example, options: [...options, REASON, BY], load };
}

export const RUN_COMMANDS: Definition[] = [
  {
    name: 'plan',
    description: 'show what apply would change, or upgrade if the file has a new version',
    example: '--exit-code',
    options: [
      option('--exit-code', 'exit 3 if there are changes'),
      ...LAYOUT,
      LIMIT,
      NO_SERVICES,
      VIA,
      TAKE_OVER,
      WAIVE,
      option('--by <name>', 'who would apply it (default: you)'),
    ],
    load: async () => (await import('./plan.js')).planner(),
  },
  starts('bootstrap', 'build the cluster, or bring it to what the file says', '--yes', LIMIT, NO_SERVICES),
  starts('rollback', 'undo the latest run, after showing how', ''),
  starts('upgrade', "take the cluster to the file's versions, one minor at a time", '--canary', LIMIT, CANARY, VIA),
  starts(
    'maintain',
    'drain each node, run a command, reboot it and put it back',
    '--command "apt-get -y upgrade"',
    LIMIT,
    CANARY,
    option('--command <script>', 'a shell script to run as root on each drained host'),
    option('--no-reboot', 'do not reboot'),
    option('--no-output', 'do not show what the command prints, which may hold a secret'),
  ),
  {
    ...starts(
      'certs',
      'list when certificates expire, or renew them',
      '--renew',
      option('--renew', 'renew them all, restarting services in turns'),
      option('--due', 'renew only those with 30 days or less left'),
    ),
    load: async () => (await import('./status.js')).certs,
  },
  starts(
    'rotate',
    'replace the CAs, the service-account key and the encryption key',
    '--until use',
    option('--keys <names>', `only these: ${KEY_PARTS.join(', ')}`, someOf(KEY_PARTS, 'The keys')),
    option('--until <phase>', 'rest after this phase').choices(['trust', 'use']),
    option('--abort', 'go back to the old keys, and drop the new ones').conflicts('keys'),
  ),
  {
    ...starts(
      'adopt',
      'take over a cluster that kubeadm built, in place',
      '--describe --out adopted.yaml',
      option('--describe', 'only read the hosts, and write the file that describes their cluster').conflicts([
        'finish',
        'abort',
        'canary',
        'plan',
        'yes',
        'detach',
        'expect',
      ]),
      option('--out <file>', 'the cluster file that --describe writes, which must not exist'),
      option('--canary', 'wait for approval after the first node').conflicts(['finish', 'abort']),
      option('--finish', "encrypt Secrets, take over DNS and kube-proxy, and remove kubeadm's files, for good"),
      option('--abort', 'give the cluster back to kubeadm').conflicts('finish'),
    ),
    load: async () => (await import('./adopt.js')).adopt,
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
  starts('reset', 'destroy the cluster, and remove what Slipway put on its hosts', ''),
  {
    name: 'watch',
    description: 'follow the open run, or show how the last one ended',
    load: async () => (await import('./control.js')).watch,
  },
  signals('pause', 'hold the run before its next step', '--reason "checking cp1"'),
  signals('resume', "let a paused run go on, with the file's run settings", '', WAIVE),
  signals('approve', 'open the gate at which the run waits', '--gate control-plane-3fa91c0d27b4', GATE),
  signals('reject', 'refuse the gate at which the run waits', '--reason "not today"', GATE),
  {
    name: 'cancel',
    description: 'stop the run, and roll it back unless run.onFailure is keep',
    options: [option('--detach', 'do not wait for the rollback'), REASON, BY],
    load: async () => (await import('./control.js')).cancel,
  },
];
