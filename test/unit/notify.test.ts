import { afterAll, expect, test } from '@jest/globals';
import { Tools, type Context } from '../../activities/context.js';
import { postNotice } from '../../activities/notify.js';
import { referencesIn } from '../../activities/secrets/resolve.js';
import type { Delivery, Notice } from '../../schemas/protocol/notice.js';
import { specOf } from '../support/spec.js';
import { receiver } from '../support/webhook.js';

const hook = await receiver(({ path }) => Number(path.slice(1)));
afterAll(hook.close);

const notice = { version: 1, event: 'failed', text: 'a "quoted"\nline' } as Notice;
const post = (url: Delivery['webhook']['url']) =>
  postNotice({ tools: new Tools({ env: ['HOOK'], files: [] }) } as Context, { webhook: { url }, notice });

test('a notice is posted as JSON, to a URL or to a reference', async () => {
  process.env.HOOK = `${hook.url}/204`;
  await post(`${hook.url}/200`);
  await post({ env: 'HOOK' });
  expect(hook.posts).toEqual(['/200', '/204'].map((path) => ({ path, type: 'application/json', body: notice })));
});

test.each([
  [302, false],
  [404, false],
  [429, true],
  [503, true],
])('HTTP %i is a failure; worth a retry: %s', async (status, transient) => {
  const message = `the webhook answered HTTP ${status}.`;
  await expect(post(`${hook.url}/${status}`)).rejects.toMatchObject({ message, transient });
});

test.each([
  `http://ana:token@127.0.0.1:${hook.port}/`,
  'token',
  'http://[token/',
  `https://127.0.0.1:${hook.port}/token`,
])('the failure of a URL is told without it (%#)', async (url) => {
  process.env.HOOK = url;
  await expect(post({ env: 'HOOK' })).rejects.toThrow(/^(?!.*(token|127\.0)).*webhook/);
});

test('a file with a bad URL is refused', () => {
  expect(() => specOf({ run: { webhook: { url: 'hooks.example.com/a' } } })).toThrow(/Write http\(s\):/);
});

test("a run neither needs nor pins the webhook's reference", () => {
  expect(referencesIn(specOf({ run: { webhook: { url: { env: 'HOOK' } } } }))).toEqual([]);
});
