// Holds the running processes and their files against the benchmark. What the cluster file says plays no part.
import { parseArgs } from 'node:util';
import pLimit from 'p-limit';
import { parseDocument } from 'yaml';
import { BENCHMARK, CONTROLS, type Daemon, type Running } from '../../policy/benchmark.js';
import { COMPONENTS } from '../../render/binaries.js';
import { defaultsPath, kubeconfigPath, manifestPath, SSL, unitPath } from '../../render/paths.js';
import { isControlPlane } from '../../render/view.js';
import type { ClusterSpec, HostSpec } from '../../schemas/cluster/index.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Context } from '../context.js';
import { read, script, type Output } from '../remote/script.js';
import { builtState } from '../store/state.js';

const [READ_DAEMONS, READ_OWNERS] = [script('read-daemons'), script('read-owners')];
/** Given twice, each of these adds to its list. */
const LISTS = /^(authorization-mode|(en|dis)able-admission-plugins|feature-gates)$/;

export interface AuditedControl {
  id: string;
  title: string;
  /** It does not apply where no host should run its daemon, as with an external etcd. */
  result: 'pass' | 'fail' | 'not applicable';
  failures: { host: string; found: string }[];
}

export interface Audit {
  benchmark: string;
  passed: boolean;
  controls: AuditedControl[];
  /** The hosts that could not be looked at, and so pass nothing. */
  unchecked: { host: string; error: string }[];
}

/** A flag with no value is a boolean that is on. etcd also takes its flags from variables. */
export function flagsOf(args: string[], variables: string[] = []): Map<string, string> {
  const flags = new Map<string, string>();
  for (const [, name = '', value = ''] of variables.map((each) => /^ETCD_(\w+)=(.*)/s.exec(each) ?? []))
    flags.set(name.toLowerCase().replaceAll('_', '-'), value);
  const { tokens } = parseArgs({ args, strict: false, tokens: true });
  for (const [index, token] of tokens.entries()) {
    if (token.kind !== 'option') continue;
    const next = tokens[index + 1];
    const value = token.value ?? (next?.kind === 'positional' ? next.value : 'true');
    flags.set(
      token.name,
      LISTS.test(token.name) && flags.has(token.name) ? `${flags.get(token.name)},${value}` : value,
    );
  }
  return flags;
}

function daemonsOf({ etcd, kubeProxy }: ClusterSpec, host: HostSpec): Daemon[] {
  const ofControlPlane = isControlPlane(host) ? [...COMPONENTS, ...(etcd.external ? [] : ['etcd'])] : [];
  return [...ofControlPlane, 'kubelet', ...(kubeProxy.enabled ? ['kube-proxy'] : [])] as Daemon[];
}

async function runningOn(
  context: Context,
  spec: ClusterSpec,
  host: HostSpec,
  names: Daemon[],
): Promise<Map<Daemon, Running>> {
  const remote = await context.tools.connect(spec, host);
  const processes = await read(context, remote, READ_DAEMONS, { args: names });
  const wordsOf = (name: string): string[] => (processes.text(name) ?? '').split('\0').filter(Boolean);
  const found = names
    .filter((name) => wordsOf(name).length > 0)
    .map((name) => ({
      name,
      flags: flagsOf(wordsOf(name).slice(1), wordsOf(`${name} variables`)),
      definitions: processes.values('pod').includes(name) ? [manifestPath(name)] : [unitPath(name), defaultsPath(name)],
    }));
  const asked = found.flatMap(({ flags, definitions }) => [
    ...[flags.get('config') ?? []].flat().map((path) => `text\t${path}`),
    ...[...definitions, flags.get('kubeconfig') ?? [], flags.get('data-dir') ?? []]
      .flat()
      .map((path) => `one\t${path}`),
  ]);
  const stdin = [...asked, `one\t${kubeconfigPath('admin')}`, `tree\t${SSL}`].join('\n');
  const files: Output = await read(context, remote, READ_OWNERS, { stdin });
  const filesAt: Running['filesAt'] = (top) =>
    files
      .records('file')
      .flatMap(([path = '', mode = '', owner = '']) =>
        path === top || (top === SSL && path.startsWith(`${top}/`)) ? [{ path, mode: parseInt(mode, 8), owner }] : [],
      );
  const configOf = (path = ''): Running['config'] =>
    (parseDocument(files.text(path) ?? '').toJS() ?? {}) as Running['config'];
  return new Map(
    found.map(({ name, ...each }) => [name, { ...each, config: configOf(each.flags.get('config')), filesAt }]),
  );
}

export async function auditCluster(context: Context, spec: ClusterSpec): Promise<Audit> {
  const { record } = await builtState(context, spec);
  const logins = new Map(spec.hosts.map((host) => [host.name, host]));
  const unchecked: Audit['unchecked'] = [];
  const hosts = await pLimit(spec.run.concurrency).map(record.spec.hosts, async (member) => {
    const [host, names] = [logins.get(member.name) ?? member, daemonsOf(record.spec, member)];
    const running = await runningOn(context, spec, host, names).catch((error: unknown) => {
      if (!(error instanceof SlipwayError)) throw error;
      unchecked.push({ host: host.name, error: error.message });
    });
    return { host: host.name, names, running };
  });
  const controls = CONTROLS.map(({ id, title, daemon, test }): AuditedControl => {
    const concerned = hosts.filter(({ names }) => names.includes(daemon));
    const failures = concerned.flatMap(({ host, running }) => {
      const process = running?.get(daemon);
      const found = process ? test(process) : running ? `${daemon} is not running` : 'it could not be looked at';
      return found ? [{ host, found }] : [];
    });
    return {
      id,
      title,
      result: failures.length > 0 ? 'fail' : concerned.length > 0 ? 'pass' : 'not applicable',
      failures,
    };
  });
  return { benchmark: BENCHMARK, passed: controls.every(({ result }) => result !== 'fail'), controls, unchecked };
}
