// Makes daemons' logs fit to hand to someone else, in three ways, since each alone would miss something.
import { isUtf8 } from 'node:buffer';
import { isControlPlane } from '../../render/view.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import type { Settings } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import { Redactor } from '../secrets/redactor.js';
import { nameOf } from '../secrets/references.js';
import { referencesIn } from '../secrets/resolve.js';
import { readStored } from '../store/state.js';
import { list, onAnsweringServer, type HostEvidence } from './evidence.js';

/** Helm's records are large, and compressed, so that no log quotes them. */
const SECRETS = '/api/v1/secrets?fieldSelector=type!=helm.sh/release.v1';
const WORD = /[^\s,;=:"'{}[\]]{8,}/g;

/** Lines that may quote a workload, an object or a flag's value: a probe's output, a command, a webhook's refusal. */
const QUOTING =
  /\bpod="|Container|Exec[A-Z ]|\bProbe |[Ee]vent\b|denied the|is invalid|Invalid value| Body\b|\bFLAG: |"args":/;
/** How a message begins. Any other line is the rest of one, which may be such a quotation. */
const BEGINNING =
  /^(?:systemd|haproxy)\[|^(?:\S+\]: )?(?:[IWEF]\d{4} |\{"level"|time="|Error: |containerd: |flag provided|panic: )/;

/** Secrets that nobody here may know, by their shape. What a form's group holds is kept. */
const SHAPES = [
  /(\w+:\/\/)[^\s/"]+(?=@)/g,
  /()\beyJ[\w-]+\.[\w-]+\.[\w-]*/g,
  /(\b(?:Bearer|Basic) )[\w.~+/=-]{8,}/g,
  /((?:password|passwd|token|secret|signature|credential)=)[^\s"&\\]+/gi,
];

export const isShareable = (line: string): boolean => BEGINNING.test(line) && !QUOTING.test(line);

export const withoutShapes = (text: string): string =>
  SHAPES.reduce((rest, shape) => rest.replace(shape, '$1[hidden]'), text);

/** A program may quote just one line of a value, or one item of a list. */
export function addWithParts(redactor: Redactor, secret: string): void {
  for (const each of [secret, ...(secret.match(WORD) ?? [])]) redactor.add(each);
}

export interface Scrubber {
  scrub: (text: string) => string;
  /** Whether every value that a daemon may have been given is known, without which its log cannot be cleaned. */
  knowsReferences: boolean;
  warnings: string[];
}

/** Learns the values of the file's references, the cluster's keys and its Secrets. They stay in this process. */
export async function scrubberFor(context: Context, spec: ClusterSpec, hosts: HostEvidence[]): Promise<Scrubber> {
  const parts = new Redactor();
  const unknown: string[] = [];
  // A manifest's words are those of any log. Its Secrets are read from the cluster.
  const { addons, ...forHosts }: Settings = spec;
  for (const reference of referencesIn(forHosts as Settings))
    addWithParts(parts, await context.tools.read(reference).catch(() => (unknown.push(nameOf(reference)), '')));

  const reachable = spec.hosts.filter((host) => isControlPlane(host) && hosts.some(({ name }) => name === host.name));
  const [secrets] = await Promise.all([
    onAnsweringServer(context, spec, hosts, (timed, remote) => list<{ data?: object }>(timed, remote, [SECRETS])),
    readStored(context, spec, reachable),
  ]);
  for (const { data = {} } of typeof secrets === 'string' ? [] : secrets.flat())
    for (const bytes of Object.values(data).map((value) => Buffer.from(String(value), 'base64')))
      if (isUtf8(bytes)) addWithParts(parts, bytes.toString());

  const lost = `The archive has no logs, since they cannot be searched for the value of ${unknown.join(', ')}. Run this where that can be read.`;
  const unread = `The archive was not searched for the values of Kubernetes' Secrets, since ${String(secrets)}. Log lines about pods and objects are left out all the same.`;
  return {
    scrub: (text) => withoutShapes(parts.text(context.tools.redactor.text(text))),
    knowsReferences: unknown.length === 0,
    warnings: unknown.length > 0 ? [lost] : typeof secrets === 'string' ? [unread] : [],
  };
}
