import { quote } from 'shell-quote';
import type { RunStatus } from '../client/index.js';
import {
  byExpiry,
  describeServices,
  readCertificates,
  readStatus,
  type ClusterStatus,
  type HostStatus,
} from '../client/status.js';
import { WAYS_ON } from '../policy/adoption.js';
import { commandOf } from '../policy/kinds.js';
import { describeKept, describeUnfinished } from '../policy/outcome.js';
import { describeRotation } from '../policy/rotation.js';
import { describeTime, linesOfFindings } from '../policy/wording.js';
import { InputError } from '../schemas/failure.js';
import type { Action } from './command.js';
import { counted, lasting, mebibytes } from '../policy/words.js';
import { table, type Line } from './output.js';
import { describeHold } from './progress.js';
import { starter } from './start.js';

const DAY_MS = 86_400_000;
/** From here on, `apply` renews a certificate. */
const DUE_DAYS = 30;
const NEARLY_FULL = 0.8;
const NOT_HEALTHY = 3;

function hostRow({ name, role, address, ready, version }: HostStatus, services: string): string[] {
  return [name, role, address, ready === undefined ? '-' : ready ? 'Ready' : 'NotReady', version ?? '-', services];
}

function hostLines({ name, built, version, healthy, unfinished, hosts }: ClusterStatus): Line[] {
  const verdict = healthy ? 'healthy' : unfinished ? `${unfinished.what} unfinished` : 'NOT healthy';
  const [heading = '', ...rows] = table([
    ['HOST', 'ROLE', 'ADDRESS', 'NODE', 'VERSION', 'SERVICES'],
    ...hosts.map((host) => hostRow(host, describeServices(host, built))),
  ]);
  return [
    built
      ? [healthy ? 'green' : 'red', `${name}: Kubernetes ${version}, ${verdict}`]
      : ['yellow', `${name}: not built, or no control plane answers`],
    ['bold', heading],
    ...hosts.map(({ ready, unhealthy, error }, index): Line => {
      const ails = ready === false || unhealthy.length > 0 || error !== undefined;
      return [ails ? 'red' : undefined, rows[index] ?? ''];
    }),
  ];
}

function evidenceLines({ built, healthy, proved, findings, unchecked }: ClusterStatus, path: string): Line[] {
  if (!built) return [];
  const command = (name: string): string => `slipway ${name} ${quote([path])}`;
  return [
    ...linesOfFindings(findings).map((line): Line => ['red', line]),
    ...(healthy ? [] : [[undefined, `For the likely causes: ${command('diagnose')}`] satisfies Line]),
    ...unchecked.map((line): Line => [undefined, `Not checked: ${line}.`]),
    ...(proved ? [] : [[undefined, `To check those too: ${command('status')} --prove`] satisfies Line]),
  ];
}

function etcdLines({ etcd }: ClusterStatus): Line[] {
  if (!etcd) return [[undefined, 'etcd: external']];
  if (etcd.members.length === 0) return [['red', `etcd ${etcd.version}: no member tells its size`]];
  return etcd.members.map(({ host, bytes, usedBytes, quotaBytes }) => [
    bytes > NEARLY_FULL * quotaBytes ? 'red' : undefined,
    `etcd ${etcd.version} on ${host}: ${mebibytes(bytes)} of ${mebibytes(quotaBytes)}, ${mebibytes(usedBytes)} in use`,
  ]);
}

function certificateLines({ hosts }: ClusterStatus): Line[] {
  const [first] = hosts.flatMap(({ certificate }) => certificate ?? []).sort(byExpiry);
  if (!first) return [];
  const days = Math.floor((Date.parse(first.expiresAt) - Date.now()) / DAY_MS);
  const when = `${first.expiresAt.slice(0, 10)} (${first.name} on ${first.host})`;
  if (days < 0) return [['red', `Certificates: the first EXPIRED on ${when}. Run slipway certs --renew.`]];
  const text = `Certificates: the first expires in ${counted(days, 'day')}, on ${when}`;
  return [[days <= DUE_DAYS ? 'yellow' : undefined, text]];
}

const rotationLines = ({ rotation }: ClusterStatus): Line[] =>
  (rotation ? describeRotation(rotation) : []).map((line) => ['yellow', line]);

const adoptionLines = ({ held, unfinished }: ClusterStatus): Line[] =>
  (held && !unfinished ? ['It was adopted from kubeadm, and can still be given back.', ...WAYS_ON] : []).map((line) => [
    'yellow',
    line,
  ]);

function backupLines({ etcd, lastBackup }: ClusterStatus): Line[] {
  if (!lastBackup) return etcd ? [['yellow', 'Last backup: none']] : [];
  const { createdAt, machine, path, bytes } = lastBackup;
  const age = lasting(Date.now() - Date.parse(createdAt));
  return [[undefined, `Last backup: ${age} ago, ${mebibytes(bytes)}, ${path} on ${machine}`]];
}

const ELSEWHERE =
  'This Temporal server does not have that run open. If no other will finish it, add --take-over to the next command.';

function runLines({ lastRun, unfinished }: ClusterStatus, open: RunStatus | undefined, path: string): Line[] {
  if (!open) {
    if (!lastRun) return [];
    const { number, workflow, by, startedAt, outcome } = lastRun;
    return [
      [undefined, `Last run: ${number} (${commandOf(workflow)}) by ${by} at ${describeTime(startedAt)}, ${outcome}`],
      ...[
        ...(outcome === 'running' ? [ELSEWHERE] : describeKept(lastRun)),
        ...(unfinished ? describeUnfinished(unfinished) : []),
      ].map((line): Line => ['yellow', line]),
    ];
  }
  const { summary, workflow, startedAt } = open;
  const doing = summary ? `${summary.state} at ${summary.step}` : 'waiting for a Temporal worker';
  return [
    [
      'bold',
      `Open run: ${commandOf(workflow)} by ${summary?.by ?? 'someone'} since ${describeTime(startedAt)}, ${doing}`,
    ],
    ...(summary ? describeHold(summary, path) : []).map((line): Line => ['yellow', line]),
    ...(summary?.ignoredSignals ?? []).map(({ signal, why }): Line => [undefined, `Ignored ${signal}: ${why}`]),
  ];
}

export const status: Action = async ({ spec, path }, flags, out) => {
  const { run, ...cluster } = await readStatus(spec, flags.prove);
  const upkeep = cluster.built
    ? [etcdLines, certificateLines, rotationLines, adoptionLines, backupLines].flatMap((lines) => lines(cluster))
    : [];
  for (const line of [
    ...hostLines(cluster),
    ...evidenceLines(cluster, path),
    ...upkeep,
    ...runLines(cluster, run, path),
  ])
    out.tell(...line);
  out.warn(cluster.warnings);
  out.result({ ...cluster, run: run && { ...run.summary, runId: run.runId, startedAt: run.startedAt } });
  return flags.exitCode && !cluster.healthy ? NOT_HEALTHY : 0;
};

export const certs: Action = async (file, flags, out) => {
  if (flags.renew) return (await starter('certs')(file, flags, out)) ?? 0;
  if (flags.due ?? flags.plan) throw new InputError('--due and --plan go with --renew.');
  if (flags.expect ?? flags.format ?? flags.summary)
    throw new InputError('--expect, --format and --summary go with --renew.');
  const { certificates, warnings } = await readCertificates(file.spec);
  const rows = certificates.map(({ host, name, expiresAt }) => {
    const left = Date.parse(expiresAt) - Date.now();
    return [host, name, expiresAt.slice(0, 10), left > 0 ? `${Math.floor(left / DAY_MS)} days` : 'EXPIRED'];
  });
  out.tell(undefined, ...table([['HOST', 'CERTIFICATE', 'EXPIRES', 'LEFT'], ...rows]));
  out.warn(warnings);
  out.result({ certificates, warnings });
  return certificates.length === 0 && warnings.length > 0 ? 1 : 0;
};
