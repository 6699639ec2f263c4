import { setImmediate as turn } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { uploadAll } from '../../activities/host/converge.js';

const FULL = { code: 1, stdout: 'fail\tNo space left on device\n', stderr: '' };
const WRITTEN = { code: 0, stdout: '', stderr: '' };

const artifact = (name: string) => ({ name, sha256: name, size: 1, fetch: async () => name });

test.each([
  ['succeeds', WRITTEN],
  ['fails too', FULL],
])('a failed upload is reported, with its step, only once a slower one that %s has ended', async (_, result) => {
  let finish;
  const slow = new Promise((resolve) => (finish = resolve));
  const remote = { run: async (_script, { args: [, digest] }) => (digest === 'kubelet' ? slow : FULL) };
  const events = [];
  const sending = uploadAll({}, remote, '1', [
    { step: 'runtime', artifact: artifact('pause.tar') },
    { step: 'binaries', artifact: artifact('kubelet') },
  ]).catch(({ step, message }) => events.push(`${step}: ${message}`));

  await turn();
  events.push('the slower one ends');
  finish(result);
  await sending;
  expect(events).toEqual(['the slower one ends', 'runtime: cannot upload pause.tar: No space left on device']);
});
