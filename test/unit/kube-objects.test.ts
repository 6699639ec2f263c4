import { expect, test } from '@jest/globals';
import { inBatches } from '../../activities/kube/commit.js';
import { compareStep } from '../../activities/kube/compare.js';
import { idOf, isRolledOut } from '../../activities/kube/objects.js';
import { listingOf } from '../../activities/kube/owned.js';
import { present, SENSITIVE, type KubeObject } from '../../render/object.js';
import { PLACEHOLDER_KEYS } from '../../render/view.js';

const object = (apiVersion: string, kind: string, rest: object = {}): KubeObject => ({
  apiVersion,
  kind,
  metadata: { name: 'a', namespace: 'shop' },
  ...rest,
});
const node = (status: string) =>
  object('v1', 'Node', { metadata: { name: 'w1' }, status: { conditions: [{ type: 'Ready', status }] } });

function compare(wanted: KubeObject[], live: KubeObject[]) {
  const objects = new Map(live.map((each) => [idOf(each), each]));
  const inventory = new Map(live.flatMap((each) => (listingOf(each) ? [[idOf(each), listingOf(each)!]] : [])));
  return compareStep('addons', wanted.map(present), { objects, inventory }, PLACEHOLDER_KEYS);
}
const applied = (wanted: KubeObject) => compare([wanted], [])[0]!.object;

test('definitions come before what needs them, webhooks after their servers, and custom resources last', () => {
  const batches = inBatches(
    [
      object('gateway.networking.k8s.io/v1', 'Gateway'),
      object('example.com/v1', 'Service'),
      object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration'),
      object('apps/v1', 'Deployment'),
      object('v1', 'Secret'),
      object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', { spec: { group: 'gateway.networking.k8s.io' } }),
      object('v1', 'Namespace'),
    ].map((each) => ({ object: each })),
  );
  expect(batches.map((batch) => batch.map((each) => each.object.kind))).toEqual([
    ['Namespace', 'CustomResourceDefinition', 'Secret', 'Deployment', 'ValidatingWebhookConfiguration'],
    ['Gateway', 'Service'],
  ]);
});

test('only what the step made is pruned, never a namespace, and each deletion needs approval', () => {
  const made = ['ConfigMap', 'PersistentVolumeClaim', 'Namespace'].map((kind) => applied(object('v1', kind)));
  expect(compare([], [...made, object('v1', 'Secret')])).toMatchObject([
    { action: 'remove', subject: 'ConfigMap shop/a', gate: 'deletion' },
    { action: 'remove', subject: 'PersistentVolumeClaim shop/a', gate: 'deletion' },
  ]);
});

test('kinds of one name in two groups are two objects', () => {
  const [ours, theirs] = [object('v1', 'Service'), object('serving.knative.dev/v1', 'Service')];
  expect(compare([ours, theirs], [applied(ours)])).toMatchObject([{ subject: 'Service.serving.knative.dev shop/a' }]);
});

test('a custom resource whose kind has no namespaces is found without one', () => {
  const wanted = object('example.com/v1', 'Issuer');
  const made = applied(wanted);
  expect(compare([wanted], [{ ...made, metadata: { ...made.metadata, namespace: undefined } }])).toEqual([]);
});

test("someone else's namespace is changed only for labels that are asked for", () => {
  const live = object('v1', 'Namespace', { metadata: { name: 'shop' } });
  expect(compare([live], [live])).toEqual([]);
  expect(compare([{ ...live, metadata: { name: 'shop', labels: { a: 'b' } } }], [live])).toMatchObject([
    { action: 'take over', gate: 'overwrite' },
  ]);
});

test("a takeover names the items of a list that it sets, wherever the others' items stand", () => {
  const withEnv = (...env: object[]) => object('v1', 'Pod', { spec: { containers: [{ name: 'main', env }] } });
  const live = withEnv({ name: 'THEIRS', value: '1' }, { name: 'BOTH', value: '1' });
  const env = { 'k:{"name":"THEIRS"}': { '.': {}, 'f:value': {} }, 'k:{"name":"BOTH"}': { '.': {}, 'f:value': {} } };
  const fieldsV1 = { 'f:spec': { 'f:containers': { 'k:{"name":"main"}': { '.': {}, 'f:env': env } } } };
  live.metadata.managedFields = [
    { manager: 'kubectl', operation: 'Update', apiVersion: 'v1', fieldsType: 'FieldsV1', fieldsV1 },
  ];
  const [change] = compare([withEnv({ name: 'BOTH', value: '2' }, { name: 'OURS', value: '2' })], [live]);
  expect(change!.why).toBe('sets spec.containers[0].env[0].value, spec.containers[0].env[1]');
});

test('a value that was secret is not shown when it stops being so', () => {
  const metadata = { name: 'a', namespace: 'shop', annotations: { [SENSITIVE]: 'true' } };
  const live = applied(object('v1', 'ConfigMap', { metadata, data: { key: 'hunter2' } }));
  const [change] = compare([object('v1', 'ConfigMap', { data: { key: 'public' } })], [live]);
  expect([change!.why, change!.diff]).toEqual(['data.key', undefined]);
});

test('a DaemonSet that has not changed is not waited for while a node is down', () => {
  const daemons = object('apps/v1', 'DaemonSet');
  const live = { ...applied(daemons), status: { desiredNumberScheduled: 1 } };
  expect(compare([daemons], [live, node('True')])).toMatchObject([{ action: 'wait for', awaited: {} }]);
  expect(compare([daemons], [live, node('Unknown')])).toEqual([]);
});

test.each([
  ['Complete', []],
  ['Suspended', []],
  ['Failed', ['failed']],
  ['Other', ['not complete']],
])('a Job that has not changed and is %s is waited for as %j', (type, whys) => {
  const job = object('batch/v1', 'Job');
  const live = { ...applied(job), status: { conditions: [{ type, status: 'True' }] } };
  expect(compare([job], [live]).map(({ why }) => why)).toEqual(whys);
});

test('a Deployment whose only available pod is the old one has not rolled out', () => {
  const withPods = (replicas: number) =>
    object('apps/v1', 'Deployment', {
      spec: { replicas: 1 },
      status: { replicas, updatedReplicas: 1, availableReplicas: 1 },
    });
  expect([1, 2].map((count) => isRolledOut(withPods(count)))).toEqual([true, false]);
});
