import { LOGS } from '../../render/binaries.js';
import { UNDONE_DATA } from '../../render/paths.js';
import type { JournalEntry, PathState } from '../../schemas/stored/host.js';
import type { Change } from '../remote/change.js';
import type { Operation } from '../remote/commit.js';
import { firstRecords } from '../remote/journal.js';
import { STATE } from '../remote/script.js';
import { satisfies } from './compare-paths.js';
import { inStoppingOrder, stopForGood, wasRunning } from './compare-services.js';
import { INVENTORY, originalOf, type Observation, type Question } from './observe.js';

type Entry<Kind extends JournalEntry['kind']> = Extract<JournalEntry, { kind: Kind }>;

/** A service that worked before has no first start to get through. */
const HEALTH_SECONDS = 90;

/** These exit when they cannot renew their lease, and systemd starts them again. */
const LEASEHOLDERS = ['kube-controller-manager', 'kube-scheduler'];
const NEED_API = [...LEASEHOLDERS, 'kube-api-proxy', 'kube-virtual-ip', 'kube-proxy'];

export function undoQuestions(entries: JournalEntry[]): Question[] {
  const asked = entries.flatMap((entry): Question[] => {
    if (entry.kind === 'path')
      return [`${(entry.before.digest ?? entry.after.digest) ? 'digest' : 'presence'}\t${entry.path}`];
    if (entry.kind === 'data') return [`presence\t${entry.path}/member`];
    if (entry.kind === 'service') return [`unit\t${entry.name}`];
    return entry.kind === 'sysctl' ? [`sysctl\t${entry.name}`] : [];
  });
  return [...asked, ...LEASEHOLDERS.map((name): Question => `unit\t${name}`)];
}

function change(action: Change['action'], subject: string, ...operations: Operation[]): Change {
  return { action, subject, operations, undo: [] };
}

function undoPath(
  seen: Observation,
  { path, before, after, kept }: Entry<'path'>,
  written: PathState[],
  run: number,
): Change[] {
  const now = seen.path(path);
  if (satisfies(now, before)) return [];
  if (!kept && LOGS.includes(path)) return [];
  // Somebody has put a directory in place of the file.
  if (now.type === 'directory' && after.type !== 'directory') return [];
  if (now.type === 'directory' || before.type === 'directory') {
    return before.mode === undefined
      ? [change('remove', `${path}/`, ['remove_directory', path])]
      : [change('restore', `${path}/`, ['directory', path, before.mode.toString(8)])];
  }
  const undone = kept ? change('restore', path, ['restore', path, kept]) : change('remove', path, ['remove', path]);
  if (path === INVENTORY || now.type === 'absent' || written.some((state) => satisfies(now, state))) return [undone];
  const rescue: Operation = ['rescue', path, `${STATE}/overwritten/${run}${path}`];
  const why = 'changed by someone since';
  return [{ ...undone, why, loss: true, fingerprint: JSON.stringify(now), operations: [rescue, ...undone.operations] }];
}

/**
 * The inventory is going to list the path again, so the file that was given back is kept again, with any edit. That
 * holds even where the edit is spared.
 */
function keepAgain(seen: Observation, { path, before, after, givenBack }: Entry<'path'>): Change[] {
  const now = seen.path(path);
  const isTheirs = ['file', 'link'].includes(now.type) && (satisfies(now, after) || !satisfies(now, before));
  return givenBack && isTheirs ? [change('update', INVENTORY, ['keep', path, originalOf(path)])] : [];
}

/** Out of etcd's sight, so that the host is free for any cluster. First by a rename, which needs no free space. */
function setAside(seen: Observation, { path }: Entry<'data'>, run: number): Change[] {
  const [data, aside] = [`${path}/member`, `${path}/${UNDONE_DATA}${run}`];
  if (seen.path(data).type === 'absent') return [];
  const kept = `${STATE}-kept/etcd-run-${run}`;
  const moved = change(
    'set',
    `etcd's data aside in ${kept}`,
    ['set_aside', data, aside],
    ['move_if_room', aside, kept],
  );
  return [{ ...moved, why: `or in ${aside}, if there is no room` }];
}

/** A directory stays if a service or a person has put something in it. Each must come after what it holds. */
function withoutUsedDirectories(seen: Observation, changes: Change[]): Change[] {
  const gone = new Set<string>();
  return changes.filter(({ action, subject }) => {
    if (action !== 'remove') return true;
    const path = subject.replace(/\/$/, '');
    const isLeft = (entry: string): boolean => !gone.has(entry) && !entry.endsWith('.slipway-new');
    return !seen.entries(path).some(isLeft) && gone.add(path);
  });
}

function stopService(seen: Observation, entry: Entry<'service'>, forGood: boolean): Change[] {
  const { name, enabled } = entry;
  const [now, ran] = [seen.unit(name), wasRunning(entry)];
  const operations: Operation[] = [];
  if (now.enabled && !enabled) operations.push(['disable', name]);
  if (!now.dead && !ran) operations.push(...(forGood ? stopForGood(name) : [['stop', name] satisfies Operation]));
  return operations.length > 0 ? [{ ...change('stop', name, ...operations), disruptive: now.active && !ran }] : [];
}

/**
 * The changes that put a host back. All files return before any service starts, because a service's inputs come from
 * several steps. `spared` names the losses that were not approved.
 */
export function undoChanges(
  seen: Observation,
  entries: JournalEntry[],
  run: number,
  spared: (loss: Change) => boolean,
): Change[] {
  const first = firstRecords(entries);
  const newestFirst = first.toReversed();
  const services = first.filter((entry) => entry.kind === 'service');
  const written = (path: string): PathState[] =>
    entries.flatMap((each) => (each.kind === 'path' && each.path === path ? [each.after] : []));
  const isNew = ({ name }: Entry<'service'>): boolean =>
    first.some(
      (entry) => entry.kind === 'path' && entry.path.endsWith(`/${name}.service`) && entry.before.type === 'absent',
    );

  const stops = inStoppingOrder(services, ({ name }) => name).flatMap((entry) =>
    stopService(seen, entry, isNew(entry)),
  );
  const keeps = first.flatMap((entry) => (entry.kind === 'path' ? keepAgain(seen, entry) : []));
  const restores = newestFirst
    .flatMap((entry): Change[] => {
      if (entry.kind === 'path') return undoPath(seen, entry, written(entry.path), run);
      if (entry.kind === 'data') return setAside(seen, entry, run);
      if (entry.kind === 'sysctl' && seen.sysctl(entry.name) !== entry.before) {
        return [change('set', `${entry.name} = ${entry.before}`, ['sysctl', entry.name, entry.before])];
      }
      return [];
    })
    .filter((each) => !(each.loss && spared(each)));
  const podStops = first.flatMap((entry) =>
    entry.kind === 'pod' &&
    !entry.running &&
    restores.some(({ action, subject }) => action === 'remove' && subject.endsWith(`/${entry.name}.manifest`))
      ? [
          {
            ...change('stop', entry.name, ['await_no_pod', entry.name, HEALTH_SECONDS]),
            disruptive: seen.pod(entry.name).length > 0,
          },
        ]
      : [],
  );
  // etcd first, since the others need it.
  const podStarts = first
    .filter((entry) => entry.kind === 'kubeadm-pod')
    .sort((a, b) => a.name.localeCompare(b.name))
    .map(({ name, url }) => ({
      ...change('start', name, ['await_kubeadm_pod', name, url, 2 * HEALTH_SECONDS]),
      why: "kubeadm's pod",
    }));
  const files = withoutUsedDirectories(seen, restores);
  return [...stops, ...keeps, ...files, ...podStops, ...restarts(seen, first), ...podStarts];
}

/** Whatever ran before runs again, with the inputs that it had. */
function restarts(seen: Observation, first: JournalEntry[]): Change[] {
  const restored = first.flatMap((entry) => (entry.kind === 'path' ? [entry.path] : []));
  const journalled = first.flatMap((entry) => (entry.kind === 'service' ? [entry.name] : []));
  // These the run did not get to restart, but a crash or a reboot may have, with a file that is now going back.
  const bystanders = seen.notedServices().flatMap(([name, inputs]): JournalEntry[] => {
    const affected =
      !journalled.includes(name) && seen.unit(name).active && inputs.some((path) => restored.includes(path));
    return affected ? [{ kind: 'service', name, active: true, enabled: false }] : [];
  });
  const before = new Map(
    first.flatMap((entry) => (entry.kind === 'path' ? [[entry.path, entry.before.digest] as const] : [])),
  );
  const each = [...bystanders, ...first].flatMap(
    (entry): { name: string; working: boolean; start: Operation[]; wait?: Operation }[] => {
      if (entry.kind === 'pod' && entry.running) {
        const { name, running } = entry;
        const working = seen.pod(name).length > 0 && seen.healthy(name);
        return working && seen.pod(name).join() === running
          ? []
          : [{ name, working, start: [], wait: ['await_pod', name, running, HEALTH_SECONDS] }];
      }
      if (entry.kind !== 'service' || !wasRunning(entry)) return [];
      const { name } = entry;
      const now = seen.unit(name);
      const working = now.active && seen.healthy(name);
      const stale = [...(now.startedWith ?? [])].some(
        ([path, digest]) => before.has(path) && before.get(path) !== digest,
      );
      if (working && !stale && (now.enabled || !entry.enabled)) return [];
      // It may have been failing all along, so only the proof asks whether it works.
      if (entry.restarting)
        return [
          {
            name,
            working,
            start: [
              ['stop', name],
              ['resume', name, String(entry.enabled), 'true'],
            ],
          },
        ];
      const enable: Operation[] = entry.enabled && !now.enabled ? [['enable', name]] : [];
      return [
        { name, working, start: [...enable, ['start', name, 'if-noted']], wait: ['await', name, HEALTH_SECONDS] },
      ];
    },
  );
  // These cannot be healthy without an API server, which may be down for reasons that are not this host's to mend.
  const restartsApi = each.some(({ name }) => ['etcd', 'kube-apiserver'].includes(name));
  const cutOff = !seen.healthy('kube-api-proxy') || (!seen.healthy('kube-apiserver') && !restartsApi);
  const shaken = LEASEHOLDERS.filter((name) => restartsApi && !journalled.includes(name) && !seen.unit(name).dead);
  const waits = [
    ...each.filter(({ name }) => !(cutOff && NEED_API.includes(name))).flatMap(({ wait }) => (wait ? [wait] : [])),
    ...shaken.map((name): Operation => ['await', name, HEALTH_SECONDS]),
  ];
  // All start before any is waited for, so that one which fails does not keep the others on the wrong files.
  return each.map(({ name, working, start }, index) => ({
    ...change(working ? 'restart' : 'start', name, ...start, ...(index === each.length - 1 ? waits : [])),
    disruptive: working,
  }));
}
