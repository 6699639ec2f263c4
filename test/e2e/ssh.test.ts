import { createHash, randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { SshPool, type Remote, type SshTarget } from '../../activities/ssh/index.js';
import { type Lab, labDown, labUp } from '../../lab/index.js';
import { PinError } from '../../schemas/failure.js';
import { connectionCount, makeAwkward, onHost, PASSWORD, SHELLS } from '../support/ssh-hosts.js';
import { TestHome } from '../support/ssh-keys.js';

type Settings = SshTarget['settings'];

const labName = `e2e-ssh-${process.pid}`;
const [PLAIN, AWKWARD] = ['cp1', 'w1'];
let lab: Lab;
let home: TestHome;
let pool: SshPool;

function target(name: string, settings: Settings = {}): SshTarget {
  const privateKey = readFileSync(lab.privateKey, 'utf8');
  return { name, address: lab.host(name).address, settings: { user: 'root', privateKey, ...settings } };
}

const connect = (name: string, settings?: Settings): Promise<Remote> => pool.connect(target(name, settings));
const prove = async (name: string, settings: Settings) => (await connect(name, settings)).run('true');
const knownNames = (): string[] => readFileSync(home.knownHosts, 'utf8').match(/^\S+/gm) ?? [];
const failure = (check: string, transient: boolean, message: RegExp): Record<string, unknown> => ({
  check,
  transient,
  message: expect.stringMatching(message),
});

async function newPool(idleMs?: number): Promise<void> {
  await pool.close();
  pool = new SshPool({ local: home.account, idleMs });
}

beforeAll(async () => {
  lab = await labUp({ name: labName, hosts: 2 });
  await makeAwkward(lab, AWKWARD);
}, 900_000);
afterAll(() => labDown(labName));
beforeEach(() => {
  home = new TestHome();
  pool = new SshPool({ local: home.account });
});
afterEach(async () => {
  await pool.close();
  home.remove();
});

describe('running a script', () => {
  test.each(['root', ...SHELLS])('is the same through the noisy login of %s', async (user) => {
    const remote = await connect(AWKWARD, { user });
    const script = 'id -u; umask; pwd; env | grep -v PWD | sort; printf "%s|" "$@"; cat; printf oops >&2; exit 255';
    const environment = 'HOME=/root\nLC_ALL=C\nPATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';
    expect(await remote.run(script, { args: ["it's!", '\\\n'], stdin: 'input' })).toEqual({
      code: 255,
      stdout: `0\n0022\n/\n${environment}\nit's!|\\\n|input`,
      stderr: 'oops',
    });
    expect(await remote.localAddress()).toBe(lab.host(AWKWARD).address);
  });

  test('any arguments and stdin arrive unchanged', async () => {
    const remote = await connect(AWKWARD, { user: 'tcsh' });
    const unit = fc.oneof(
      fc.constantFrom(...'\'"\\$`!*?~#;&|<>(){}[] \t\r\n-='),
      fc.string({ unit: 'binary', maxLength: 1 }),
    );
    const args = fc.array(fc.string({ unit }).filter((arg) => !arg.includes('\0')));
    const property = fc.asyncProperty(args, fc.uint8Array({ maxLength: 2000 }), async (args, bytes) => {
      const stdin = Buffer.from(bytes);
      const { stdout } = await remote.run('for arg; do printf "%s\\0" "$arg"; done; base64 -w0', { args, stdin });
      expect(stdout.split('\0')).toEqual([...args, stdin.toString('base64')]);
    });
    await fc.assert(property, { seed: 22, numRuns: 40 });
  });

  test('a long script reads 100 MB, and another may leave it unread', async () => {
    const remote = await connect(AWKWARD, { user: 'asked', sudoPassword: PASSWORD });
    const blocks = Array<Buffer>(100).fill(randomBytes(1 << 20));
    const digest = blocks.reduce((hash, block) => hash.update(block), createHash('md5')).digest('hex');
    const stdin = (): Readable => Readable.from(blocks);
    expect((await remote.run(`${'# é\n'.repeat(12_000)}md5sum`, { stdin })).stdout).toBe(`${digest}  -\n`);
    expect((await remote.run('exit 3', { stdin })).code).toBe(3);
  });

  test('twenty callers share one connection and five channels', async () => {
    const script = 'touch /run/busy.$1; sleep 0.2; ls /run/busy.* | wc -l; rm /run/busy.$1';
    const run = async (n: number): Promise<number> =>
      Number((await (await connect(PLAIN)).run(script, { args: [`${n}`] })).stdout);
    const busy = await Promise.all(Array.from({ length: 20 }, (_, n) => run(n)));
    expect(Math.max(...busy)).toBe(5);
    expect(await connectionCount(lab, PLAIN)).toBe(1);
  });

  test('lines arrive at once; an abort or a timeout ends the script on the host', async () => {
    const remote = await connect(PLAIN, { user: 'ops' });
    const stop = new AbortController();
    const onLine = (line: string): void => stop.abort(new Error(line));
    await expect(remote.run('trap "" TERM; echo up; sleep 987', { signal: stop.signal, onLine })).rejects.toThrow('up');
    const late = remote.run('sleep 987', { timeoutMs: 300 });
    await expect(late).rejects.toMatchObject(failure('ssh', true, /did not finish in 0.3 s/));
    expect((await remote.run('pgrep -f "sleep 987"')).code).toBe(1);
  });

  test('a stdin that fails is not taken for a whole one', async () => {
    const remote = await connect(PLAIN);
    async function* broken(): AsyncGenerator<string> {
      yield 'half';
      await sleep(100);
      throw new Error('unreadable');
    }
    const upload = remote.run('cat && touch /run/whole', { stdin: () => Readable.from(broken()) });
    await expect(upload).rejects.toThrow('unreadable');
    expect((await remote.run('test -e /run/whole')).code).toBe(1);
  });

  test('processes left in the background hold nothing up', async () => {
    const remote = await connect(PLAIN);
    for (let n = 0; n < 12; n++) expect((await remote.run('sleep 100 & echo done')).stdout).toBe('done\n');
  });
});

describe('sudo', () => {
  test.each(['asked', 'cached', 'ops'])("the password stays out of the script's stdin for %s", async (user) => {
    const remote = await connect(AWKWARD, { user, sudoPassword: `${PASSWORD}\n` });
    expect(await remote.run('id -u; cat', { stdin: 'mine' })).toEqual({ code: 0, stdout: '0\nmine', stderr: '' });
  });

  test.each<[Settings, string, RegExp]>([
    [{ user: 'asked' }, 'sudo', /^w1 \(asked@.*wants a password.*ssh.sudoPassword/],
    [{ user: 'seated' }, 'sudo', /Defaults:seated !requiretty/],
    [{ user: 'outsider', sudoPassword: PASSWORD }, 'sudo', /does not let outsider run commands/],
    [{ user: 'shut' }, 'ssh', /does not run commands.*not available/],
  ])('%j fails for good', async (settings, check, message) => {
    await expect(prove(AWKWARD, settings)).rejects.toMatchObject(failure(check, false, message));
  });

  test('a wrong password is tried once, however many callers there are', async () => {
    const attempts = [1, 2, 3].map(() => prove(AWKWARD, { user: 'forgetful', sudoPassword: 'wrong' }));
    const refused = failure('sudo', false, /refused the password for forgetful/);
    await Promise.all(attempts.map((attempt) => expect(attempt).rejects.toMatchObject(refused)));
    const log = 'timeout 10 sh -c "until journalctl -t sudo | grep \'forgetful : \'; do sleep 0.2; done"';
    expect(await onHost(lab, AWKWARD, log)).toMatch(/^[^\n]*: 1 incorrect password attempt[^\n]*$/);
  });

  test('a new connection spends no exec on finding its way to root', async () => {
    const count = async () => Number(await onHost(lab, PLAIN, 'wc -l </run/logins'));
    await onHost(lab, PLAIN, "touch /run/logins; chmod 666 /run/logins; echo 'echo >>/run/logins' >/etc/ssh/sshrc");
    for (const user of ['root', 'ops']) {
      const [before, remote] = [await count(), await connect(PLAIN, { user })];
      const results = await Promise.all([1, 2, 3].map(() => remote.run('id -u')));
      expect(results.map(({ stdout }) => stdout)).toEqual(['0\n', '0\n', '0\n']);
      expect(await remote.localAddress()).toBe(lab.host(PLAIN).address);
      expect(await count()).toBe(before + 3);
    }
  });

  test('a first script that is called off or malformed fails no other', async () => {
    const remote = await connect(PLAIN, { user: 'ops' });
    const stop = new AbortController();
    const runs = [
      remote.run('true', { signal: stop.signal }),
      remote.run('true', { args: ['\0'] }),
      remote.run('id -u'),
    ];
    await sleep(1);
    stop.abort(new Error('called off'));
    expect(await Promise.allSettled(runs)).toMatchObject([
      { reason: { message: 'called off' } },
      { reason: { name: 'TypeError' } },
      { value: { stdout: '0\n' } },
    ]);
  });

  test('a host without dd says so', async () => {
    await onHost(lab, PLAIN, 'mv /usr/bin/dd /usr/bin/dd.gone');
    const attempt = prove(PLAIN, { user: 'ops' }).finally(() => onHost(lab, PLAIN, 'mv /usr/bin/dd{.gone,}'));
    await expect(attempt).rejects.toMatchObject(failure('ssh', false, /dd.*No such file.*coreutils/));
  });

  test('a host without sudo says so', async () => {
    await onHost(lab, PLAIN, 'mv /usr/bin/sudo /usr/bin/sudo.gone');
    const attempt = prove(PLAIN, { user: 'ops' }).finally(() => onHost(lab, PLAIN, 'mv /usr/bin/sudo{.gone,}'));
    await expect(attempt).rejects.toMatchObject(failure('sudo', false, /sudo is not installed/));
  });
});

describe('logging in', () => {
  test('with a passphrase', async () => {
    const key = home.generateKey('rsa', ['-t', 'rsa', '-b', '2048'], 'secret');
    const settings = { privateKey: key.text, passphrase: 'secret' };
    await expect(connect(PLAIN, settings)).rejects.toMatchObject(failure('ssh', false, /login as root was refused/));
    await onHost(lab, PLAIN, 'cat >>/root/.ssh/authorized_keys', `${key.line}\n`);
    expect((await (await connect(PLAIN, settings)).run('true')).code).toBe(0);
  });

  test('with the agent, past a key that is refused', async () => {
    await home.startAgent([home.generateKey('stranger').path, lab.privateKey]);
    expect((await (await connect(PLAIN, { privateKey: undefined })).run('true')).code).toBe(0);
  });

  test('with too many wrong keys in the agent', async () => {
    await home.startAgent([1, 2, 3, 4, 5, 6, 7].map((n) => home.generateKey(`key${n}`).path));
    const attempt = connect(PLAIN, { privateKey: undefined });
    await expect(attempt).rejects.toMatchObject(failure('ssh', false, /too many keys/));
  });

  test('to a closed port may be retried', async () => {
    await expect(connect(PLAIN, { port: 2222 })).rejects.toMatchObject(failure('ssh', true, /connection refused/));
  });

  test('over IPv6, twice in a row', async () => {
    const { address6 } = lab.host(PLAIN);
    for (const hostKeyPolicy of ['accept-new', 'accept-new', 'strict'] as const) {
      await newPool();
      const remote = await pool.connect({ ...target(PLAIN, { hostKeyPolicy }), address: address6 });
      expect(await remote.localAddress()).toBe(address6);
    }
    expect(knownNames()).toEqual([address6]);
  });
});

describe('host keys', () => {
  test.each(['rsa', 'ecdsa'])(
    'strict connects when only the %s key is known, and the pin carries over',
    async (type) => {
      const unknown = failure('ssh', false, /has no key for/);
      await expect(connect(PLAIN, { hostKeyPolicy: 'strict' })).rejects.toMatchObject(unknown);
      const line = await onHost(lab, PLAIN, `cat /etc/ssh/ssh_host_${type}_key.pub`);
      const knownHosts = home.write('other', `${lab.host(PLAIN).address} ${line}\n`);
      const { hostKey } = await connect(PLAIN, { hostKeyPolicy: 'strict', knownHosts });
      expect(hostKey).toMatch(new RegExp(`${type}.* SHA256:`));
      expect((await connect(PLAIN)).hostKey).toMatch(/^ssh-ed25519 /);
      expect((await pool.connect({ ...target(PLAIN), pinnedKey: hostKey })).hostKey).toBe(hostKey);
    },
  );

  test('a changed key is refused, and another pin fails only its own caller', async () => {
    const knownHosts = home.write('stale', `${lab.host(PLAIN).address} ${home.generateKey('old').line}\n`);
    await expect(connect(PLAIN, { knownHosts })).rejects.toMatchObject(failure('ssh', false, /stale:1.*ssh-keygen -R/));
    const pinned = { ...target(PLAIN), pinnedKey: (await connect(AWKWARD)).hostKey };
    await Promise.all([expect(pool.connect(pinned)).rejects.toThrow(PinError), connect(PLAIN)]);
    await expect(pool.connect(pinned)).rejects.toThrow(PinError);
  });
});

describe('a bastion', () => {
  const via = (name: string): Settings => ({ bastion: { address: lab.host(name).address, user: 'ops' } });

  test('carries twenty connections on one, and two runs leave one line a host', async () => {
    const behind = (n: number): Promise<Remote> => pool.connect({ ...target(AWKWARD, via(PLAIN)), name: `w${n}` });
    const remotes = await Promise.all(Array.from({ length: 20 }, (_, n) => behind(n)));
    expect((await remotes[19]!.run('wc -c', { stdin: Buffer.alloc(10 << 20) })).stdout).toBe(`${10 << 20}\n`);
    expect([await connectionCount(lab, PLAIN), await connectionCount(lab, AWKWARD)]).toEqual([1, 20]);
    await newPool();
    await behind(0);
    expect(knownNames()).toEqual([lab.host(PLAIN).address, lab.host(AWKWARD).address]);
  });

  test('comes from ProxyJump, and closes when the hosts behind it are idle', async () => {
    await newPool(100);
    const hosts = `Host node\n HostName ${lab.host(AWKWARD).address6}\n ProxyJump ${lab.host(PLAIN).address}\n`;
    home.write('.ssh/config', `${hosts}Host *\n User ops\n IdentityFile ${lab.privateKey}\n`);
    const remote = await pool.connect({ name: AWKWARD, address: 'node', settings: {} });
    expect((await remote.run('sleep 0.4; echo alive')).stdout).toBe('alive\n');
    await sleep(500);
    expect(await connectionCount(lab, PLAIN)).toBe(0);
    expect((await remote.run('echo again')).stdout).toBe('again\n');
  });

  test('must forward, reach the host, and have its known key', async () => {
    await expect(connect(PLAIN, via(AWKWARD))).rejects.toMatchObject(failure('ssh', false, /refuses to forward/));
    const closed = connect(AWKWARD, { ...via(PLAIN), port: 2222 });
    await expect(closed).rejects.toMatchObject(failure('ssh', true, /cannot connect through bastion/));
    const knownHosts = home.write('stale', `${lab.host(PLAIN).address} ${home.generateKey('old').line}\n`);
    const changed = failure('ssh', false, /^w1 .*bastion ops@.*has changed/);
    await expect(connect(AWKWARD, { ...via(PLAIN), knownHosts })).rejects.toMatchObject(changed);
  });
});

describe('a lost connection', () => {
  test('throws mid-command, and the next run reconnects', async () => {
    const remote = await connect(PLAIN);
    // The parent of the script's session leader is this connection's sshd.
    const cut = remote.run('kill -KILL $(ps -o ppid= -p $(ps -o sid= -p $$)); sleep 5');
    await expect(cut).rejects.toMatchObject(failure('ssh', true, /connection was lost/));
    await expect(remote.run('kill -KILL 0')).rejects.toMatchObject(failure('ssh', true, /without an exit status/));
    expect((await remote.run('echo back')).stdout).toBe('back\n');
  });

  test('to a silent host is noticed in ten seconds, while a quiet command lives on', async () => {
    const [dying, healthy] = await Promise.all([connect(PLAIN), connect(AWKWARD)]);
    const quiet = healthy.run('sleep 11; echo done');
    const began = Date.now();
    const cut = dying.run(
      'ip route add blackhole "$(ss -Htn state established | sed "s/:[0-9]* *$//; s/.* //")"; sleep 60',
    );
    await expect(cut).rejects.toMatchObject(failure('ssh', true, /no answer for 10 s/));
    expect(Date.now() - began).toBeLessThan(13_000);
    expect((await quiet).stdout).toBe('done\n');
    await Promise.all([lab.reboot(PLAIN), lab.reboot(AWKWARD)]);
    for (const remote of [dying, healthy]) expect((await remote.run('echo back')).stdout).toBe('back\n');
  });
});
