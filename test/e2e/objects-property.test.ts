// Random objects, earlier owners and edits, against a real API server. Each object has a twin in another namespace, to
// which the other people do the same and Slipway does nothing. SLIPWAY_SEED picks the cases.
import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { Tools, type Context } from '../../activities/context.js';
import { applyObjects, planObjects } from '../../activities/objects/converge.js';
import { planObjectUndo, undoObjects } from '../../activities/objects/roll-back.js';
import { pinReferences } from '../../activities/secrets/resolve.js';
import { builtState } from '../../activities/store/state.js';
import { loadClusterFile } from '../../config/index.js';
import type { KubeObject } from '../../render/object.js';
import { nodesOf, targetsOf, type ChangeSummary } from '../../schemas/protocol/scope.js';
import { LONG, TestCluster } from '../support/cluster.js';
import { configMap, declare, kubectlWith, object, read, secret, steady, workload } from '../support/objects.js';

const SEED = Number(process.env.SLIPWAY_SEED ?? 1);
const CASES = process.env.SLIPWAY_LONG ? 25 : 2;
const KEYS = ['a', 'b', 'c'] as const;

/** An object's values by key. Slipway's are below 100, and other people's are not. */
type Values = Partial<Record<(typeof KEYS)[number], number>>;
const each = <T>(values: Values, make: (key: string, value: number) => T) =>
  Object.entries(values).map(([key, value]) => make(key, value));
const texts = (values: Values) => Object.fromEntries(each(values, (key, value) => [key, `v${value}`]));
const portOf = (key: string) => 8000 + key.charCodeAt(0);

/** Maps, keyed lists at several depths, and an atomic list. */
const KINDS: Record<string, (name: string, values: Values) => KubeObject> = {
  configmap: (name, values) => configMap(name, texts(values)),
  secret: (name, values) => {
    const data = Object.fromEntries(each(values, (key, value) => [key, btoa(`v${value}`)]));
    return { ...secret(name, {}), stringData: undefined, data };
  },
  service: (name, values) => {
    const ports = [
      { name: 'main', port: 80 },
      ...each(values, (key, value) => ({ name: key, port: portOf(key), targetPort: value })),
    ];
    return object('v1', 'Service', name, { spec: { clusterIP: 'None', ports } });
  },
  deployment: (name, values) => {
    const env = each(values, (key, value) => ({ name: key, value: `v${value}` }));
    return workload('Deployment', name, { paused: true }, env.length > 0 ? { env } : {});
  },
  role: (name, values) => {
    const rules = [
      { apiGroups: [''], resources: ['pods'], verbs: ['get'], resourceNames: ['x', ...Object.values(texts(values))] },
    ];
    return object('rbac.authorization.k8s.io/v1', 'Role', name, { rules });
  },
};
const OWNERS = ['create', 'apply', 'apply --server-side --field-manager colleague'];

const values = (min: number) =>
  fc.dictionary(fc.constantFrom(...KEYS), fc.integer({ min, max: min + 98 }), { noNullPrototype: true });
const maybe = <T>(arbitrary: fc.Arbitrary<T>, freq = 3) => fc.option(arbitrary, { nil: undefined, freq });
const edit = (min: number) =>
  fc.record({ set: values(min), label: fc.boolean(), replicas: maybe(fc.integer({ min: 2, max: 5 })) });
const story = fc.record({
  kind: fc.constantFrom(...Object.keys(KINDS)),
  earlier: maybe(fc.record({ by: fc.constantFrom(...OWNERS), values: values(100) }), 2),
  first: maybe(values(1), 4),
  between: maybe(edit(200), 2),
  second: maybe(values(1), 4),
  afterwards: fc.oneof(fc.constant(undefined), fc.constant(undefined), edit(300)),
});
type Story = (typeof story extends fc.Arbitrary<infer T> ? T : never) & { name: string };

let cluster: TestCluster;
const tools = new Tools('all');
let runs = 100;

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'e2e-objects-property', hosts: 1, provesLater: true });
  await cluster.apply();
}, LONG);
afterAll(() => Promise.all([tools.close(), cluster?.down()]));

const within = (namespace: string, { kind, name }: Story, given: Values) => {
  const made = KINDS[kind]!(name, given);
  return { ...made, metadata: { ...made.metadata, namespace } };
};

async function snapshot(namespace: string): Promise<Record<string, KubeObject>> {
  const { items } = await read(cluster, `${Object.keys(KINDS).join()} -n ${namespace}`);
  const ours = (items as KubeObject[]).filter(({ metadata }) => /^o\d+$/.test(metadata.name));
  return Object.fromEntries(ours.map((item) => [item.metadata.name, item]));
}

const mapped = <T>(objects: Record<string, KubeObject>, map: (item: KubeObject) => T) =>
  Object.fromEntries(Object.entries(objects).map(([name, item]) => [name, map(item)]));

/** Other people's edits, to those objects that exist. */
async function makeEdits(namespaces: string[], stories: Story[], when: 'between' | 'afterwards') {
  const commands = stories.flatMap((one) => {
    const change = one[when];
    if (!change) return [];
    const { apiVersion, kind, metadata, ...fields } = KINDS[one.kind]!(one.name, change.set);
    const body = JSON.stringify({ ...fields, metadata: change.label ? { labels: { [when]: 'yes' } } : {} });
    return namespaces.flatMap((namespace) => {
      const what = `-n ${namespace} ${one.kind} ${one.name}`;
      const scales = one.kind === 'deployment' && change.replicas;
      return [
        `kubectl patch ${what} -p '${body}'`,
        ...(scales ? [`kubectl scale ${what} --replicas ${change.replicas}`] : []),
      ];
    });
  });
  await cluster.sh(
    'cp1',
    commands
      .map((command) => `said=$(${command} 2>&1) || [[ $said = *'not found'* ]] || { echo "$said"; exit 1; }`)
      .join('\n') || ':',
  );
}

async function newRun() {
  const context = { tools, runId: randomUUID(), attempt: 1, note: () => undefined } as unknown as Context;
  const { spec } = await loadClusterFile(cluster.file);
  const { record, keys } = await builtState(context, spec);
  const controlPlanes = targetsOf(spec.hosts, { addresses: {}, hostKeys: {} });
  const hosts = nodesOf(controlPlanes, spec.hosts);
  const claim = { uid: record.uid, number: ++runs, pins: await pinReferences(spec, tools.read, keys!) };
  const scope = { settings: spec, controlPlanes, claim };
  return { context, request: { scope, hosts, upstreams: 'host' as const, step: 'addons' as const, sequence: 1 } };
}

const idsIn = ({ questions = {} }: ChangeSummary) =>
  Object.values(questions).flatMap((question) => question?.ids ?? []);
const askedAbout = ({ questions }: ChangeSummary, kind: 'overwrite' | 'deletion') =>
  (questions?.[kind]?.lines ?? []).flatMap((line) => /^\w[\w ]+ \w+ \S+\/(o\d+)\b/.exec(line)?.[1] ?? []).sort();

/** The Deployments here are paused so that they make no pods, and a run rightly says that of each. */
const leftOver = ({ left }: { left: string[] }) => left.filter((line) => !line.endsWith('since it is paused'));

/** Applies one version of the file. With no answer from its gates it must touch nothing. */
async function apply(namespace: string, stories: Story[], version?: 'first' | 'second') {
  const wanted = stories.filter((one) => version && one[version]);
  declare(cluster, ...wanted.map((one) => within(namespace, one, one[version!]!)));
  const { context, request } = await newRun();
  const before = await snapshot(namespace);
  const plan = await planObjects(context, request);
  if (plan.questions)
    expect(await applyObjects(context, { ...request, approved: [] })).toMatchObject({ unasked: true });
  expect(leftOver(await applyObjects(context, { ...request, approved: idsIn(plan) }))).toEqual([]);
  const after = await snapshot(namespace);

  const wasTheirs = ({ name }: Story) => before[name] && !before[name].metadata.labels?.['slipway/step'];
  expect(askedAbout(plan, 'overwrite')).toEqual(
    wanted
      .filter(wasTheirs)
      .map(({ name }) => name)
      .sort(),
  );
  expect(askedAbout(plan, 'deletion')).toEqual(
    Object.keys(before)
      .filter((name) => !after[name])
      .sort(),
  );
  for (const one of stories.filter(({ earlier }) => earlier))
    expect(after[one.name]?.metadata.uid).toBe(before[one.name]!.metadata.uid);
  expect((await planObjects(context, request)).lines).toEqual([]);
  return request.scope.claim.number;
}

async function undo(run: number) {
  const { context, request } = await newRun();
  const plan = await planObjectUndo(context, { ...request, run, after: 0 });
  expect(leftOver(await undoObjects(context, { ...request, run, after: 0, approved: idsIn(plan) }))).toEqual([]);
  return plan;
}

/** What a person would call the object's contents. The order of a keyed list is not part of it. */
function contents(item: KubeObject) {
  const { owners, metadata, ...rest } = steady(item);
  const sorted = (_: string, value: unknown) =>
    Array.isArray(value) && value.every((member) => member?.name)
      ? value.toSorted((a, b) => a.name.localeCompare(b.name))
      : value;
  const marks = { labels: item.metadata.labels, annotations: Object.keys(metadata.annotations) };
  return {
    ...JSON.parse(JSON.stringify(rest, sorted)),
    ...marks,
    isSlipways: 'slipway Apply ' in owners || 'slipway Update ' in owners,
  };
}

test(
  'apply then undo leaves every object and its owners as found, and what Slipway did not make is given back',
  async () => {
    const property = fc.asyncProperty(fc.array(story, { minLength: 12, maxLength: 12 }), async (drawn) => {
      const stories = drawn.map((one, index) => ({ ...one, name: `o${index}` }));
      const [namespace, twins] = [`real-${runs}`, `twin-${runs}`];
      const both = [namespace, twins];
      await kubectlWith(cluster, 'create', ...both.map((name) => object('v1', 'Namespace', name)));
      for (const by of OWNERS) {
        const owned = stories.filter(({ earlier }) => earlier?.by === by);
        const made = both.flatMap((place) => owned.map((one) => within(place, one, one.earlier!.values)));
        if (made.length > 0) await kubectlWith(cluster, by, ...made);
      }

      const untouched = mapped(await snapshot(namespace), steady);
      await undo(await apply(namespace, stories, 'first'));
      expect(mapped(await snapshot(namespace), steady)).toEqual(untouched);

      await apply(namespace, stories, 'first');
      await makeEdits(both, stories, 'between');
      const found = await snapshot(namespace);
      const second = await apply(namespace, stories, 'second');
      const applied = await snapshot(namespace);
      const edited = stories.map((one) => ({
        ...one,
        afterwards: one.afterwards && { ...one.afterwards, replicas: undefined },
      }));
      await makeEdits([namespace], edited, 'afterwards');
      const last = await snapshot(namespace);
      const plan = await undo(second);

      // Of an object that the run did not change, undo has nothing to say, and a later edit stands.
      const differ = (a: typeof found, b: typeof found) => (name: string) =>
        a[name]?.metadata.resourceVersion !== b[name]?.metadata.resourceVersion &&
        JSON.stringify(a[name] && steady(a[name])) !== JSON.stringify(b[name] && steady(b[name]));
      const changed = stories.map(({ name }) => name).filter(differ(found, applied));
      const stands = Object.entries(last).filter(([name]) => !changed.includes(name));
      expect(mapped(await snapshot(namespace), steady)).toEqual(
        mapped({ ...found, ...Object.fromEntries(stands) }, steady),
      );
      const overwritten = changed.filter(differ(applied, last));
      expect(askedAbout(plan, 'overwrite')).toEqual(overwritten.filter((name) => found[name]).sort());
      expect(askedAbout(plan, 'deletion')).toEqual(changed.filter((name) => !found[name]).sort());

      await makeEdits(
        [twins],
        edited.filter(({ name }) => !changed.includes(name)),
        'afterwards',
      );
      await apply(namespace, stories);
      expect(mapped(await snapshot(namespace), contents)).toEqual(mapped(await snapshot(twins), contents));
      expect(await cluster.kubectl('get secrets -n kube-system -o name')).not.toContain('slipway-original');
      await cluster.kubectl(`delete namespace ${both.join(' ')} --wait=false`);
    });
    // Each step of shrinking would take as long as a case.
    await fc.assert(property, { seed: SEED, numRuns: CASES, endOnFailure: true });
  },
  2 * LONG,
);
