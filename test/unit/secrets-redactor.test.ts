import { generateKeyPairSync } from 'node:crypto';
import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { Redactor } from '../../activities/secrets/redactor.js';
import { traitsOf } from '../../schemas/protocol/activities.js';

const base64 = (text: string) => Buffer.from(text).toString('base64');

function knowing(...secrets: string[]) {
  const redactor = new Redactor();
  for (const secret of secrets) redactor.add(secret);
  return redactor;
}

test('hides a secret as it is, quoted in JSON, and in base64', () => {
  const secret = 'p"ss\\w$&rd\n2';
  const said = `a ${secret} b ${JSON.stringify(secret)} c ${base64(secret)}`;
  expect(knowing(secret).text(said)).toBe('a [hidden] b "[hidden]" c [hidden]');
});

test('hides a secret wherever it lies in a longer text in base64', () => {
  const secret = fc.string({ unit: 'grapheme', minLength: 8 });
  const property = fc.property(fc.string(), secret, fc.string(), (before, text, after) => {
    const left = knowing(text).text(base64(before + text + after));
    // Each end may share one character with a neighbour, and the padding stays.
    expect(left.replaceAll('[hidden]', '').length).toBeLessThanOrEqual((before.length + after.length) * (4 / 3) + 6);
  });
  fc.assert(property, { seed: 7 });
});

test('leaves no part of a secret that holds another', () => {
  expect(knowing('hunter', 'hunter2000').text('got hunter2000')).toBe('got [hidden]');
});

test('hides the credentials inside a Docker config, decoded too', () => {
  const auth = base64('ana:first:pass');
  const config = `{"auths": {"a.test": {"auth": "${auth}"}, "b.test": {"password": "second\\u0026pass"}}}`;
  expect(knowing(config).text(`${auth} first:pass second&pass ana`)).toBe('[hidden] [hidden] [hidden] ana');
});

test('hides any private key, known or not, and one that was cut short', () => {
  const key = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
  expect(knowing().text(`a ${key}b ${key.slice(0, 60)}`)).toBe('a [hidden]\nb [hidden]');
});

test('does not take a very short secret for every word that holds it', () => {
  expect(knowing('', 'e', 'the').text('the etcd member')).toBe('the etcd member');
});

describe("of an activity's result, only the prose is redacted", () => {
  const redacted = (activity, result) => knowing('admin').prose(result, traitsOf(activity).prose);
  const [data, said, hidden] = ['user: kubernetes-admin', 'run 3 by admin', 'run 3 by [hidden]'];
  const summary = (line) => ({
    lines: [line],
    digest: 'admin',
    losses: [line],
    questions: { deletion: { lines: [line], ids: ['admin'] } },
  });

  test.each([
    ['readRecord', (holder) => ({ spec: { message: data }, applied: [{ settings: { holder: data } }], holder })],
    [
      'openCluster',
      (message) => ({ leaving: [{ labels: { message: data } }], problems: [{ host: 'admin', message }] }),
    ],
    ['findRollback', (title) => ({ hosts: [{ ssh: { knownHosts: '/home/the admin/hosts' } }], title })],
    ['takeBackup', () => ({ path: '/backups of admin/new.tar' })],
    ['surveyObjects', (line) => ({ pending: { addons: summary(line) }, notReady: ['admin'] })],
    ['planHostUndo', summary],
    ['applyHost', (line) => [line]],
    ['defragmentEtcd', (line) => line],
    ['surveyObjects', () => null],
    ['drainNode', () => undefined],
  ])('%s', (activity, resultWith) => expect(redacted(activity, resultWith(said))).toEqual(resultWith(hidden)));
});

test('the password in a URL is hidden by itself too, encoded or not', () => {
  const redactor = new Redactor();
  redactor.add('http://ops:hunter%402@proxy:3128');
  expect(redactor.text('tried hunter%402 and hunter@2 at proxy')).toBe('tried [hidden] and [hidden] at proxy');
});
