// Turns what a manifest or a chart holds into objects that can be compared with the API server's.
import { z } from 'zod';
import { isMapping } from '../../render/documents.js';
import { SENSITIVE, type KubeObject } from '../../render/object.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Context } from '../context.js';
import { idOf } from '../kube/objects.js';
import { sha256 } from '../remote/commit.js';
import { documentsIn } from '../yaml.js';

const CLUSTER_WIDE =
  /^(Namespace|Node|PersistentVolume|ClusterRole(Binding)?|CustomResourceDefinition|APIService|(Storage|Priority|Runtime|Ingress)Class|CSIDriver|\w+WebhookConfiguration|\w+AdmissionPolicy(Binding)?)$/;

const marks = z.record(z.string(), z.string().nullable()).nullish();
/** kubectl cannot even ask for another name. */
const pathSegment = z.string().regex(/^(?!\.\.?$)[^/%]*$/);
const identified = z.looseObject({
  apiVersion: z.string().min(1),
  kind: z.string().min(1),
  metadata: z.looseObject({
    name: pathSegment.min(1),
    namespace: pathSegment.nullish(),
    labels: marks,
    annotations: marks,
  }),
});

function flattened(document: unknown): unknown[] {
  const isList = isMapping(document) && String(document.kind).endsWith('List') && 'items' in document;
  return isList ? [document.items ?? []].flat().flatMap(flattened) : [document];
}

/** The API server gives back `data` alone. */
function withoutStringData({ stringData, ...secret }: KubeObject): KubeObject {
  const entries = Object.entries(stringData ?? {}).map(([key, text]: [string, unknown]) => {
    if (typeof (text ?? '') === 'string') return [key, Buffer.from(String(text ?? '')).toString('base64')];
    throw new SlipwayError(`stringData.${key} of ${idOf(secret as KubeObject)} must be text. Write it in quotes.`);
  });
  if (entries.length === 0) return secret as KubeObject;
  return { ...(secret as KubeObject), data: { ...(secret.data as object), ...Object.fromEntries(entries) } };
}

function adopted(document: unknown, place: number, fallback: string, sensitive: boolean): KubeObject {
  const { data, error } = identified.safeParse(document);
  if (!data) {
    const field = error.issues[0]?.path.join('.');
    throw new SlipwayError(`object ${place} ${field ? `has no usable ${field}` : 'is not a mapping'}`);
  }
  const { status, metadata, ...rest } = data;
  // What the server sets, and an exported object still has.
  const { uid, resourceVersion, generation, creationTimestamp, managedFields, selfLink, ...kept } = metadata;
  const texts = (each: z.infer<typeof marks>): Record<string, string> | undefined =>
    each ? Object.fromEntries(Object.entries(each).map(([key, value]) => [key, value ?? ''])) : undefined;
  const object: KubeObject = {
    ...rest,
    metadata: {
      ...kept,
      // kubectl drops it from a custom kind that has none.
      namespace: CLUSTER_WIDE.test(rest.kind) ? undefined : metadata.namespace || fallback,
      labels: texts(metadata.labels),
      annotations: texts(sensitive ? { ...metadata.annotations, [SENSITIVE]: 'true' } : metadata.annotations),
    },
    // A controller fills in the rules of an aggregated role.
    ...(rest.kind === 'ClusterRole' && rest.aggregationRule ? { rules: undefined } : {}),
  };
  return object.kind === 'Secret' ? withoutStringData(object) : object;
}

/** With `sensitive`, a secret may be anywhere in them. */
export function parsed({ tools }: Context, text: string, namespace: string, sensitive: boolean): Promise<KubeObject[]> {
  // A large chart takes seconds to parse, and most renderings of it are the same.
  return tools.memo(`objects ${sha256(JSON.stringify([text, namespace, sensitive]))}`, async () => {
    const objects: KubeObject[] = [];
    for await (const document of documentsIn(text)) {
      for (const item of flattened(document)) objects.push(adopted(item, objects.length + 1, namespace, sensitive));
    }
    return objects;
  });
}
