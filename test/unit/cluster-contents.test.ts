import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, describe, expect, test } from '@jest/globals';
import { create } from 'tar';
import { directly } from '../../activities/direct.js';
import { compareFile } from '../../activities/store/compare.js';
import { contentsOf } from '../../activities/store/contents.js';
import { reaching, wanting } from '../../policy/applied.js';
import { abridged, editsOf, replacedContents, restoredContents, type Goal } from '../../policy/edits.js';
import { PLACEHOLDER_KEYS } from '../../render/view.js';
import type { ClusterRecord } from '../../schemas/stored/record.js';
import { specOf } from '../support/spec.js';
import { Team } from '../support/team.js';

const root = mkdtempSync(join(tmpdir(), 'slipway-contents-'));
afterAll(() => rmSync(root, { recursive: true }));

const map = (name: string, data = '') =>
  `---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: ${name}}, data: {${data}}}\n`;
const FIRST = {
  'app.yaml': map('a', 'x: one, z: one'),
  'values.yaml': 'db: {user: app}\n',
  token: 'first-token\n',
  'chart/Chart.yaml': 'name: web\n',
  'chart/values.yaml': 'size: 1\n',
  'chart/templates/all.yaml': 'a\nb\nc\nd\n',
};
type Files = Record<string, string>;

/** A new directory with these files in place of the first ones, and a cluster file that refers to them. */
async function checkout(files: Files = {}, { packed = false, keys = PLACEHOLDER_KEYS } = {}) {
  const directory = mkdtempSync(join(root, 'checkout-'));
  const at = (name: string) => join(directory, name);
  for (const [name, text] of Object.entries({ ...FIRST, ...files })) {
    mkdirSync(dirname(at(name)), { recursive: true });
    writeFileSync(at(name), text);
  }
  if (packed) await create({ file: at('chart.tgz'), cwd: directory, gzip: true }, ['chart']);
  const spec = specOf({
    auth: { tokens: [{ user: 'ci', token: { file: at('token') } }] },
    addons: {
      manifests: [{ name: 'app', source: { file: at('app.yaml') } }],
      charts: [
        { name: 'web', chart: { path: at(packed ? 'chart.tgz' : 'chart') }, valuesFrom: [{ file: at('values.yaml') }] },
      ],
    },
  });
  return { directory, spec, contents: await directly((context) => contentsOf(context, spec, keys)) };
}

const [MANIFEST, CHART] = ['addons.manifests[app].source', 'addons.charts[web].chart.path'];

describe.each<[string, string, string, string, string]>([
  // What is named, the file, Ana's edit, an edit of the old copy, and an edit of Ana's.
  [
    `${MANIFEST} (ConfigMap b)`,
    'app.yaml',
    FIRST['app.yaml'] + map('b'),
    FIRST['app.yaml'] + map('c'),
    FIRST['app.yaml'] + map('b', 'k: v'),
  ],
  [
    `${MANIFEST} (ConfigMap a)`,
    'app.yaml',
    map('a', 'x: two, z: one'),
    map('a', 'x: one, z: two'),
    map('a', 'x: three, z: one'),
  ],
  [
    'addons.charts[web].valuesFrom[0]',
    'values.yaml',
    'db: {user: app, port: 1}',
    'db: {user: me}',
    'db: {user: me, port: 2}',
  ],
  [`${CHART} (values.yaml)`, 'chart/values.yaml', 'size: 1\nmore: 1\n', 'size: 2\n', 'size: 2\nmore: 1\n'],
  [
    `${CHART} (templates/all.yaml)`,
    'chart/templates/all.yaml',
    'a\nnew\nb\nc\nd\n',
    'a\nb\nc\nmine\n',
    'a\nnewer\nb\nc\nd\n',
  ],
  ['auth.tokens[ci].token', 'token', 'second-token', 'first-token', 'third-token'],
])("Ana's edit of %s", (named, name, anas, ofOld, ofCurrent) => {
  test('is undone by an older copy, edited or not, but not by an edit of hers', async () => {
    const team = new Team(await checkout()).apply('ana', await checkout({ [name]: anas }));
    expect(team.undoneWith(await checkout())).toEqual([`2 ana: ${named}`]);
    expect(team.undoneWith(await checkout({ [name]: ofOld }))).toEqual([`2 ana: ${named}`]);
    expect(team.undoneWith(await checkout({ [name]: ofCurrent }))).toEqual([]);
  });
});

test('one stale file is found however current all the others are', async () => {
  const team = new Team(await checkout()).apply('ana', await checkout({ token: 'second-token' }));
  for (const size of [2, 3, 4])
    team.apply('cy', await checkout({ token: 'second-token', 'values.yaml': `db: {user: app}\nn${size}: 1` }));
  expect(team.undoneWith(await checkout({ 'values.yaml': 'db: {user: app}\nn4: 1' }))).toEqual([
    '2 ana: auth.tokens[ci].token',
  ]);
});

test('layout, line ends, stray files and packing are no difference', async () => {
  const first = await checkout({ 'app.yaml': map('a', 'x: one, z: one') + map('b') });
  const same = {
    'app.yaml': `# mine\n${map('b')}${map('a', 'z: "one", x: one')}`,
    'values.yaml': 'db:\r\n  user: app\r\n',
    token: 'first-token',
    'chart/templates/all.yaml': 'a\r\nb\r\nc\r\nd\r\n',
    'chart/.git/HEAD': 'x',
    'chart/values.yaml~': 'x',
  };
  expect(Object.keys(first.contents)).toHaveLength(4);
  expect((await checkout(same)).contents).toEqual(first.contents);
  expect((await checkout(same, { packed: true })).contents).toEqual(first.contents);
});

test("nothing but the names of objects and files can be read from the record, or tried without the cluster's key", async () => {
  const files = {
    'app.yaml': map('a', 'hunter2: swordfish'),
    'values.yaml': 'hunter2: swordfish',
    token: 'hunter2\nswordfish',
  };
  const [before, after] = [await checkout(), await checkout(files)];
  const stored = JSON.stringify([after.contents, editsOf(before, after)]);
  expect(stored).not.toMatch(/hunter2|swordfish/);
  const other = await checkout(files, { keys: { ...PLACEHOLDER_KEYS, digestKey: 'another' } });
  const digests = JSON.stringify(other.contents).match(/[0-9a-f]{8,}/g)!;
  expect(digests.filter((digest) => stored.includes(digest))).toEqual([]);
});

test('a huge object is kept as one digest, which still tells an older copy and raises no false alarm', async () => {
  const huge = (value: string) => ({
    'app.yaml': map('a', Array.from({ length: 4000 }, (_, at) => `k${at}: ${at ? 'v' : value}`).join()),
  });
  const [first, second] = [await checkout(huge('one')), await checkout(huge('two'))];
  expect(JSON.stringify(abridged(second.contents)).length).toBeLessThan(2000);
  const team = new Team({ ...first, contents: abridged(first.contents) }).apply('ana', second);
  expect(team.undoneWith(first)).toEqual([`2 ana: ${MANIFEST} (ConfigMap a)`]);
  expect(team.undoneWith(await checkout(huge('three')))).toEqual([]);
});

test('a rollback gets the earlier contents back from those that the run replaced', async () => {
  const { [MANIFEST]: added, ...before } = (await checkout()).contents;
  const after = (await checkout({ token: 'second-token' })).contents;
  const replaced = replacedContents(before, after);
  expect(Object.keys(replaced)).toEqual(['auth.tokens[ci].token', MANIFEST]);
  expect(restoredContents(after, replaced)).toEqual(before);
});

describe('a file beside the record', () => {
  const compare = (file: Goal, record: Goal) =>
    directly((context) => compareFile(context, file.spec, record as ClusterRecord, PLACEHOLDER_KEYS));

  test('differs in what is behind its references, and leaves the record its own', async () => {
    const record = await checkout();
    expect(await compare(await checkout({ 'app.yaml': map('a', 'x: two'), token: 'other' }), record)).toMatchObject({
      spec: record.spec,
      differences: ['auth.tokens[ci].token', `${MANIFEST} (ConfigMap a)`],
      unchecked: [],
      elsewhere: [],
    });
  });

  test("lends its sources where the record's were on another machine", async () => {
    const [record, file] = [await checkout(), await checkout()];
    rmSync(record.directory, { recursive: true });
    expect(await compare(file, record)).toMatchObject({
      spec: file.spec,
      differences: [],
      unchecked: [],
      elsewhere: [],
    });
    expect((await compare(await checkout({ token: 'other' }), record)).elsewhere).toEqual(['auth.tokens[ci].token']);
  });

  test('holds back an add-on whose source was edited in place, and names any other such source', async () => {
    const record = await checkout();
    for (const name of ['app.yaml', 'token']) writeFileSync(join(record.directory, name), map('edited'));
    const { spec, heldBack, edited } = await compare(record, record);
    expect({ heldBack, edited }).toEqual({ heldBack: ['addons.manifests[app]'], edited: ['auth.tokens[ci].token'] });
    expect(spec.addons).toEqual({ ...record.spec.addons, manifests: [] });
  });

  test('does not mind a token that only a worker node has missed', async () => {
    const before = await checkout();
    writeFileSync(join(before.directory, 'token'), 'second-token');
    const contents = await directly((context) => contentsOf(context, before.spec, PLACEHOLDER_KEYS));
    const reachingOnly = (host: string) =>
      reaching(wanting(before, { ...before, contents }), { hosts: [host], objects: true });
    expect((await compare(before, reachingOnly('cp1'))).edited).toEqual([]);
    expect((await compare(before, reachingOnly('w1'))).edited).toEqual(['auth.tokens[ci].token']);
  });

  test('differs from what some hosts still have, though it is what is wanted', async () => {
    const [before, wanted] = [specOf(), specOf({ kubelet: { config: { maxPods: 7 } } })];
    const record = reaching(wanting({ spec: before }, { spec: wanted }), { hosts: ['w1'], objects: false });
    expect(await compare({ spec: wanted }, record)).toMatchObject({
      spec: before,
      applied: [{ hosts: ['w1'], settings: { kubelet: wanted.kubelet } }],
      differences: ['kubelet.config.maxPods'],
    });
  });

  test('says what it could not compare', async () => {
    const [record, file] = [await checkout(), await checkout()];
    rmSync(join(file.directory, 'token'));
    expect(await compare(file, record)).toMatchObject({ differences: [], unchecked: ['auth.tokens[ci].token'] });
    expect((await compare(record, { spec: record.spec })).unchecked).toHaveLength(4);
  });
});
