import { gunzipSync, gzipSync } from 'node:zlib';
import type { z } from 'zod';
import type { KubeObject } from '../../render/object.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Scope } from '../../schemas/protocol/scope.js';
import { parseStored } from '../../schemas/stored/parse.js';
import type { Context } from '../context.js';
import { failureOf } from '../remote/said.js';
import { runScript, script, type Output } from '../remote/script.js';
import type { Remote } from '../ssh/index.js';

const READ_OBJECTS = script('read-objects');
/** How kubectl says that a kind is not served, so that no object of it exists. */
const UNSERVED = /no matches for kind/;
const CHATTER = /^(Warning: |[EWI]\d{4} |ensure CRDs are installed)/;

/** By `idOf`. */
export type Live = Map<string, KubeObject>;

/** The API group, unless it is one of Kubernetes' own. */
export function customGroupOf({ apiVersion }: KubeObject): string | undefined {
  const group = /^(.*\..*)\//.exec(apiVersion)?.[1];
  return group?.endsWith('.k8s.io') ? undefined : group;
}

export function idOf(object: KubeObject): string {
  const { kind, metadata } = object;
  const group = customGroupOf(object);
  return `${kind}${group ? `.${group}` : ''} ${metadata.namespace ? `${metadata.namespace}/` : ''}${metadata.name}`;
}

/** A custom resource is given a namespace before anyone knows whether its kind has them. */
export function find(live: Live, object: KubeObject): KubeObject | undefined {
  return live.get(idOf(object)) ?? live.get(idOf({ ...object, metadata: { name: object.metadata.name } }));
}

export const nodesIn = (live: Live): KubeObject[] =>
  [...live.values()].filter((each) => idOf(each).startsWith('Node '));

export function nameOnly({ apiVersion, kind, metadata: { name, namespace } }: KubeObject): KubeObject {
  return { apiVersion, kind, metadata: { name, namespace } };
}

/** For kubectl. Given a List, it would download every schema and do the server's validation itself. */
export const asStream = (objects: KubeObject[]): string => objects.map((each) => JSON.stringify(each)).join('\n');

/** The cluster's objects, and the control-plane host whose API server gave them. */
export interface LiveObjects {
  remote: Remote;
  objects: Live;
}

export const unanswered = ({ name }: Remote, output: Output): SlipwayError =>
  failureOf(`the API server on ${name} does not answer`, output, { transient: true });

/** Does the work on the first control-plane host that can do it. */
export async function onAnyControlPlane<T>(
  context: Context,
  scope: Scope,
  work: (remote: Remote) => Promise<T>,
): Promise<T> {
  let failure: unknown;
  for (const host of scope.controlPlanes) {
    const remote = await context.tools
      .connect(scope.settings, host)
      .catch((error: unknown) => void (failure ??= error));
    try {
      if (remote) return await work(remote);
    } catch (error) {
      if (!(error instanceof SlipwayError)) throw error;
      if (error.transient) failure = error;
      else if (error.check === 'sudo' || error.check === 'ssh') failure ??= error;
      else throw error;
    }
  }
  throw failure;
}

export function objectsPrinted(output: Output): Live {
  const documents = output
    .records('objects')
    .flatMap(([data]) => (data ? [JSON.parse(Buffer.from(data, 'base64').toString()) as KubeObject] : []));
  const objects = documents.flatMap((each) => (each.kind === 'List' ? ((each.items ?? []) as KubeObject[]) : [each]));
  return new Map(objects.map((object) => [idOf(object), object]));
}

async function readFrom(context: Context, remote: Remote, kinds: string, named: KubeObject[]): Promise<Live> {
  const stdin = asStream(named.map(nameOnly));
  const output = await runScript(context, remote, READ_OBJECTS, { args: [kinds], stdin });
  const errors = output.remarks.filter((line) => !CHATTER.test(line));
  const isExcused = errors.length > 0 && errors.every((line) => UNSERVED.test(line));
  if (output.code === 0 && (isExcused || output.records('failed').length === 0)) return objectsPrinted(output);
  throw unanswered(remote, output);
}

/** Reads every Node and Namespace, and the objects in `named`. */
export function readObjects(context: Context, scope: Scope, named: KubeObject[]): Promise<LiveObjects> {
  const others = named.filter(({ apiVersion, kind }) => apiVersion !== 'v1' || !['Node', 'Namespace'].includes(kind));
  return onAnyControlPlane(context, scope, async (remote) => ({
    remote,
    objects: await readFrom(context, remote, 'nodes,namespaces', others),
  }));
}

export async function readMore(context: Context, live: LiveObjects, named: KubeObject[]): Promise<LiveObjects> {
  return { ...live, objects: new Map([...live.objects, ...(await readFrom(context, live.remote, '', named))]) };
}

interface Condition {
  type: string;
  status: string;
  message?: string;
}

export function conditionOf(object: KubeObject | undefined, type: string): Condition | undefined {
  const { conditions = [] } = (object?.status ?? {}) as { conditions?: Condition[] };
  return conditions.find((each) => each.type === type);
}

export const readyCondition = (node: KubeObject | undefined): Condition | undefined => conditionOf(node, 'Ready');

export const isReady = (node: KubeObject): boolean => readyCondition(node)?.status === 'True';

export const isJob = ({ apiVersion, kind }: KubeObject): boolean => apiVersion === 'batch/v1' && kind === 'Job';

/** Whether it keeps a number of pods running. */
export const isWorkload = ({ apiVersion, kind }: KubeObject): boolean =>
  apiVersion === 'apps/v1'
    ? ['Deployment', 'DaemonSet', 'StatefulSet', 'ReplicaSet'].includes(kind)
    : apiVersion === 'v1' && kind === 'ReplicationController';

/** Why a workload does not replace all of its pods by itself. */
export function whyHeld({ spec }: KubeObject): string | undefined {
  const { updateStrategy, paused } = (spec ?? {}) as {
    updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } };
    paused?: boolean;
  };
  if (paused) return 'it is paused';
  if (updateStrategy?.type === 'OnDelete') return 'its strategy is OnDelete';
  return updateStrategy?.rollingUpdate?.partition ? 'it has a partition' : undefined;
}

export function isRolledOut({ kind, metadata, spec, status }: KubeObject): boolean {
  const counts = (status ?? {}) as Record<string, number | undefined>;
  // A ReplicaSet has no revisions.
  const updated = kind.startsWith('Replica') ? counts.replicas : counts.updatedReplicas;
  const [wanted, ...actual] =
    kind === 'DaemonSet'
      ? [counts.desiredNumberScheduled, counts.updatedNumberScheduled, counts.numberAvailable]
      : [(spec as { replicas: number }).replicas, counts.replicas, updated, counts.availableReplicas];
  return counts.observedGeneration === metadata.generation && actual.every((count = 0) => count === wanted);
}

/** JSON as a value of a Secret, which holds 1 MiB at most. */
export const pack = (value: object): string => gzipSync(JSON.stringify(value)).toString('base64');

export const unpack = <T>(schema: z.ZodType<T>, secret: KubeObject, data: string): T =>
  parseStored(schema, idOf(secret), gunzipSync(Buffer.from(data, 'base64')).toString());
