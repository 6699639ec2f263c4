// What is known of a cluster right now, and what in that needs a person.
import type { RunStatus } from '../../client/index.js';
import type { Seen } from '../../client/reading.js';
import { byExpiry, type ClusterStatus } from '../../client/status.js';
import { naming } from '../../client/text.js';
import type { WatchedCluster } from '../../client/watched.js';
import { commandOf } from '../../policy/kinds.js';
import { describeUnfinished } from '../../policy/outcome.js';
import { linesOfFindings } from '../../policy/wording.js';
import { counted, lasting } from '../../policy/words.js';
import { END_OF_LIFE, minorOf } from '../../schemas/cluster/versions.js';
import { pathOfRun } from '../../schemas/protocol/notice.js';

const DAY_MS = 86_400_000;
/** From here on, `apply` renews a certificate. */
const DUE_DAYS = 30;
const TEMPORAL_MS = 400;
const BAD_ENDINGS = ['failed', 'partly-rolled-back', 'abandoned'];

export interface Need {
  cluster: string;
  /** A run that waits comes before all else. */
  waits: boolean;
  title: string;
  lines: string[];
  /** The page that tells more. */
  path: string;
}

export interface Glance {
  name: string;
  file: string;
  status: Seen<ClusterStatus>;
  latest: Seen<RunStatus | undefined>;
  health: { state: string; text: string };
  facts: [name: string, value: string | undefined][];
  needs: Need[];
}

export const ago = (time: string | number): string =>
  `${lasting(Date.now() - new Date(time).getTime()).replace(/\.\d s/, ' s')} ago`;

function firstExpiry({ hosts }: ClusterStatus): number | undefined {
  const [first] = hosts.flatMap(({ certificate }) => certificate ?? []).sort(byExpiry);
  return first && Math.floor((Date.parse(first.expiresAt) - Date.now()) / DAY_MS);
}

const expiryText = (days: number): string => (days < 0 ? 'EXPIRED' : `${counted(days, 'day')} left`);

function supportText(version: string): string {
  const end = END_OF_LIFE[minorOf(version)];
  return end ? `${Date.parse(end) + DAY_MS < Date.now() ? 'ENDED' : 'until'} ${end}` : 'no end announced';
}

function factsOf(status: ClusterStatus | undefined): Glance['facts'] {
  if (!status?.built) return [];
  const { version, hosts, lastBackup, etcd } = status;
  const days = firstExpiry(status);
  return [
    ['Kubernetes', version],
    ['Support', version && supportText(version)],
    ['Nodes Ready', `${hosts.filter(({ ready }) => ready).length} of ${hosts.length}`],
    ['Certificates', days === undefined ? undefined : expiryText(days)],
    ['Last backup', lastBackup ? ago(lastBackup.createdAt) : etcd && 'none'],
  ];
}

function healthOf({ value, error }: Seen<ClusterStatus>): Glance['health'] {
  if (error) return { state: 'failed', text: 'not known' };
  if (!value) return { state: 'idle', text: 'reading the hosts' };
  if (value.unfinished) return { state: 'unfinished', text: `${value.unfinished.what} unfinished` };
  if (value.built)
    return value.healthy ? { state: 'succeeded', text: 'healthy' } : { state: 'failed', text: 'NOT healthy' };
  return value.hosts.some((host) => host.error)
    ? { state: 'failed', text: 'no answer' }
    : { state: 'idle', text: 'not built' };
}

function ailments({ hosts, findings }: ClusterStatus): string[] {
  const ofHosts = hosts.flatMap(({ name: host, ready, unhealthy, error }) => {
    const message =
      error ?? (unhealthy.length > 0 ? `not healthy: ${unhealthy.join(', ')}` : ready ? undefined : 'not Ready');
    return message ? [{ host: message.startsWith(`${host} (`) ? undefined : host, message }] : [];
  });
  return linesOfFindings([...ofHosts, ...findings]);
}

type Found = Pick<Need, 'title' | 'lines'> & Partial<Need>;

function needsOfRun(name: string, { runId, workflow, summary }: RunStatus): Found[] {
  const { gate, pause, state, by } = summary ?? {};
  const [run, path] = [`${commandOf(workflow)} by ${by}`, pathOfRun(name, runId)];
  if (!gate)
    return state === 'paused' && pause
      ? [{ waits: true, title: `${run} is paused`, lines: [`${pause.by}: ${pause.reason ?? 'no reason given'}`], path }]
      : [];
  const { restarts = [], drains = [], losses = [] } = gate.effects ?? {};
  const lines = Object.entries({ Restarts: restarts, Drains: drains, 'Cannot be undone': losses }).flatMap(
    ([title, items]) =>
      items.length > 0 ? [`${title}: ${items.slice(0, 3).join('; ')}${items.length > 3 ? '; and more' : ''}`] : [],
  );
  return [
    {
      waits: true,
      title: `${run} waits for approval of ${gate.step === 'plan' ? 'its plan' : gate.step}`,
      lines,
      path: `${path}#gate`,
    },
  ];
}

/** While a run is open, hosts are down by design, and what it has yet to do is not unfinished. */
function needsAtRest(name: string, status: ClusterStatus): Found[] {
  const { unfinished, lastRun } = status;
  if (lastRun?.outcome === 'running')
    return [
      {
        title: `run ${lastRun.number} by ${lastRun.by} is open on another Temporal server`,
        lines: [],
        path: pathOfRun(name, lastRun.number),
      },
    ];
  if (unfinished) return [{ title: `the ${unfinished.what} is unfinished`, lines: describeUnfinished(unfinished) }];
  const { state, text } = healthOf({ value: status });
  return [
    ...(state === 'failed'
      ? [{ title: text, lines: [...ailments(status), 'For the likely causes: slipway diagnose FILE'] }]
      : []),
    ...(lastRun && BAD_ENDINGS.includes(lastRun.outcome)
      ? [
          {
            title: `run ${lastRun.number} by ${lastRun.by} ended as ${lastRun.outcome}`,
            lines: [],
            path: pathOfRun(name, lastRun.number),
          },
        ]
      : []),
  ];
}

export async function glanceAt(cluster: WatchedCluster): Promise<Glance> {
  const { name } = cluster;
  const [latest, file] = await Promise.all([cluster.latest.get(TEMPORAL_MS), cluster.fileCheck.get()]);
  const status = await cluster.status.get();
  const { path } = cluster.file;
  const open = latest.value?.open ? latest.value : undefined;
  const days = status.value && firstExpiry(status.value);
  const troubles = {
    'its file is not valid': file.error,
    'its runs cannot be seen': latest.error,
    'its hosts cannot be read': status.error,
  };
  const found: Found[] = [
    ...(open ? needsOfRun(name, open) : status.value ? needsAtRest(name, status.value) : []),
    ...(days !== undefined && days <= DUE_DAYS
      ? [{ title: `certificates: ${expiryText(days)}`, lines: ['Renew them with: slipway certs FILE --renew'] }]
      : []),
    ...Object.entries(troubles).flatMap(([title, error]) => (error ? [{ title, lines: error.split('\n') }] : [])),
  ];
  const needs = found.map(({ lines, ...need }) => ({
    cluster: name,
    waits: false,
    path: `/clusters/${name}`,
    ...need,
    lines: lines.map((line) => naming(path, line)),
  }));
  return { name, file: path, status, latest, health: healthOf(status), facts: factsOf(status.value), needs };
}
