// The cluster file that `slipway init` writes.
import { Document, isScalar, visit, type YAMLMap } from 'yaml';
import { clusterSpec } from '../schemas/cluster/index.js';
import { contains, parseCidr, parseIp, splitHostPort } from '../schemas/cluster/ip.js';
import { nodeName } from '../schemas/cluster/names.js';
import { DEFAULT_VERSION, etcdFor, PINNED_RUNTIME } from '../schemas/cluster/versions.js';
import { clusterWarnings, endOfLifeWarnings } from '../schemas/cluster/warnings.js';
import { InputError } from '../schemas/failure.js';
import { describeProblem, problemsOf, type Problem } from '../schemas/issues.js';

export interface StarterOptions {
  /** Each is `[NAME=][USER@]ADDRESS[:PORT]`. Control planes come first. */
  hosts: string[];
  name: string;
  controlPlanes?: number;
  kubernetes?: string;
  /** Where an editor finds the JSON Schema. */
  schema: string;
}

export interface Starter {
  text: string;
  hosts: { name: string; address: string; role: string }[];
  warnings: string[];
}

interface Login {
  name: string | undefined;
  user: string | undefined;
  address: string;
  port: number | undefined;
}

/** With fewer hosts, three control planes would leave one worker or none. */
const HOSTS_FOR_THREE = 5;
const HOSTS_IN_DEFAULT_RANGE = 256;

const COMMENTS: Record<string, string> = {
  name: ' Also the ID of its runs in Temporal, so no two clusters may share it.',
  kubernetes: ' To upgrade, change the version and run slipway upgrade.',
  containerd: ' For the hosts that have no containerd yet. One that is there already is used and kept.',
  addons: ' Without this, nothing would enforce a NetworkPolicy, and the API server would refuse each one.',
  ssh: [
    ' The user must be root or have sudo. What is unset comes from ~/.ssh/config and ssh-agent.',
    ' A secret is named, never written, as in privateKey: { file: ~/.ssh/id_ed25519 }',
  ].join('\n'),
  hosts: ' Three control planes survive the loss of one. Add or remove a host here, then apply again.',
  network: ' These cannot be changed later, and may overlap no network that the hosts use.',
};

function parseLogin(word: string): Login {
  // A directory service's user may be ana@example.com, so the last @ is the one that counts.
  const [, name, user, place = ''] = /^(?:([^=@]*)=)?(?:(.*)@)?(.*)$/s.exec(word) ?? [];
  const { host, port } = splitHostPort(place) ?? { host: place, port: undefined };
  return { name, user, address: parseIp(host)?.toString() ?? host, port };
}

/** A host's own name where it has one that no other has, and otherwise cp1, cp2… or w1, w2… */
function namesOf(logins: Login[], controlPlanes: number): string[] {
  const own = logins.map(
    ({ name, address }) =>
      name ?? (parseIp(address) ? undefined : nodeName.safeParse(address.toLowerCase().split('.')[0]).data),
  );
  const taken = new Set(own);
  return own.map((name, index) => {
    if (name !== undefined && (logins[index]?.name === name || own.indexOf(name) === own.lastIndexOf(name)))
      return name;
    const [prefix, first] = index < controlPlanes ? ['cp', index + 1] : ['w', index - controlPlanes + 1];
    let number = first;
    while (taken.has(`${prefix}${number}`)) number++;
    taken.add(`${prefix}${number}`);
    return `${prefix}${number}`;
  });
}

/** The usual ranges, unless the hosts are inside them, too many for them, or on IPv6. */
function rangesFor(logins: Login[]): { podCidr: string; serviceCidr: string } {
  const ips = logins.flatMap(({ address }) => parseIp(address) ?? []);
  if (ips[0]?.kind() === 'ipv6') return { podCidr: 'fd00:10:244::/48', serviceCidr: 'fd00:10:96::/112' };
  const isFree = (text: string): boolean => {
    const range = parseCidr(text);
    return !ips.some((ip) => range && contains(range, ip));
  };
  const firstFree = (usual: string, ...others: string[]): string => [usual, ...others].find(isFree) ?? usual;
  return {
    podCidr:
      logins.length > HOSTS_IN_DEFAULT_RANGE
        ? firstFree('10.128.0.0/11', '100.96.0.0/11')
        : firstFree('10.244.0.0/16', '172.28.0.0/16', '100.96.0.0/16'),
    serviceCidr: firstFree('10.96.0.0/12', '172.29.0.0/16', '100.64.0.0/16'),
  };
}

function fieldsOf({ hosts: words, name, kubernetes = DEFAULT_VERSION, ...options }: StarterOptions): object {
  const { controlPlanes = words.length >= HOSTS_FOR_THREE ? 3 : 1 } = options;
  if (controlPlanes > words.length) {
    throw new InputError(
      `--control-planes ${controlPlanes} is more than the hosts given. Name more, or ask for fewer.`,
    );
  }
  const logins = words.map(parseLogin);
  const names = namesOf(logins, controlPlanes);
  const common = <Key extends 'user' | 'port'>(key: Key): Login[Key] | undefined =>
    logins.every((login) => login[key] === logins[0]?.[key]) ? logins[0]?.[key] : undefined;
  const ssh = { user: common('user'), port: common('port') };
  const hosts = logins.map(({ address, user, port }, index) => {
    const own = { user: user === ssh.user ? undefined : user, port: port === ssh.port ? undefined : port };
    return {
      name: names[index],
      address,
      role: index < controlPlanes ? 'control-plane' : 'worker',
      ssh: (own.user ?? own.port) === undefined ? undefined : own,
    };
  });
  const head = { apiVersion: 'slipway/v1', kind: 'Cluster', name, kubernetes: { version: kubernetes } };
  const pinned = { etcd: { version: etcdFor(kubernetes) }, containerd: PINNED_RUNTIME };
  return { ...head, ...pinned, ssh, hosts, network: rangesFor(logins), addons: { networkPolicies: { enabled: true } } };
}

/** In terms of the command line, since there is no file yet. */
function describe(problem: Problem, words: string[]): string {
  const [field, index, ...rest] = problem.path;
  if (field === 'hosts' && typeof index === 'number')
    return `${JSON.stringify(words[index])}: ${describeProblem({ ...problem, path: rest })}`;
  const flag = field === 'name' || field === 'kubernetes';
  return flag ? `--${field}: ${describeProblem({ ...problem, path: [] })}` : describeProblem(problem);
}

function write(fields: object, schema: string): string {
  const document = new Document(fields, { compat: 'yaml-1.1' });
  document.commentBefore = ` yaml-language-server: $schema=${schema}`;
  for (const { key } of (document.contents as YAMLMap).items) {
    if (!isScalar(key)) continue;
    key.commentBefore = COMMENTS[String(key.value)];
    key.spaceBefore = key.commentBefore !== undefined;
  }
  visit(document, {
    Seq(_, { items }) {
      for (const host of items) (host as YAMLMap).flow = true;
    },
  });
  // With no braces, a field can be added below.
  return document.toString({ lineWidth: 0, singleQuote: true }).replace(/^ssh: \{\}$/m, 'ssh:');
}

/** Refuses arguments that would not make a valid file. */
export function starterFile(options: StarterOptions): Starter {
  const fields = fieldsOf(options);
  const { data: spec, error } = clusterSpec.safeParse(fields);
  const lines = (problems: Problem[]): string[] => problems.map((problem) => describe(problem, options.hosts));
  if (error) throw new InputError(lines(problemsOf(error)).join('\n'));
  return {
    text: write({ ...fields, kubernetes: { version: spec.kubernetes.version } }, options.schema),
    hosts: spec.hosts.map(({ name, address, role }) => ({ name, address, role })),
    warnings: lines([...clusterWarnings(spec), ...endOfLifeWarnings(spec)]),
  };
}
