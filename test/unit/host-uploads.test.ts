import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate as turn } from 'node:timers/promises';
import { afterAll, expect, test } from '@jest/globals';
import { uploadAll } from '../../activities/host/converge.js';

const FULL = { code: 1, stdout: 'fail\tNo space left on device\n', stderr: '' };
const WRITTEN = { code: 0, stdout: '', stderr: '' };

const directory = (process.env.XDG_CACHE_HOME = mkdtempSync(join(tmpdir(), 'slipway-uploads-')));
afterAll(() => rmSync(directory, { recursive: true }));

function artifact(name: string) {
  writeFileSync(join(directory, name), name);
  return { name, sha256: name, size: 1, fetch: async () => join(directory, name) };
}

test.each([
  ['succeeds', WRITTEN],
  ['fails too', FULL],
])('a failed upload is reported, with its step, only once a slower one that %s has ended', async (_, result) => {
  let finish, refuse;
  const refused = new Promise((resolve) => (refuse = resolve));
  const slow = new Promise((resolve) => (finish = resolve));
  const remote = { run: async (_script, { args: [, digest] }) => (digest === 'kubelet' ? slow : (refuse(), FULL)) };
  const events = [];
  const sending = uploadAll({}, remote, '1', [
    { step: 'runtime', artifact: artifact('pause.tar') },
    { step: 'binaries', artifact: artifact('kubelet') },
  ]).catch(({ step, message }) => events.push(`${step}: ${message}`));

  await refused;
  await turn();
  events.push('the slower one ends');
  finish(result);
  await sending;
  expect(events).toEqual([
    'the slower one ends',
    `runtime: cannot upload ${directory}/pause.tar: No space left on device`,
  ]);
});
