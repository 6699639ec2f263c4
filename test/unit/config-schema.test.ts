import { readdir, readFile } from 'node:fs/promises';
import { expect, test } from '@jest/globals';
import { z } from 'zod';
import { loadClusterFile } from '../../config/index.js';
import { clusterSpec } from '../../schemas/cluster/index.js';
import { describeIssues, type FieldPath } from '../../schemas/issues.js';
import { WAIVABLE_CHECKS } from '../../schemas/steps.js';

type JsonSchema = z.core.JSONSchema.JSONSchema;

const { spec: full } = await loadClusterFile('test/fixtures/config/full.yaml');

function fieldsOf(schema: unknown): [string, JsonSchema][] {
  if (typeof schema !== 'object' || schema === null) return [];
  const { properties = {}, items, additionalProperties, anyOf = [] } = schema as JsonSchema;
  const own = Object.entries(properties) as [string, JsonSchema][];
  return [...own, ...[...Object.values(properties), items, additionalProperties, ...anyOf].flatMap(fieldsOf)];
}

function pathsIn(value: unknown): FieldPath[] {
  if (typeof value !== 'object' || value === null) return [[]];
  return [[], ...Object.entries(value).flatMap(([key, item]) => pathsIn(item).map((path) => [key, ...path]))];
}

function replaced(value: unknown, [key, ...rest]: FieldPath, replacement: unknown): unknown {
  if (key === undefined) return replacement;
  const copy = (Array.isArray(value) ? [...value] : { ...(value as object) }) as Record<string, unknown>;
  copy[key] = replaced(copy[key], rest, replacement);
  return copy;
}

test('the example loads with no warning', async () => {
  const { spec, warnings } = await loadClusterFile('examples/cluster.yaml');
  expect(spec.hosts).toHaveLength(5);
  expect(warnings).toEqual([]);
});

test('every field is described, and named in a page of the docs', async () => {
  const fields = fieldsOf(z.toJSONSchema(clusterSpec, { io: 'input' }));
  const paths = (await readdir('docs', { recursive: true })).filter((path) => path.endsWith('.md'));
  const pages = await Promise.all(paths.map((path) => readFile(`docs/${path}`, 'utf8')));
  const spans = pages.flatMap((page) => page.match(/`[^`\n]+`/g) ?? []);
  const words = new Set(spans.flatMap((span) => span.split(/[^\w-]+/)));
  const names = fields.map(([name]) => name);
  expect(names).toEqual(expect.arrayContaining(['effect', 'upstreams', 'env']));
  expect(fields.filter(([, field]) => !field.description).map(([name]) => name)).toEqual([]);
  expect([...names, ...WAIVABLE_CHECKS].filter((name) => !words.has(name))).toEqual([]);
});

test('values are made canonical', () => {
  expect(full).toMatchObject({
    kubernetes: { version: '1.33.2' },
    ssh: { bastion: { address: 'Jump_Box' } },
    hosts: [{ nodeAddress: '2001:db8::1' }, { ssh: { bastion: null } }],
    controlPlane: { endpoint: '[2001:db8::100]:443', apiServer: { extraSANs: ['*.example.com', '192.0.2.100'] } },
    etcd: { external: { endpoints: ['https://etcd.example.com:2379'] } },
    network: { podCidr: 'fd00:1::/56' },
    addons: { coredns: { upstreams: ['2001:db8::53', '[2001:db8::53]:5353', '192.0.2.53'] } },
  });
  expect(clusterSpec.parse({ ...full, run: { maxUnavailable: '3' } }).run.maxUnavailable).toBe(3);
});

test('a spec is plain JSON, and parses to itself', () => {
  expect(JSON.stringify(clusterSpec.parse(JSON.parse(JSON.stringify(full))))).toBe(JSON.stringify(full));
});

test('JSON input gets the same rules, and may not have relative paths', () => {
  const { error } = z.object({ spec: clusterSpec }).safeParse({
    spec: {
      ...full,
      kubernetes: { version: 1.3 },
      ssh: { privateKey: { file: 'id' } },
      kubelet: { config: { a: [{ file: '~/a' }] } },
      namespaces: { 'kube-public': 'absent' },
    },
  });
  expect(describeIssues(error!).split('\n')).toEqual([
    'spec.kubernetes.version: must be text. Write major.minor.patch, as in 1.37.3.',
    'spec.ssh.privateKey.file: is not an absolute path. Write the whole path, starting with /.',
    'spec.kubelet.config.a[0].file: is not an absolute path. Write the whole path, starting with /.',
    'spec.namespaces.kube-public: is a system namespace and cannot be absent. Remove this entry.',
  ]);
});

// A throw from safeParse would hang a workflow.
test.each([[undefined], [null], [''], ['?'], [1.5], [[]], [[null]], [{}], [{ '?': null }]])(
  'with %j in any place, a spec is stable or is refused with a fix',
  (junk) => {
    for (const path of pathsIn(full)) {
      const { data, error } = clusterSpec.safeParse(replaced(full, path, junk));
      if (data) expect(clusterSpec.parse(data)).toEqual(data);
      else for (const line of describeIssues(error).split('\n')) expect(line).toMatch(/\. [A-Z].*[.?]$/);
    }
  },
);
