// Reads what a drain depends on, a page at a time, so that a large cluster's objects are never in memory whole.
import { reportsVersion } from '../../../schemas/cluster/versions.js';
import { SlipwayError } from '../../../schemas/failure.js';
import { get, isSuccess } from '../api.js';
import { grouped } from '../fields.js';
import { selects } from './matching.js';
import {
  OWN_CORDON,
  type Budget,
  type Drains,
  type Labels,
  type NodeSelector,
  type Send,
  type Situation,
  type Webhook,
} from './model.js';
import { nodeOf, podOf, type ApiNode, type ApiPod } from './reduce.js';

const PAGE = '500';
const ADMISSION = '/apis/admissionregistration.k8s.io/v1';

interface Named {
  metadata: { name: string; labels?: Labels };
}

interface Reference {
  namespace: string;
  name: string;
}

type Declared = Omit<Webhook, 'backends'> & { failurePolicy: string; clientConfig: { service?: Reference } };

interface Volume {
  spec: { claimRef?: Reference; nodeAffinity?: { required?: NodeSelector } };
}

async function list<Item, Kept>(send: Send, path: string, keep: (item: Item) => Kept[]): Promise<Kept[]> {
  const kept: Kept[] = [];
  let token = '';
  do {
    const [response] = await send([get(`${path}?${new URLSearchParams({ limit: PAGE, continue: token }).toString()}`)]);
    if (!response || !isSuccess(response)) throw new SlipwayError(`cannot list ${path}`, { transient: true });
    const { items, metadata } = response.body as { items: Item[]; metadata: { continue?: string } };
    kept.push(...items.flatMap((item) => keep(item)));
    token = metadata.continue ?? '';
  } while (token);
  return kept;
}

/** Those that fail closed, and have a say in pods or nodes. */
async function readWebhooks(send: Send): Promise<Declared[]> {
  const lists = ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'].map((kind) =>
    list(
      send,
      `${ADMISSION}/${kind.toLowerCase()}s`,
      ({ metadata, webhooks = [] }: Named & { webhooks?: Declared[] }) =>
        webhooks.map((webhook) => ({ ...webhook, configuration: `${kind} ${metadata.name}` })),
    ),
  );
  const matters = (resource: string): boolean => /^(\*|pods|nodes)(\/|$)/.test(resource);
  return (await Promise.all(lists))
    .flat()
    .filter(
      ({ failurePolicy, rules }) => failurePolicy === 'Fail' && rules?.some((rule) => rule.resources.some(matters)),
    );
}

async function withBackends(send: Send, declared: Declared[], pods: Situation['pods']): Promise<Webhook[]> {
  const found: Webhook[] = [];
  for (const { clientConfig, ...webhook } of declared) {
    const { namespace = '', name = '' } = clientConfig.service ?? {};
    const path = `/api/v1/namespaces/${encodeURIComponent(namespace)}/services/${encodeURIComponent(name)}`;
    const [service] = clientConfig.service ? await send([get(path)]) : [];
    const matchLabels = (service?.body as { spec?: { selector?: Labels } } | undefined)?.spec?.selector;
    const backends = pods.get(namespace)?.filter(({ labels }) => matchLabels && selects({ matchLabels }, labels));
    found.push({ ...webhook, backends: backends ?? [] });
  }
  return found;
}

function pinOf({ spec: { claimRef, nodeAffinity } }: Volume): [string, NodeSelector][] {
  return claimRef && nodeAffinity?.required ? [[`${claimRef.namespace}/${claimRef.name}`, nodeAffinity.required]] : [];
}

export async function readSituation(send: Send, drains: Drains, options: Situation['options']): Promise<Situation> {
  const [nodes, budgets, declared] = await Promise.all([
    list(send, '/api/v1/nodes', (node: ApiNode) => [nodeOf(node)]),
    list(send, '/apis/policy/v1/poddisruptionbudgets', (budget: Budget) => [budget]),
    readWebhooks(send),
  ]);
  const pinned = new Map(
    budgets.length + declared.length > 0 ? await list(send, '/api/v1/persistentvolumes', pinOf) : [],
  );
  const all = await list(send, '/api/v1/pods', (pod: ApiPod) => podOf(pod, options.timeoutSeconds, pinned));
  const labelled = ({ metadata }: Named): [string, Labels][] => [[metadata.name, metadata.labels ?? {}]];
  const namespaces = new Map(declared.length > 0 ? await list(send, '/api/v1/namespaces', labelled) : []);

  // A node that an upgrade has left cordoned may be halfway through its turn.
  const done = nodes.filter(
    ({ version, labels }) => drains.toVersion && reportsVersion(version, drains.toVersion) && !(OWN_CORDON in labels),
  );
  const due = new Set(nodes.filter((node) => !done.includes(node)).map(({ name }) => name));
  const drained = new Set(drains.hosts.filter((name) => due.has(name)));
  const pods = grouped(all.map((pod) => [pod.namespace, pod]));
  return {
    ...{ drains, options, nodes, pods, budgets, namespaces },
    turns: drains.inTurns([...drained]),
    evicted: all.filter(({ node, stays }) => drained.has(node) && !stays),
    webhooks: await withBackends(send, declared, pods),
  };
}
