import { execFileSync } from 'node:child_process';
import { copyFileSync, readFileSync } from 'node:fs';
import { afterAll, describe, expect, test } from '@jest/globals';
import { resolveEndpoint } from '../../activities/ssh/endpoint.js';
import type { SshTarget } from '../../activities/ssh/index.js';
import { Keyring, type Identities } from '../../activities/ssh/keyring.js';
import { TestHome } from '../support/ssh-keys.js';

const home = new TestHome();
const plain = home.generateKey('plain');
const locked = home.generateKey('locked', ['-t', 'ed25519'], 'open sesame');
const lockedPem = home.generateKey('locked-pem', ['-t', 'rsa', '-b', '1024', '-m', 'PEM'], 'open sesame');
const pkcs8 = home.generateKey('pkcs8', ['-t', 'ecdsa', '-m', 'PKCS8']);
execFileSync('ssh-keygen', ['-q', '-s', pkcs8.path, '-I', 'test', `${plain.path}.pub`]);
afterAll(() => home.remove());

function identities(settings: SshTarget['settings'], account = home.account): Promise<Identities> {
  return new Keyring().identities(resolveEndpoint({ name: 'cp1', address: 'node', settings }, account));
}

/** ssh-keygen cannot make one without a token; its clear header is all that is read. */
function tokenKey(): string {
  const field = (data: string | Buffer): Buffer =>
    Buffer.concat([Buffer.from([0, 0, 0, data.length]), Buffer.from(data)]);
  const publicKey = field(field('sk-ssh-ed25519@openssh.com'));
  const header = [field('none'), field('none'), field(''), Buffer.from([0, 0, 0, 1]), publicKey];
  const body = Buffer.concat([Buffer.from('openssh-key-v1\0'), ...header]).toString('base64');
  return `-----BEGIN OPENSSH PRIVATE KEY-----\n${body}\n-----END OPENSSH PRIVATE KEY-----\n`;
}

describe('a key in the cluster file', () => {
  test.each([
    ['plain', plain, undefined],
    ['plain, with a needless passphrase', plain, 'unused'],
    ['encrypted', locked, 'open sesame'],
    ['encrypted PEM, with the passphrase from a file', lockedPem, 'open sesame\n'],
  ])('%s', async (_name, key, passphrase) => {
    expect((await identities({ privateKey: key.text, passphrase })).usable).toMatchObject([{ publicKey: key.blob }]);
  });

  test.each([
    ['no passphrase', locked.text, undefined, /needs a passphrase. Set ssh.passphrase/],
    ['no passphrase for PEM', lockedPem.text, undefined, /needs a passphrase/],
    ['a wrong passphrase', locked.text, 'wrong', /passphrase is wrong/],
    ['a wrong passphrase for PEM', lockedPem.text, 'wrong', /passphrase is wrong/],
    ['PKCS8', pkcs8.text, undefined, /PKCS8.*ssh-keygen -p/],
    ['a token', tokenKey(), undefined, /hardware token.*the system's ssh/],
    ['a certificate', readFileSync(`${plain.path}-cert.pub`, 'utf8'), undefined, /is an SSH certificate/],
    ['a public key', plain.line, undefined, /is a public key/],
    ['lost line breaks', plain.text.replaceAll('\n', ' '), undefined, /with its line breaks/],
    ['nothing', '', undefined, /is not a private key/],
  ])('explains %s', async (_name, privateKey, passphrase, message) => {
    const failure = { check: 'ssh', transient: false, message: expect.stringMatching(message) };
    await expect(identities({ privateKey, passphrase })).rejects.toMatchObject(failure);
  });

  test('the advice for PKCS8 works', async () => {
    const copy = home.write('converted', pkcs8.text);
    execFileSync('ssh-keygen', ['-p', '-N', '', '-f', copy]);
    const { usable } = await identities({ privateKey: readFileSync(copy, 'utf8') });
    expect(usable).toMatchObject([{ publicKey: pkcs8.blob }]);
  });
});

describe('with no key in the cluster file', () => {
  test('says what to set when there is none anywhere', async () => {
    const account = { ...home.account, agentSocket: `${home.path}/gone` };
    await expect(identities({}, account)).rejects.toThrow(/ssh-agent does not answer.*Set ssh.privateKey/);
  });

  test("offers the agent's plain keys, then the usual files, each once", async () => {
    const user = new TestHome();
    try {
      const ecdsa = user.generateKey('.ssh/id_ecdsa', ['-t', 'ecdsa']);
      copyFileSync(plain.path, `${user.path}/.ssh/id_ed25519`);
      copyFileSync(lockedPem.path, `${user.path}/.ssh/id_rsa`);
      await user.startAgent([plain.path]);
      const { usable, problems } = await identities({}, user.account);
      expect(usable.map(({ name }) => name)).toEqual(['plain from ssh-agent', ecdsa.path]);
      expect(problems).toEqual([expect.stringMatching(/id_rsa needs a passphrase/)]);
    } finally {
      user.remove();
    }
  });

  test("under IdentitiesOnly, a locked file selects its copy among the agent's keys", async () => {
    const user = new TestHome();
    try {
      const unlocked = user.write('unlocked', locked.text);
      execFileSync('ssh-keygen', ['-p', '-P', 'open sesame', '-N', '', '-f', unlocked]);
      await user.startAgent([plain.path, unlocked]);
      user.write('.ssh/config', `IdentitiesOnly yes\nIdentityFile ${locked.path}\n`);
      const { usable } = await identities({}, user.account);
      expect(usable).toMatchObject([{ publicKey: locked.blob, method: { type: 'agent' } }]);
    } finally {
      user.remove();
    }
  });
});
