import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { afterAll, describe, expect, test } from '@jest/globals';
import { describeKey, HostKeyCheck } from '../../activities/ssh/host-key.js';
import { findKnownKeys } from '../../activities/ssh/known-hosts.js';
import { PinError } from '../../schemas/failure.js';
import { TestHome } from '../support/ssh-keys.js';

const home = new TestHome();
const key = home.generateKey('key');
const other = home.generateKey('other');
const ecdsa = home.generateKey('ecdsa', ['-t', 'ecdsa']);
const rsa = home.generateKey('rsa', ['-t', 'rsa', '-b', '1024']);
afterAll(() => home.remove());

function checkOf(file: string, options: { strict?: boolean; pin?: string; name?: string } = {}): Promise<HostKeyCheck> {
  const { strict = false, pin, name = 'a' } = options;
  return HostKeyCheck.load({ label: 'cp1', host: name, port: 22, knownAs: name, knownHostsFiles: [file], strict }, pin);
}

const check = (text: string, options = {}): Promise<HostKeyCheck> => checkOf(home.write('known', text), options);

describe('finding entries', () => {
  test.each([
    ['a,b', 'b', true],
    ['Node.Example', 'node.example', true],
    ['10.0.0.1', '10.0.0.11', false],
    ['10.0.0.1', '10x0y0z1', false],
    ['a', '[a]:2222', false],
    ['[a]:2222', '[a]:2222', true],
    ['[a]:2222', 'a', false],
    ['2001:db8::1', '2001:db8::1', true],
    ['[2001:db8::1]:2222', '[2001:db8::1]:2222', true],
    ['*.example', 'a.example', true],
    ['node?', 'node', false],
    ['node?', 'node1', true],
    ['*.example,!a.example', 'a.example', false],
    ['!a', 'b', false],
  ])('%s for %s: %s', async (hosts, name, found) => {
    const entries = await findKnownKeys([home.write('known', `${hosts} ${key.line}\n`)], name);
    expect(entries.map((entry) => entry.key)).toEqual(found ? [key.blob] : []);
  });

  test('counts lines past comments, CRLF and damage', async () => {
    const file = home.write('known', `#b,a ${other.line}\r\n\r\na ssh-ed25519 %%\r\na\r\n  a\t${key.line} note\r\n`);
    expect(await findKnownKeys([file], 'a')).toEqual([{ file, line: 5, key: key.blob, marker: undefined }]);
  });

  test('reads what ssh-keygen hashed', async () => {
    const file = home.write('hashed', `a ${other.line}\n[a]:2222 ${key.line}\n`);
    execFileSync('ssh-keygen', ['-H', '-f', file], { stdio: 'ignore' });
    expect(readFileSync(file, 'utf8')).not.toContain('2222 ');
    expect(await findKnownKeys([file], '[a]:2222')).toMatchObject([{ line: 2, key: key.blob }]);
  });
});

describe('trust', () => {
  test('names a key as ssh-keygen does', () => {
    const fingerprint = execFileSync('ssh-keygen', ['-lf', key.path], { encoding: 'utf8' }).split(' ')[1];
    expect(describeKey(key.blob)).toBe(`ssh-ed25519 ${fingerprint}`);
  });

  test('asks for the pinned type, then for known types', async () => {
    const { algorithms } = await check(`a ${rsa.line}\n`, { pin: describeKey(ecdsa.blob) });
    expect(algorithms.slice(0, 5)).toEqual([
      'ecdsa-sha2-nistp256',
      'rsa-sha2-512',
      'rsa-sha2-256',
      'ssh-rsa',
      'ssh-ed25519',
    ]);
  });

  test('refuses a changed key, with its line and the cure', async () => {
    const trust = await check(`b ${key.line}\na ${other.line}\n`);
    expect(() => trust.verify(key.blob)).toThrow(/has changed.*known:2 .*ssh-keygen -R 'a' -f '.*known'/);
    expect(() => trust.verify(ecdsa.blob)).toThrow(/has changed/);
  });

  test('a pin vouches for another type of key, but not against one of the same type', async () => {
    const pin = describeKey(key.blob);
    const otherType = await check(`a ${rsa.line}\n`, { pin, strict: true });
    expect(() => otherType.verify(key.blob)).not.toThrow();
    expect(() => otherType.verify(rsa.blob)).toThrow(PinError);
    const sameType = await check(`a ${other.line}\n`, { pin });
    expect(() => sameType.verify(key.blob)).toThrow(/has changed/);
  });

  test('refuses a revoked key that is also listed', async () => {
    const trust = await check(`a ${key.line}\n@revoked * ${key.line}\n`);
    expect(() => trust.verify(key.blob)).toThrow(/revoked at .*known:2/);
  });

  test('under strict, an authority is not a key', async () => {
    const trust = await check(`@cert-authority * ${key.line}\n`, { strict: true });
    expect(() => trust.verify(key.blob)).toThrow(/no key for a/);
  });
});

describe('recording', () => {
  test('concurrent callers leave one line a host, after a line with no newline', async () => {
    const file = home.write('known', `z ${other.line}`);
    const checks = await Promise.all(['a', 'b', 'a', 'a', 'b'].map((name) => checkOf(file, { name })));
    await Promise.all(checks.map((trust) => trust.remember(key.blob)));
    expect(readFileSync(file, 'utf8')).toBe(`z ${other.line}\na ${key.line}\nb ${key.line}\n`);
  });

  test('refuses a key when someone else has just recorded another', async () => {
    const file = `${home.path}/new/directory/known`;
    const [first, second] = await Promise.all([checkOf(file), checkOf(file)]);
    await first.remember(key.blob);
    await expect(second.remember(other.blob)).rejects.toThrow(/has changed/);
  });

  test('names the setting when the file cannot be read', async () => {
    await expect(checkOf(home.path)).rejects.toThrow(/cannot read .*Set ssh.knownHosts/);
  });
});
