import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { Ajv } from 'ajv';
import { parse } from 'yaml';
import { fieldsPage } from '../../scripts/fields-page.js';
import { jsonSchema } from '../../scripts/json-schema.js';
import { blocksOf, PAGES } from '../support/docs.js';
import { specOf } from '../support/spec.js';

const read = (path: string) => readFileSync(path, 'utf8');
const validate = new Ajv({ allErrors: true, allowUnionTypes: true }).compile(JSON.parse(read('cluster.schema.json')));
const least = parse(`
apiVersion: slipway/v1
kind: Cluster
name: test
kubernetes: { version: 1.34.3 }
hosts: [{ name: cp1, address: 192.0.2.1, role: control-plane }]`);

/** What an editor would underline, with these top-level fields in a small file. */
function complaints(yaml: string) {
  validate({ ...least, ...parse(yaml, { merge: true }) });
  return (validate.errors ?? []).map(({ instancePath, keyword }) => `${instancePath} ${keyword}`);
}

test.each([
  ['cluster.schema.json', jsonSchema],
  ['docs/fields.md', fieldsPage],
])('%s is as `npm run reference` writes it', (path, make) => {
  expect(read(path).split('\n')).toEqual(make().split('\n'));
});

test.each(['examples/cluster.yaml', 'test/fixtures/render/everything.yaml'])('the JSON Schema takes %s', (path) => {
  expect(complaints(read(path))).toEqual([]);
});

test('it takes a spec with its defaults filled in, and each piece of a cluster file in the docs', () => {
  const spec = specOf();
  const pieces = PAGES.flatMap((page) => blocksOf(page, 'yaml')).filter(
    // The list of hosts that `adopt --describe` takes is less than a cluster file.
    (text) => !text.startsWith('# hosts.yaml') && Object.keys(parse(text)).every((key) => key in spec),
  );
  expect(pieces.length).toBeGreaterThan(5);
  for (const text of [JSON.stringify(spec), ...pieces]) expect([text, ...complaints(text)]).toEqual([text]);
});

test.each([
  'x-labels: &labels { ssd: true, rack: 7 }\ngroups: { db: { labels: *labels } }',
  'ssh:\nregistrySecrets:',
  'kubernetes: { version: v1.34.3 }',
  'controlPlane: { scheduler: { cpuRequest: 2, extraArgs: { profiling: null, v: 4, a: [x, { env: A }] } } }',
])('it takes what the reader takes: %j', (yaml) => {
  expect(complaints(yaml)).toEqual([]);
});

test.each([
  ['kubernetes: { version: 1.30 }', '/kubernetes/version type'],
  ['kubernetes: { version: "1.30" }', '/kubernetes/version pattern'],
  ['netwrok: {}', ' additionalProperties'],
  ['hosts: []', '/hosts minItems'],
  ['hosts: [{ name: a, role: worker }]', '/hosts/0 required'],
  ['hosts: [{ name: a, address: a, role: master }]', '/hosts/0/role enum'],
  ['ssh: { port: 70000 }', '/ssh/port maximum'],
  ['ssh: { sudoPassword: hunter2 }', '/ssh/sudoPassword anyOf'],
  ['ssh: { privateKey: { env: A, file: b } }', '/ssh/privateKey anyOf'],
  ['run: { approveBefore: etcd }', '/run/approveBefore type'],
])('it refuses %s', (yaml, complaint) => {
  expect(complaints(yaml)).toContain(complaint);
});
