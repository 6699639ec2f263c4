// What only the system's OpenSSH can do, and hosts that are slow.
import { execFileSync, spawn } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { Tools } from '../../activities/context.js';
import { SshPool, type SshTarget } from '../../activities/ssh/index.js';
import { type Lab, labDown, labUp } from '../../lab/index.js';
import { PinError } from '../../schemas/failure.js';
import { eventually } from '../support/cluster.js';
import { securityKeyAgent } from '../support/security-key.js';
import { specOf } from '../support/spec.js';
import { connectionCount, makeAwkward, onHost, PASSWORD } from '../support/ssh-hosts.js';
import { TestHome, type TestKey } from '../support/ssh-keys.js';

type Settings = SshTarget['settings'];

const labName = `e2e-openssh-${process.pid}`;
const [PLAIN, AWKWARD] = ['cp1', 'w1'];
const authorities = new TestHome();
const authority = authorities.generateKey('authority');
let lab: Lab;
let home: TestHome;
let pool: SshPool;
let knownHosts: string;

const certify = (key: string, ...flags: string[]): string => {
  execFileSync('ssh-keygen', ['-q', '-s', authority.path, '-I', 'test', ...flags, key]);
  return readFileSync(key.replace(/\.pub$/, '-cert.pub'), 'utf8');
};
const certifyUser = ({ path }: TestKey, ...flags: string[]) => certify(`${path}.pub`, '-n', 'ops', ...flags);
const newPool = () => new SshPool({ local: { ...home.account, openSsh: '/usr/bin/ssh' } });
const withLabKey = () => `IdentityFile ${lab.privateKey}\n`;
const jumping = () =>
  `ProxyCommand ssh -F /dev/null -i ${lab.privateKey} -o UserKnownHostsFile=${home.path}/jump ` +
  `-o StrictHostKeyChecking=accept-new -W %h:%p root@${lab.host(PLAIN).address}\n${withLabKey()}`;

function target(name: string, config: string, settings: Settings = {}): SshTarget {
  const text = `Host node\n HostName ${lab.host(name).address}\nHost *\n${config}`;
  const files = { config: home.write('config', text), knownHosts: home.write('known hosts', knownHosts) };
  return { name, address: 'node', settings: { user: 'ops', ...files, ...settings } };
}

const connect = (...args: Parameters<typeof target>) => pool.connect(target(...args));
const whoAmI = async (...args: Parameters<typeof target>) => (await (await connect(...args)).run('id -un')).stdout;
const failure = (transient: boolean, message: RegExp) => ({ transient, message: expect.stringMatching(message) });

/** The command lines of the masters that use this test's files. */
const masters = (): string[] =>
  readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .map((pid) => {
      try {
        return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
      } catch {
        return '';
      }
    })
    .filter((line) => line.startsWith('/usr/bin/ssh\0-N') && line.includes(home.path));
const directoryOf = (master: string): string => dirname(master.split('\0')[4]!);

beforeAll(async () => {
  lab = await labUp({ name: labName, hosts: 2 });
  const hostKey = authorities.write('host.pub', await onHost(lab, AWKWARD, 'cat /etc/ssh/ssh_host_ed25519_key.pub'));
  const certificate = certify(hostKey, '-h', '-n', lab.host(AWKWARD).address);
  await onHost(lab, AWKWARD, 'cat >/etc/ssh/host-cert.pub', certificate);
  await onHost(lab, AWKWARD, 'cat >/etc/ssh/authority.pub', `${authority.line}\n`);
  const settings = 'HostCertificate /etc/ssh/host-cert.pub\nTrustedUserCAKeys /etc/ssh/authority.pub\n';
  await onHost(lab, AWKWARD, 'cat >/etc/ssh/sshd_config.d/authority.conf', settings);
  await makeAwkward(lab, AWKWARD);
}, 900_000);
afterAll(async () => {
  authorities.remove();
  await labDown(labName);
});
beforeEach(() => {
  home = new TestHome();
  knownHosts = '';
  pool = newPool();
});
afterEach(async () => {
  await pool.close();
  home.remove();
});

describe('ProxyCommand', () => {
  test('carries scripts, a sudo password and a large upload, on one connection', async () => {
    const remote = await connect(AWKWARD, jumping(), { user: 'asked', sudoPassword: PASSWORD });
    const data = randomBytes(20 << 20);
    const runs = await Promise.all([
      remote.run('sha256sum', { stdin: data }),
      remote.run('exit 255', { stdin: data }),
      ...Array.from({ length: 12 }, (_, n) => remote.run('echo "$1"', { args: [`it's ${n}`] })),
    ]);
    expect(runs[0].stdout).toContain(createHash('sha256').update(data).digest('hex'));
    expect([runs[1].code, runs.at(-1)!.stdout]).toEqual([255, "it's 11\n"]);
    expect([await connectionCount(lab, PLAIN), await connectionCount(lab, AWKWARD)]).toEqual([1, 1]);
    expect(await remote.localAddress()).toBe(lab.host(AWKWARD).address);
  });

  test('shows the key that ssh2 sees, and keeps to a pin and to known_hosts', async () => {
    const { hostKey } = await connect(AWKWARD, withLabKey());
    expect((await connect(AWKWARD, jumping())).hostKey).toBe(hostKey);
    const pinnedKey = 'ssh-ed25519 SHA256:other';
    await expect(pool.connect({ ...target(AWKWARD, jumping()), pinnedKey })).rejects.toThrow(PinError);
    knownHosts = `${lab.host(AWKWARD).address} ${authority.line}\n`;
    const changed = connect(AWKWARD, `StrictHostKeyChecking no\n${jumping()}`, { user: 'root' });
    await expect(changed).rejects.toMatchObject(failure(false, /Host key verification failed/));
  });

  test('stops a script that is called off, and reconnects after a cut', async () => {
    const remote = await connect(AWKWARD, jumping(), { user: 'root' });
    await expect(remote.run('sleep 987', { timeoutMs: 1500 })).rejects.toMatchObject(failure(true, /did not finish/));
    expect(await onHost(lab, AWKWARD, 'pgrep -cfx "sleep 987" || true')).toBe('0');
    const cut = remote.run('kill -KILL $(ps -o ppid= -p $(ps -o sid= -p $$)); sleep 5');
    await expect(cut).rejects.toMatchObject({ transient: true });
    await eventually('the end of the master', async () => masters().length === 0);
    expect((await remote.run('echo back')).stdout).toBe('back\n');
  });

  test('that fails is quoted and may be retried, and with no ssh the error says so', async () => {
    const config = `ProxyCommand sh -c 'echo your session has expired >&2'\n`;
    await expect(connect(PLAIN, config)).rejects.toMatchObject(failure(true, /your session has expired/));
    await expect(new SshPool({ local: home.account }).connect(target(PLAIN, config))).rejects.toMatchObject(
      failure(false, /needs the system's ssh for ProxyCommand/),
    );
  });

  test('and its like may lead to a bastion, or carry a tunnel', async () => {
    const direct = `Host gate\n HostName ${lab.host(PLAIN).address}\n BindAddress 0.0.0.0\nHost *\n${withLabKey()}`;
    expect(await whoAmI(AWKWARD, direct, { bastion: { address: 'gate' } })).toBe('root\n');
    expect(masters()).toHaveLength(1);
    const remote = await connect(PLAIN, jumping());
    const tunnel = await remote.forward('127.0.0.1', 22);
    expect(String((await once(tunnel, 'data'))[0])).toMatch(/^SSH-2\.0-/);
    tunnel.destroy();
    await expect(remote.forward('127.0.0.1', 9)).rejects.toMatchObject(failure(true, /refused/));
  });

  test('is not run from an ssh_config that a standing Temporal worker may not read', async () => {
    const { settings: ssh } = target(PLAIN, `ProxyCommand touch ${home.path}/ran\n`);
    const spec = specOf({ ssh, hosts: [{ name: PLAIN, address: lab.host(PLAIN).address, role: 'control-plane' }] });
    await expect(new Tools({ env: [], files: [] }).connect(spec, spec.hosts[0]!)).rejects.toThrow(
      /--allow-file .*config/,
    );
    expect(existsSync(`${home.path}/ran`)).toBe(false);
  });

  test('ends, with its files, when the process that started it is killed', async () => {
    const program = `
      const { SshPool } = await import('./dist/activities/ssh/index.js');
      await new SshPool().connect(JSON.parse(process.argv[1]));
      console.log('connected');`;
    const args = ['--input-type=module', '-e', program, JSON.stringify(target(AWKWARD, jumping()))];
    const child = spawn(process.execPath, args, { env: { PATH: '/usr/bin:/bin', HOME: home.path } });
    await once(child.stdout, 'data');
    const directory = directoryOf(masters()[0]!);
    child.kill('SIGKILL');
    await eventually('no connection', async () => (await connectionCount(lab, PLAIN)) === 0);
    expect([masters(), existsSync(directory)]).toEqual([[], false]);
  });
});

describe('certificates', () => {
  test("a host's is enough under the strict policy, unless another authority is trusted", async () => {
    const strict = { hostKeyPolicy: 'strict' } as const;
    knownHosts = `@cert-authority * ${home.generateKey('other').line}\n`;
    await expect(connect(AWKWARD, withLabKey(), strict)).rejects.toMatchObject(failure(false, /verification failed/));
    knownHosts = `@cert-authority * ${authority.line}\n`;
    expect((await connect(AWKWARD, withLabKey(), strict)).hostKey).toMatch(/^ssh-ed25519 SHA256:\S+$/);
  });

  test("a user's is found beside its key, and is refused when it has expired", async () => {
    const key = home.generateKey('key');
    certifyUser(key, '-V', '-2d:-1d');
    await expect(connect(AWKWARD, `IdentityFile ${key.path}\n`)).rejects.toMatchObject(failure(false, /was refused/));
    certifyUser(key);
    expect(await whoAmI(AWKWARD, `IdentityFile ${key.path}\n`)).toBe('root\n');
  });

  test("a user's may be in the file, with a locked key, through a bastion, and no secret stays behind", async () => {
    const key = home.generateKey('key', ['-t', 'ed25519'], 'open sesame');
    const bastion = { address: lab.host(PLAIN).address, privateKey: readFileSync(lab.privateKey, 'utf8') };
    const login = { privateKey: key.text, passphrase: 'open sesame', certificate: certifyUser(key), bastion };
    expect(await whoAmI(AWKWARD, '', login)).toBe('root\n');
    expect(masters()).toHaveLength(2);
    for (const master of masters()) {
      expect(master).not.toContain('sesame');
      expect(readdirSync(directoryOf(master)).filter((name) => /key|passphrase/.test(name))).toEqual([]);
    }
  });
});

test('a hardware key in the agent logs in', async () => {
  const agentSocket = join(home.path, 'token');
  const agent = await securityKeyAgent(agentSocket);
  await onHost(lab, PLAIN, 'cat >>/home/ops/.ssh/authorized_keys', `${agent.line}\n`);
  home.account.agentSocket = agentSocket;
  pool = newPool();
  expect(await whoAmI(PLAIN, `IdentityFile ${home.path}/absent\n`).finally(agent.close)).toBe('root\n');
});

test('Match exec is followed', async () => {
  const config = `${withLabKey()}Match exec true\n User root\n`;
  const remote = await connect(PLAIN, config, { user: undefined });
  expect((await remote.run('ps -o user= -p $(ps -o sid= -p $$)')).stdout).toBe('root\n');
  expect(masters()).toHaveLength(1);
});

test.each([
  ['ssh2', withLabKey],
  ['OpenSSH', jumping],
])('with %s, a host that is silent for too long gets more time at each try', async (_, config) => {
  const remote = await connect(AWKWARD, config(), { user: 'root', timeoutSeconds: 3 });
  const stalling = 'sshd=$(ps -o ppid= -p $(ps -o sid= -p $$)); kill -STOP $sshd; sleep 8; kill -CONT $sshd; echo on';
  const outcomes: string[] = [];
  while (outcomes.length < 3 && outcomes.at(-1) !== 'on\n')
    outcomes.push(await remote.run(stalling).then(({ stdout }) => stdout, String));
  expect([outcomes[0], outcomes.at(-1)]).toEqual([expect.stringMatching(/no answer for 3 s/), 'on\n']);
});
