import { Document, visit } from 'yaml';

/** Go's parser takes these for line breaks, or refuses them, unless they are escaped. */
const UNPRINTABLE = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** Kubernetes reads YAML 1.1, where a bare `yes` is not text, with some of 1.2, where `0o17` is not. */
export function toYaml(value: unknown): string {
  const document = new Document(value, { version: '1.1', compat: 'core', aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, scalar) {
      if (typeof scalar.value === 'string' && scalar.value.search(UNPRINTABLE) >= 0) scalar.type = 'QUOTE_DOUBLE';
    },
  });
  const escaped = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return document.toString({ lineWidth: 0 }).replace(UNPRINTABLE, escaped);
}

export const toYamlDocuments = (values: unknown[]): string => values.map(toYaml).join('---\n');

export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Merges mappings at every depth. Anything else is replaced, and null removes a key. */
export function merge(...layers: (Record<string, unknown> | undefined)[]): Record<string, unknown> {
  const merged = new Map<string, unknown>();
  for (const [key, value] of layers.flatMap((layer) => Object.entries(layer ?? {}))) {
    const earlier = merged.get(key);
    if (value === null) merged.delete(key);
    else merged.set(key, isMapping(earlier) && isMapping(value) ? merge(earlier, value) : value);
  }
  return Object.fromEntries(merged);
}

/** `cluster` and `user` are the fields of those entries in a kubeconfig. */
export function kubeconfig(
  names: { cluster: string; user: string; namespace?: string | undefined },
  cluster: object,
  user: object,
): string {
  const context = `${names.user}@${names.cluster}`;
  return toYaml({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: names.cluster, cluster }],
    users: [{ name: context, user }],
    contexts: [{ name: context, context: { cluster: names.cluster, user: context, namespace: names.namespace } }],
    'current-context': context,
  });
}
