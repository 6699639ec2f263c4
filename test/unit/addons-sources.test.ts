import { resolve } from 'node:path';
import { afterEach, describe, expect, jest, test } from '@jest/globals';
import { addonProblems, expandAddons } from '../../activities/addons/expand.js';
import { Tools, type Context } from '../../activities/context.js';
import { idOf } from '../../activities/kube/objects.js';
import type { AllowList } from '../../activities/secrets/references.js';
import { resolveCluster } from '../../activities/secrets/resolve.js';
import { isSensitive } from '../../render/object.js';
import { specOf } from '../support/spec.js';

// The first use installs Helm.
jest.setTimeout(600_000);
afterEach(() => void delete process.env.SLIPWAY_HELM);

const chartAt = (name: string) => ({ path: resolve('test/fixtures/addons', name) });

/** Here the reference `{ env: NAME }` has the text `texts[NAME]`. */
async function setUp(addons: object, texts: Record<string, string> = {}, allow: AllowList = 'all') {
  const settings = specOf({ addons });
  const context = { tools: new Tools(allow), runId: '', attempt: Infinity } as Context;
  const cluster = await resolveCluster(settings, async (reference) => texts[Object.values(reference)[0]!]!);
  return {
    context,
    problems: () => addonProblems(context, settings, cluster),
    objects: async () => [...(await expandAddons(context, settings, cluster)).values()].flatMap((each) => each.objects),
  };
}

const manifest = (text: string) =>
  setUp({ manifests: [{ name: 'm', namespace: 'shop', source: { env: 'M' } }] }, { M: text });
const head = (kind: string, name = 'a', apiVersion = 'v1') =>
  `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata: { name: ${name} }\n`;

describe('a manifest', () => {
  test('may hold documents and lists, which get the namespace where their kind has one', async () => {
    const list = {
      apiVersion: 'v1',
      kind: 'List',
      items: [{ apiVersion: 'v1', kind: 'Service', metadata: { name: 'b', namespace: 'x' } }],
    };
    const { objects } = await manifest(
      ['# only a comment\n', head('ConfigMap'), head('PersistentVolume'), `${JSON.stringify(list)}\n`].join('---\n'),
    );
    expect((await objects()).map(idOf)).toEqual(['ConfigMap shop/a', 'PersistentVolume a', 'Service x/b']);
  });

  test('is read as kubectl reads it', async () => {
    const spec =
      'spec: { mode: 0644, flag: yes, quoted: "no", day: 2024-01-02, time: 10:30, path: ., hash: e12, <<: { merged: 1 } }';
    const [object] = await (await manifest(head('Pod') + spec)).objects();
    expect(object!.spec).toEqual({
      mode: 420,
      flag: true,
      quoted: 'no',
      day: '2024-01-02',
      time: '10:30',
      path: '.',
      hash: 'e12',
      merged: 1,
    });
  });

  test("has its Secrets' values hidden from every message", async () => {
    const { objects, context } = await manifest(`${head('Secret')}stringData: { password: opensesame, user: jo }`);
    expect(await objects()).toMatchObject([{ data: { password: 'b3BlbnNlc2FtZQ==', user: 'am8=' } }]);
    expect(context.tools.redactor.text('jo cannot log in with opensesame')).toBe('jo cannot log in with [hidden]');
  });

  test.each([
    ['a: b\n  hunter2: [\n', /^line \d is not valid YAML \(\w+\)$/],
    ['a: *hunter2', /^the document at line 1 has an unusable alias$/],
    ['hunter2', /^object 1 is not a mapping$/],
    [
      `${head('Pod')}---\napiVersion: v1\nkind: Pod\nmetadata: { generateName: a }`,
      /^object 2 has no usable metadata.name$/,
    ],
    [`${head('Secret')}stringData: { pin: 1234 }`, /^stringData.pin of Secret shop\/a must be text/],
    [head('Pod', 'a/b'), /^object 1 has no usable metadata.name$/],
    ['# nothing', /^it holds no objects/],
    [`${head('Pod')}---\n${head('Pod')}`, /^Pod shop\/a is also in addons.manifests\[0\]/],
  ])('of %j is refused, without its text', async (text, expected) => {
    const problems = await (await manifest(text)).problems();
    expect(problems.map((each) => each.replace('addons.manifests[0]: ', ''))).toEqual([
      expect.stringMatching(expected),
    ]);
  });

  test("may not define a built-in add-on's object", async () => {
    const { problems } = await manifest(
      '{ apiVersion: v1, kind: ConfigMap, metadata: { name: coredns, namespace: kube-system } }',
    );
    expect(await problems()).toEqual([expect.stringContaining('is also in the add-on coredns')]);
  });
});

describe('a chart', () => {
  const chart = (fields: object, texts = {}, allow: AllowList = 'all') =>
    setUp({ charts: [{ name: 'hi', chart: chartAt('greeter'), ...fields }] }, texts, allow);

  test('gives its CRDs and templates, but not its hooks', async () => {
    const objects = await (await chart({})).objects();
    expect(objects.map(({ kind }) => kind)).toEqual([
      'CustomResourceDefinition',
      'Secret',
      'Service',
      'Deployment',
      'Greeting',
    ]);
    expect(objects.filter(isSensitive).map(({ kind }) => kind)).toEqual(['Secret']);
  });

  test('takes values over files over defaults, and a reference makes all of it sensitive', async () => {
    const fields = { valuesFrom: [{ env: 'A' }, { env: 'B' }], values: { labels: { c: 'values', tier: null } } };
    const texts = { A: 'labels: { a: first, b: first, c: first }', B: 'labels: { b: second, c: second }' };
    const objects = await (await chart(fields, texts)).objects();
    expect(objects.find(({ kind }) => kind === 'Service')!.metadata.labels).toEqual({
      a: 'first',
      b: 'second',
      c: 'values',
    });
    expect(objects.every(isSensitive)).toBe(true);
  });

  test('that makes up a password has a stand-in for it until there is a cluster', async () => {
    const objects = await (await chart({ chart: chartAt('unsteady') })).objects();
    expect(objects).toMatchObject([{ data: { password: Buffer.from('x'.repeat(20)).toString('base64') } }]);
  });

  test('that is missing, or outside what the worker may read, is a problem of its field', async () => {
    expect(await (await chart({ chart: chartAt('missing') })).problems()).toEqual([
      expect.stringMatching(/^addons.charts\[0\]: .*not found/),
    ]);
    expect(await (await chart({}, {}, { env: [], files: [] })).problems()).toEqual([
      expect.stringContaining('--allow-file'),
    ]);
  });

  test('needs a Helm that runs', async () => {
    process.env.SLIPWAY_HELM = resolve('test/fixtures/addons/no-helm');
    expect(await (await chart({})).problems()).toEqual([
      expect.stringMatching(/cannot run .*no-helm \(ENOENT\).*SLIPWAY_HELM/),
    ]);
  });
});
