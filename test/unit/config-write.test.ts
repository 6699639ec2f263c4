import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parse } from 'yaml';
import { loadClusterFile } from '../../config/index.js';
import { writeClusterFile } from '../../config/write.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import { EVERY_ADDON } from '../fixtures/addons/every.js';
import { awkwardText } from '../fixtures/awkward-text.js';
import { directory, load, MINIMAL } from '../fixtures/config/load.js';
import { specOf } from '../support/spec.js';

/** As the record keeps it. */
const stored = (spec: ClusterSpec): ClusterSpec => JSON.parse(JSON.stringify(spec));
const readBack = async (spec: ClusterSpec, from?: string) =>
  stored((await load(writeClusterFile(stored(spec), from).text)).spec);

test('a file of defaults is as short as it was', async () => {
  expect(parse(writeClusterFile((await load(MINIMAL)).spec).text)).toEqual(parse(MINIMAL));
});

describe('it reads back as the same spec', () => {
  test.each(['test/fixtures/config/full.yaml', 'test/fixtures/render/everything.yaml', 'examples/cluster.yaml'])(
    '%s, in another checkout',
    async (name) => {
      const { spec, path } = await loadClusterFile(name);
      const from = path.replace(/\/[^/]*$/, '');
      expect(await readBack(spec, from)).toEqual(JSON.parse(JSON.stringify(spec).replaceAll(from, directory)));
    },
  );

  test.each(Object.entries(EVERY_ADDON))('the add-ons of %s', async (_, fields) => {
    expect(await readBack(specOf(fields))).toEqual(stored(specOf(fields)));
  });

  test('with any text and any data', async () => {
    const traps = [
      '1.30',
      'tRuE',
      'oN',
      'y',
      '0644',
      '+.5',
      '1E3',
      '~',
      'Null',
      '<<',
      '',
      '=',
      ' a\nb',
      'a\n\n',
      'a \n',
      'a\n \nb',
      '\n',
      'a\n---\nb',
      'a\n\tb',
    ];
    const text = fc.oneof(fc.constantFrom(...traps), awkwardText).filter((each) => !/\p{Cs}/u.test(each));
    const scalar = fc.oneof(
      { arbitrary: text, weight: 4 },
      fc.constantFrom(true, false, 0, -3, 1.5, 1e-7, 2 ** 53 - 1),
    );
    const data = fc.dictionary(
      text,
      fc.oneof(scalar, fc.constantFrom(null, {}, []), fc.array(scalar), fc.dictionary(text, scalar)),
      { noNullPrototype: true, maxKeys: 4 },
    );
    const flag = scalar.filter((each) => !/[\p{Cc}\u2028\u2029\p{Noncharacter_Code_Point}]/u.test(String(each)));
    await fc.assert(
      fc.asyncProperty(data, flag, async (values, value) => {
        const charts = [{ name: 'app', chart: { path: '/chart' }, values }];
        const spec = stored(
          specOf({ addons: { charts }, kubelet: { extraArgs: { one: value, many: [value, value], none: null } } }),
        );
        expect(await readBack(spec)).toEqual(spec);
      }),
      { seed: 12, numRuns: 80 },
    );
  });
});

test("only paths of the operator's machine that lie under the directory become relative", async () => {
  const spec = specOf({
    ssh: { config: '/repo/~config', knownHosts: '/repository/known_hosts' },
    kubelet: { extraArgs: { 'root-dir': '/repo/kubelet', token: { file: '/repo/..token' } } },
    addons: {
      charts: [{ name: 'app', chart: { path: '/repo' }, values: { path: '/repo/a', key: { file: '/repo/null' } } }],
    },
  });
  expect(writeClusterFile(spec, '/repo').absolutePaths).toEqual(['/repository/known_hosts']);
  expect(await readBack(spec, '/repo')).toMatchObject({
    ssh: { config: `${directory}/~config`, knownHosts: '/repository/known_hosts' },
    kubelet: { extraArgs: { 'root-dir': '/repo/kubelet', token: { file: `${directory}/..token` } } },
    addons: {
      charts: [{ chart: { path: directory }, values: { path: '/repo/a', key: { file: `${directory}/null` } } }],
    },
  });
});
