import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from '@jest/globals';
import { Redactor } from '../../activities/secrets/redactor.js';
import { readReference, type AllowList } from '../../activities/secrets/references.js';
import { pinReferences, resolveCluster } from '../../activities/secrets/resolve.js';
import { PLACEHOLDER_KEYS } from '../../render/view.js';
import type { Reference } from '../../schemas/cluster/reference.js';
import { PinError } from '../../schemas/failure.js';
import { specOf } from '../support/spec.js';

const root = mkdtempSync(join(tmpdir(), 'slipway-secrets-'));
afterAll(() => rmSync(root, { recursive: true }));

for (const folder of ['keys', 'keys-old']) {
  mkdirSync(join(root, folder));
  writeFileSync(join(root, folder, 'token'), `\ufefftoken in ${folder}\r\n`);
}
writeFileSync(join(root, 'empty'), '');
writeFileSync(join(root, 'utf-16'), 'token', 'utf16le');
writeFileSync(join(root, 'latin-1'), 'pässword', 'latin1');
symlinkSync('../keys-old/token', join(root, 'keys/link'));
symlinkSync('keys', join(root, 'current'));
Object.assign(process.env, { SLIPWAY_TEST_TOKEN: 'planted', SLIPWAY_TEST_EMPTY: '' });

const file = (path: string) => ({ file: `${root}/${path}` });
const allowing = (path: string): AllowList => ({ env: ['SLIPWAY_TEST_TOKEN'], files: [file(path).file] });
const read = (reference: Reference, allow: AllowList) => readReference(reference, allow, new Redactor());

describe("a standing worker's allow list", () => {
  test.each([
    ['keys/token', 'keys/token'],
    ['keys', 'keys/token'],
    ['keys/', 'keys/token'],
    ['current', 'keys/token'],
    ['keys', 'current/token'],
  ])('with %s covers %s', async (allowed, path) => {
    expect(await read(file(path), allowing(allowed))).toBe('token in keys');
  });

  test.each(['keys-old/token', 'keys/../keys-old/token', 'keys/link', 'missing', 'keys/../missing'])(
    'with keys does not cover %s',
    async (path) => {
      await expect(read(file(path), allowing('keys'))).rejects.toThrow(`Start it with --allow-file ${root}/${path}.`);
    },
  );

  test('covers only the variables that it names', async () => {
    expect(await read({ env: 'SLIPWAY_TEST_TOKEN' }, allowing('keys'))).toBe('planted');
    await expect(read({ env: 'SLIPWAY_TEST_EMPTY' }, allowing('keys'))).rejects.toThrow(
      '--allow-env SLIPWAY_TEST_EMPTY',
    );
  });
});

test.each<[Reference, string]>([
  [{ env: 'SLIPWAY_TEST_EMPTY' }, 'is not set, or is empty'],
  [{ env: 'SLIPWAY_TEST_UNSET' }, 'is not set, or is empty'],
  [{ env: 'constructor' }, 'is not set, or is empty'],
  [file('missing'), 'ENOENT'],
  [file('keys'), 'EISDIR'],
  [file('empty'), 'is empty'],
  [file('utf-16'), 'is not UTF-8 text'],
  [file('latin-1'), 'is not UTF-8 text'],
])('%j is a finding of preflight, and is not retried', async (reference, why) => {
  const message = expect.stringContaining(why);
  await expect(read(reference, 'all')).rejects.toMatchObject({ check: 'inputs', transient: false, message });
});

test.each([
  ['pass word \r', 'pass word '],
  ['password\n\n  \n', 'password'],
  ['two\nlines\n\n', 'two\nlines\n'],
])('the file %j holds %j', async (saved, value) => {
  writeFileSync(join(root, 'saved'), saved);
  expect(await read(file('saved'), 'all')).toBe(value);
});

test('what has been read is redacted from then on', async () => {
  const redactor = new Redactor();
  await readReference(file('keys/token'), 'all', redactor);
  expect(redactor.text('bad token in keys.')).toBe('bad [hidden].');
});

test('a pin says nothing of a value, and notices when it changes', async () => {
  const spec = specOf({ auth: { tokens: [{ user: 'ana', token: { env: 'TOKEN' } }] } });
  const keys = { ...PLACEHOLDER_KEYS, digestKey: 'one' };
  const pins = await pinReferences(spec, async () => 'first', keys);
  expect(await pinReferences(spec, async () => 'first', { ...keys, digestKey: 'two' })).not.toEqual(pins);
  expect((await resolveCluster(spec, async () => 'first', { pins, keys })).auth.tokens).toMatchObject([
    { token: 'first' },
  ]);
  await expect(resolveCluster(spec, async () => 'second', { pins, keys })).rejects.toThrow(PinError);
});
