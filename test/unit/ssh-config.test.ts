import { existsSync } from 'node:fs';
import { afterAll, expect, test } from '@jest/globals';
import { resolveEndpoint, type Endpoint } from '../../activities/ssh/endpoint.js';
import type { SshTarget } from '../../activities/ssh/index.js';
import { TestHome } from '../support/ssh-keys.js';

const home = new TestHome();
afterAll(() => home.remove());

function resolve(config: string, settings: SshTarget['settings'] = {}, address = 'node'): Endpoint {
  home.write('.ssh/config', config);
  return resolveEndpoint({ name: 'cp1', address, settings }, home.account);
}

function route(endpoint: Endpoint | undefined): string[] {
  return endpoint ? [...route(endpoint.via), `${endpoint.user}@${endpoint.host}:${endpoint.port}`] : [];
}

test("OpenSSH's defaults apply when nothing is set", () => {
  const endpoint = resolve('');
  expect(endpoint).toMatchObject({ label: 'cp1 (me@node:22)', knownAs: 'node', strict: false, via: undefined });
  expect(endpoint.knownHostsFiles[0]).toBe(home.knownHosts);
  expect(endpoint.keys.slice(0, 2)).toMatchObject([{ kind: 'agent' }, { path: `${home.path}/.ssh/id_ed25519` }]);
});

const ALIAS = `
Host other node # two names
  hostname %h.Example.com
  User=deploy
  PORT 2222
  IdentityFile "~/my keys/%r@%h"
  IdentitiesOnly yes
  UserKnownHostsFile ~/first %d/second
  GlobalKnownHostsFile none
  StrictHostKeyChecking yes
Host *
  User ignored
  IdentityFile /keys/100%%
`;

test.each([ALIAS, ALIAS.replaceAll('\n', '\r\n')])('an alias gives the login, with tokens expanded (%#)', (config) => {
  expect(resolve(config)).toMatchObject({
    host: 'node.example.com',
    user: 'deploy',
    knownAs: '[node.example.com]:2222',
    keys: [{ path: `${home.path}/my keys/deploy@node.example.com` }, { path: '/keys/100%' }],
    knownHostsFiles: [`${home.path}/first`, `${home.path}/second`, '/dev/null'],
    strict: true,
  });
});

test('the cluster file wins', () => {
  const settings = { user: 'ops', port: 22, privateKey: 'KEY', knownHosts: '/k', hostKeyPolicy: 'accept-new' } as const;
  expect(resolve(ALIAS, settings)).toMatchObject({
    label: 'cp1 (ops@node.example.com:22)',
    keys: [{ kind: 'text', text: 'KEY' }],
    knownHostsFiles: ['/k'],
    strict: false,
  });
});

test('HostKeyAlias replaces both host and port', () => {
  expect(resolve('Port 2222\nHostKeyAlias Stable\n').knownAs).toBe('stable');
});

test('an IPv6 address has one spelling', () => {
  expect(resolve('', {}, '[2001:DB8:0:0::1]')).toMatchObject({
    label: 'cp1 (me@[2001:db8::1]:22)',
    knownAs: '2001:db8::1',
  });
});

test('Include takes globs in order, and its blocks end with the file', () => {
  home.write('.ssh/conf.d/b.conf', 'User second\nHost unrelated\n  Port 1\n');
  home.write('.ssh/conf.d/a.conf', 'Host node\n  User first\n');
  home.write('unused', 'HostName wrong\n');
  const config = 'Include conf.d/*.conf missing\nPort 2200\nHost * !node\n  Include ~/unused\n';
  expect(route(resolve(config))).toEqual(['first@node:2200']);
});

test('Match is evaluated, but exec is never run', () => {
  const witness = `${home.path}/ran`;
  const config = `
Match exec "touch ${witness}"
  User wrong
Match !exec false
  User wrong
Match final host real
  Port 2200
Host node
  HostName real
Match host real,else !localuser you originalhost node
  User right
`;
  expect(route(resolve(config))).toEqual(['right@real:2200']);
  expect(existsSync(witness)).toBe(false);
});

test.each<[string, SshTarget['settings'], string[]]>([
  ['Host node\n ProxyJump gate\nHost gate\n HostName g\n User u\n', {}, ['u@g:22']],
  ['Host node\n ProxyJump a@one:2201,ssh://b@[2001:db8::2]:2202\n', {}, ['a@one:2201', 'b@2001:db8::2:2202']],
  ['Host node\n ProxyJump inner\nHost inner\n ProxyJump outer\n', {}, ['me@outer:22', 'me@inner:22']],
  ['Host *\n ProxyJump gate\n', {}, ['me@gate:22']],
  ['Host node\n ProxyJump none\nHost *\n ProxyCommand nc %h %p\n', {}, []],
  ['Host node\n ProxyJump gate\n', { bastion: null }, []],
  ['Host node\n ProxyCommand nc %h %p\n', { user: 'ops', port: 2222, bastion: { address: 'b' } }, ['ops@b:22']],
])('the way to the host: %j with %j', (config, settings, hops) => {
  expect(route(resolve(config, settings).via)).toEqual(hops);
});

test.each([
  ['Host node\n ProxyJump a\nHost a\n ProxyJump node\n', /form a loop/],
  ['Include config\n', /includes itself/],
  ['Port ssh\n', /port that is not from 1 to 65535/],
])('refuses %j', (config, message) => {
  expect(() => resolve(config)).toThrow(message);
});

test.each<[string, SshTarget['settings'], string | undefined]>([
  ['Host node\n ProxyCommand nc %h %p\n', {}, 'ProxyCommand'],
  ['Host node\n ProxyCommand nc %h %p\n', { bastion: null }, undefined],
  ['Host node\n ProxyCommand none\nHost *\n ProxyCommand nc %h %p\n', {}, undefined],
  ['Host other\n ProxyCommand nc %h %p\n', {}, undefined],
  ['Match exec "test a=b" host node\n User u\n', {}, 'Match exec'],
  ['Match exec "test a=b" host other\n User u\n', {}, undefined],
  ['CanonicalizeHostname yes\n', {}, 'CanonicalizeHostname'],
  ['CanonicalizeHostname no\n', {}, undefined],
])("what is left to the system's ssh: %j with %j", (config, settings, option) => {
  expect(resolve(config, settings).foreignOption).toBe(option);
});

test("the system's ssh_config comes after the user's, and not at all after a named one", () => {
  home.write('etc/ssh_config.d/site.conf', 'User site\nPort 2200\nConnectTimeout 40\n');
  const local = { ...home.account, systemConfig: home.write('etc/ssh_config', 'Include ssh_config.d/*.conf\n') };
  const config = home.write('.ssh/config', 'User mine\n');
  const resolved = (settings: SshTarget['settings']) =>
    resolveEndpoint({ name: 'cp1', address: 'node', settings }, local);
  expect(resolved({})).toMatchObject({ user: 'mine', port: 2200, timeoutSeconds: 40 });
  expect(resolved({ timeoutSeconds: 5 })).toMatchObject({ timeoutSeconds: 5 });
  expect(resolved({ config })).toMatchObject({ user: 'mine', port: 22, timeoutSeconds: 10 });
});

test('a named ssh_config must exist', () => {
  expect(() => resolve('', { config: `${home.path}/absent` })).toThrow(/cannot read ssh_config.*absent/);
});
