import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { stringify, parse } from 'yaml';
import { loadClusterFile } from '../../config/index.js';
import { InputError } from '../../schemas/failure.js';
import { directory, file, load, MINIMAL, problemsIn, refusalOf } from '../fixtures/config/load.js';

describe('ways to write the same file', () => {
  test.each([
    ['CRLF', MINIMAL.replaceAll('\n', '\r\n')],
    ['CR', MINIMAL.replaceAll('\n', '\r')],
    ['a byte-order mark', `\ufeff${MINIMAL}`],
    ['JSON indented with tabs', JSON.stringify(parse(MINIMAL), null, '\t')],
    ['block style', stringify(parse(MINIMAL))],
    ['document markers and comments', `%YAML 1.1\n---\n# hello\n${MINIMAL}...\n`],
    ['a v before the version', MINIMAL.replace('1.34.3', 'v1.34.3')],
    ['empty sections', `${MINIMAL}groups:\nssh:\nregistrySecrets:\nkubelet:\n  config:\n  extraArgs: ~`],
    ['yes and No', `${MINIMAL}auth: { anonymous: No }\naddons: { coredns: { enabled: yes } }`],
    ['quoted numbers', `${MINIMAL}run: { concurrency: "25" }`],
    [
      'merge keys, where own keys and earlier sources win',
      `x-a: &a { role: control-plane, name: other }\nx-b: &b { role: worker }\n` +
        MINIMAL.replace('role: control-plane', '<<: [*a, *b]'),
    ],
  ])('%s', async (_, text) => {
    expect((await load(text)).spec).toEqual((await load(MINIMAL)).spec);
  });
});

describe('scalars', () => {
  test.each(['1.10', '0644', 'y', 'no', 'TRUE', '1e3', '0x1F', '12345678901234567890', '2024-01-02'])(
    '%s stays as typed in a flag and a label',
    async (text) => {
      const { spec } = await load(
        `${MINIMAL}etcd: { extraArgs: { a: ${text} } }\ngroups: { g: { labels: { a: ${text} } } }`,
      );
      expect([spec.etcd.extraArgs.a, spec.groups.g!.labels.a]).toEqual([text, text]);
    },
  );

  test('a bare 1.30 is not read as 1.3, in YAML or in JSON', async () => {
    for (const text of [
      MINIMAL.replace('1.34.3', '1.30'),
      JSON.stringify(parse(MINIMAL)).replace('"1.34.3"', '1.30'),
    ]) {
      expect(await problemsIn(text)).toEqual([expect.stringContaining('kubernetes.version: 1.30 has no patch number')]);
    }
  });

  test('flags take lists and null', async () => {
    const { spec } = await load(`${MINIMAL}etcd: { extraArgs: { a: [10:30, 3, true], b: null, c: "null", d: '' } }`);
    expect(spec.etcd.extraArgs).toEqual({ a: ['10:30', 3, true], b: null, c: 'null', d: '' });
  });

  test('free-form settings are typed as the daemon would type them', async () => {
    const { spec } = await load(
      `${MINIMAL}kubelet: { config: { kubeReserved: { a: 50, b: no, c: { cpu: "1" }, d: .inf, e: ~ } } }`,
    );
    expect(spec.kubelet.config.kubeReserved).toEqual({ a: 50, b: false, c: { cpu: '1' }, d: '.inf', e: null });
  });
});

test('paths become absolute, from the file', async () => {
  const { spec, path } = await loadClusterFile('test/fixtures/config/full.yaml');
  const beside = (name: string): string => resolve('test/fixtures/config', name);
  expect(path).toBe(beside('full.yaml'));
  expect(spec).toMatchObject({
    kubernetes: { artifacts: { directory: beside('bin') } },
    ssh: {
      config: beside('ssh/config'),
      knownHosts: join(homedir(), 'known_hosts'),
      bastion: { privateKey: { file: beside('jump.key') } },
    },
    groups: { gpu: { kubelet: { config: { registerWithTaints: [{ value: { file: beside('../deep') } }] } } } },
    controlPlane: { apiServer: { extraArgs: { 'api-audiences': [{ file: beside('id') }, { env: 'ID' }] } } },
  });
});

test('locate finds only what the user wrote', async () => {
  const loaded = await load(`x-args: &args\n  v: 2\n${MINIMAL}etcd:\n  extraArgs: *args`);
  expect(loaded.locate(['hosts', 0, 'role'])).toBe(`${file}:8`);
  expect(loaded.locate(['etcd', 'extraArgs', 'v'])).toBe(`${file}:2`);
  expect(loaded.locate(['etcd', 'version'])).toBeUndefined();
});

test('one error lists problems of every kind, in the order of the file', async () => {
  const error = await refusalOf(
    `${MINIMAL}  - { name: cp1, address: 192.0.2.2, role: Worker }\nrun: { concurrency: 1.5 }\nnetwrok: {}\nname: again`,
  );
  expect(error).toBeInstanceOf(InputError);
  expect(error.message.split('\n')).toEqual([
    `${file}:7:7: hosts[1].name: cp1 is also the name of hosts[0]. Give each host its own name.`,
    `${file}:7:38: hosts[1].role: is in the wrong case. Write worker.`,
    `${file}:8:8: run.concurrency: must be a whole number from 1 to 500. Write plain digits, with no leading zero.`,
    `${file}:9:1: netwrok: is not a known field. Did you mean network?`,
    `${file}:10:1: name: is already set on line 3. Keep one, or join the two.`,
  ]);
});

describe('files that cannot be read', () => {
  const NOT_UTF8 = '1 the file is not UTF-8 text. Save it as UTF-8, not UTF-16 or a code page.';
  test.each<[string, string | Buffer, string]>([
    ['UTF-16', Buffer.from(`\ufeff${MINIMAL}`, 'utf16le'), NOT_UTF8],
    ['UTF-16 with no mark', Buffer.from(MINIMAL, 'utf16le'), NOT_UTF8],
    ['empty', '# later\n', '1 the file is empty. Write apiVersion, kind, name, kubernetes and hosts at its top level.'],
    [
      'Markdown',
      `\`\`\`yaml\n${MINIMAL}\`\`\``,
      "1 this line is Markdown's fence around the text. Remove it, and the one at the end.",
    ],
    [
      'half a character',
      `${MINIMAL}kubelet: { config: { providerID: "\\ud83d" } }`,
      '7 kubelet.config.providerID: contains a code point that is no Unicode character. Remove it.',
    ],
    ['tabs', `${MINIMAL}ssh:\n\tuser: a`, '8 a tab is used to indent. Indent with spaces.'],
    [
      'no-break space',
      `${MINIMAL}ssh:\u00a0{}\nrun: {}`,
      '7 this line has a no-break space. Replace it with an ordinary space.',
    ],
    [
      'two documents',
      `${MINIMAL}---\n${MINIMAL}`,
      '7 a second YAML document starts here. Keep one cluster in a file, with no "---" after it.',
    ],
    [
      'a stray bracket',
      `${MINIMAL}]\nrun: {}`,
      '7 this is not valid YAML. Check the indentation, and quote values that hold punctuation.',
    ],
  ])('%s', async (_, content, problem) => {
    expect(await problemsIn(content)).toEqual([problem]);
  });

  test('a missing file and a directory', async () => {
    await expect(loadClusterFile(join(directory, 'none'))).rejects.toThrow('the file does not exist. Check the path.');
    await expect(loadClusterFile(directory)).rejects.toThrow('this is a directory. Name the file itself.');
  });
});

test.each([
  'hunter2',
  '"hunter2',
  '*hunter2',
  '!hunter2',
  '|hunter2',
  '@hunter2',
  'hunter2: x',
  '[hunter2]',
  '{ hunter2 }',
  '{ env: hunter2! }',
])('the secret in %s is not repeated', async (value) => {
  const { message, problems } = await refusalOf(`${MINIMAL}ssh:\n  sudoPassword: ${value}`);
  expect(problems.map(({ line }) => line)).toEqual([8]);
  expect(message + JSON.stringify(problems)).not.toContain('hunter2');
});

describe('limits', () => {
  const hosts = Array.from({ length: 5000 }, (_, n) => `  - { name: w${n}, address: w${n}, role: worker }\n`).join('');
  const bomb = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]\n`).join('');
  test.each([
    ['size', '#'.repeat(2 ** 20 + 1), 'the file is larger than 1 MiB'],
    ['tokens', '\n'.repeat(200_001), 'the file has more than 200000 YAML tokens'],
    ['nesting', '['.repeat(100_000), 'the file is nested more than 32 levels deep'],
    ['an alias inside its anchor', 'a: &a { <<: *a }', 'the file is nested more than 32 levels deep'],
    ['aliases', `- &a x\n${`- [${'*a,'.repeat(100)}]\n`.repeat(201)}`, 'the file has more than 20000 aliases'],
    ['what aliases expand to', `a0: &a0 x\n${bomb}`, 'the file expands to more than 100000 values or 2 MiB of text'],
    ['text', `${MINIMAL}ssh: { user: ${'a'.repeat(4097)} }`, 'is longer than 4096 characters'],
    [
      'hosts',
      MINIMAL + hosts,
      'a list or a mapping has more than 5000 entries, the most hosts that a cluster may have',
    ],
  ])('%s', async (_, content, message) => {
    expect((await refusalOf(content)).problems).toMatchObject([{ message }]);
  });

  test('5,000 hosts are not too many', async () => {
    const text = `${MINIMAL}${hosts.replace(/.*\n/, '')}  # the end\n\nnetwork: { podCidr: 10.128.0.0/9 }`;
    expect((await load(text)).spec.hosts).toHaveLength(5000);
  });
});
