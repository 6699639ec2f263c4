import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { parse, stringify } from 'yaml';
import { importPillars } from '../../config/salt/index.js';
import { adding, imported, master, prepare, refused } from '../fixtures/salt/import.js';

describe('YAML as Salt reads it', () => {
  test.each([
    ['0644', '644', true],
    ['089', '089', false],
    ['1_000', '1000', true],
    ['0x1F', '31', true],
    ['10:30', '630', true],
    ['off', 'False', true],
    ['y', 'y', false],
    ['1.10', '1.10', false],
    ['1e3', '1e3', false],
    ['2018-08-01', '2018-08-01', false],
    ['123456789012345678901234567890', '123456789012345678901234567890', false],
    ["'0644'", '0644', false],
  ])('the token %s is %s', async (typed, text, warned) => {
    const { tokens, said } = await imported([master(`token: { admin: ${typed} }`)]);
    expect([tokens, said.includes('Quote it')]).toEqual([[['admin', text]], warned]);
  });

  test("a quoted 'false' was true to Jinja", async () => {
    const { spec, said } = await imported([master("container: 'false', unschedulable: ~")]);
    expect(spec.controlPlane).toMatchObject({ mode: 'static-pods', schedulable: true });
    expect(said).toContain('container: is text, which Salt took as true');
  });

  test('a repeated key is refused', async () => {
    expect(await refused([master('ca: a, ca: b')])).toEqual([expect.stringContaining('ca: is already set')]);
  });
});

test.each([
  [`{% set port = 443 %}\n${master()}`, '1.sls:1:1: this is Jinja'],
  [`${master()}port: {{ port }}\n`, '1.sls:3:1: this is Jinja'],
  [master("ca: 'ca-{{ grains.id }}'"), 'kubernetes.master.ca: this is Jinja'],
  ['m1:\n    ----------\n    kubernetes:\n        ----------\n', 'again with --out=yaml'],
  ['{\n"m1": {}\n}\n{\n"m2": {}\n}\n', 'one JSON document for each minion'],
  ['m1: { _errors: [failed] }', 'Salt could not render this pillar'],
  ['', 'the file is empty'],
  [`a: ${'['.repeat(40)}`, 'nested more than 32 levels'],
  ['a: &a [*a]', 'no alias is used inside its own anchor'],
  ['nginx: { port: 80 }', 'kubernetes.master: is missing or disabled'],
  [`${master()}# ${'x'.repeat(2 ** 20)}`, 'larger than 1 MiB'],
])('what is no usable pillar is refused with its cause (%#)', async (text, cause) => {
  expect((await refused([text])).join('\n')).toContain(cause);
});

describe('ways to write the same pillar', () => {
  const CLEAN = stringify(parse(master('container: false, token: { admin: a1 }')));
  const read = async (text: string) => {
    const { spec, tokens, unused } = await imported([text]);
    return { ...spec, auth: undefined, tokens, unused: unused.filter((key) => key !== 'shared') };
  };

  test.each([
    ['CRLF and a byte-order mark', `\ufeff${CLEAN.replaceAll('\n', '\r\n')}`],
    ['JSON', JSON.stringify(parse(CLEAN), null, '\t')],
    ['comments', `# {{ not Jinja }}\n---\n${CLEAN.replaceAll('\n', ' # why\n')}`],
    ['anchors', `shared: &shared { admin: a1 }\n${master('container: No, token: { <<: *shared }')}`],
    ['a host in capitals', CLEAN.replace('m1', 'M1')],
  ])('%s', async (_, text) => {
    expect(await read(text)).toEqual(await read(CLEAN));
  });

  test('a key that is misspelt, or in another case, is named with the right one', async () => {
    const { result } = await imported([master('Container: false, verbostiy: 2, port: 1')]);
    expect(result.unused.map(({ why }) => why)).toEqual([
      'did you mean container?',
      'did you mean verbosity?',
      undefined,
    ]);
    for (const typed of ['Kubernetes', 'MASTER', 'Host']) {
      const problems = await refused([CLEAN.replace(typed.toLowerCase(), typed)]);
      expect(problems.join()).toContain(`Did you mean ${typed.toLowerCase()} for ${typed}?`);
    }
  });

  test('a bare 1.30 as the version is not read as 1.3', async () => {
    expect(await refused([CLEAN], { hosts: 'kubernetes: { version: 1.30 }' })).toEqual([
      expect.stringContaining('1.30 has no patch number'),
    ]);
  });
});

describe('merging', () => {
  const groups = (list: string, key = 'groups') =>
    adding(`auth: { token: { user: { a: { token: t, ${key}: ${list} } } } }`);
  const asReclass = (text: string) => `parameters:\n${text.replace(/^(?=.)/gm, '  ')}`;
  const groupsAfter = async (...later: string[]) => (await imported([master(), ...later])).spec.auth.tokens[0]?.groups;

  test('Salt replaces a list, and reclass appends unless told not to', async () => {
    expect(await groupsAfter(groups('[x]'), groups('[z]'))).toEqual(['z']);
    expect(await groupsAfter(...[groups('[x]'), groups('[z]')].map(asReclass))).toEqual(['x', 'z']);
    expect(await groupsAfter(...[groups('[x]'), groups('[z]', '~groups')].map(asReclass))).toEqual(['z']);
  });

  test('a value that a later file replaces is listed, and an include is not passed over in silence', async () => {
    const { result, said } = await imported([master('verbosity: 1'), `include: [base]\n${adding('verbosity: 4')}`]);
    expect(result.unused).toMatchObject([
      { key: 'kubernetes.master.verbosity', why: expect.stringMatching(/replaced at .*2.sls:3/) },
    ]);
    expect(said).toContain('include: is not followed');
  });
});

describe('reclass', () => {
  const SERVICE = `classes: [service.base]
parameters:
  _param:
    own_address: \${_param:\${_param:node}_address}
  other_formula: \${_param:never_needed}
  kubernetes:
    master:
      host:
        name: \${linux:system:name}
      apiserver:
        address: \${_param:own_address}
        secure_port: \${_param:port}
      etcd:
        members: \${_param:members}
      token:
        admin: pre-\${_param:port}-\\\${kept}
`;
  const NODE = `parameters:
  linux: { system: { name: a } }
  _param:
    node: first
    first_address: 192.0.2.1
    port: 6443
    spare: 1
    members: [{ host: 192.0.2.1 }, { host: 192.0.2.2, name: b }, { host: 192.0.2.3 }]
`;

  test('every missing parameter is told at once, and once', async () => {
    const names = (await refused([SERVICE])).map((line) => /\$\{(.*?)\} is not defined/.exec(line)?.[1]);
    expect(names).toEqual(['_param:node', 'linux:system:name', '_param:port', '_param:members']);
  });

  test('a further file gives them, in any order', async () => {
    for (const files of [
      [SERVICE, NODE],
      [NODE, SERVICE],
    ]) {
      const { spec, tokens, unused } = await imported(files);
      expect(spec.hosts.map(({ name }) => name)).toEqual(['a', 'b', 'master-192-0-2-3']);
      expect(spec.controlPlane.apiServer.port).toBe(6443);
      expect(tokens).toEqual([['admin', 'pre-6443-${kept}']]);
      expect(unused.toSorted()).toEqual(['_param.spare', 'other_formula']);
    }
  });

  test("a worker's pillar says all that it lacks", async () => {
    expect(await refused(['kubernetes:\n  pool:\n    host:\n      name: ${linux:system:name}'])).toEqual([
      expect.stringContaining("kubernetes.master: is missing: this is a worker node's pillar"),
      expect.stringContaining('${linux:system:name} is not defined'),
    ]);
  });

  const doubling = (join: (reference: string) => string) =>
    Array.from({ length: 40 }, (_, index) => `p${index}: ${join(`\${p${index + 1}}`)}\n`).join('') + 'p40: x';
  test.each([
    ["p0: '${p1}'\np1: '${p0}'", 'in a circle'],
    [doubling((each) => `'${each}${each}'`), 'expands to more than'],
    [doubling((each) => `['${each}', '${each}']`), 'expands to more than'],
    ["p0: '${p1'", 'not closed'],
  ])('references without end are refused (%#)', async (parameters, cause) => {
    expect(await refused([master("ca: '${p0}'"), parameters])).toEqual([expect.stringContaining(cause)]);
  });
});

describe('the output of pillar.items', () => {
  const pool = (name: string, address: string, more = '') =>
    `pool: { enabled: true, host: { name: ${name} }, address: ${address}, ${more} }`;
  const masterOf = (name: string, address: string, more = '') =>
    `{ kubernetes: { master: { host: { name: ${name} }, apiserver: { address: ${address} }, token: { admin: 'a\${b}{{c' }, ${more} } } }`;

  test('for many minions gives a host for each, and a group for each kind of kubelet', async () => {
    const { spec, said, unused, tokens } = await imported([
      [
        `w1.example.com: { kubernetes: { ${pool('w1', '192.0.2.21', 'kubelet: { daemon_opts: { max-pods: 20 } }')} } }`,
        `m1.example.com: ${masterOf('m1', '192.0.2.1')}`,
        `m2.example.com: ${masterOf('m2', '192.0.2.2', 'container: false')}`,
        `w2.example.com: { kubernetes: { ${pool('w2', '0.0.0.0')} } }`,
        'db.example.com: { postgres: { port: 5432 } }',
        'w3.example.com: Minion did not return. [No response]',
      ].join('\n'),
    ]);
    expect(spec.hosts.map(({ name, address, role, group }) => [name, address, role, group])).toEqual([
      ['m1', '192.0.2.1', 'control-plane', 'kubelet-1'],
      ['m2', '192.0.2.2', 'control-plane', 'kubelet-1'],
      ['w1', '192.0.2.21', 'worker', 'kubelet-2'],
      ['w2', 'w2.example.com', 'worker', 'kubelet-1'],
    ]);
    expect(spec.groups['kubelet-2']?.kubelet.extraArgs).toEqual({ 'max-pods': 20 });
    expect(tokens).toEqual([['admin', 'a${b}{{c']]);
    expect(unused).toEqual(['kubernetes.master.container', '["db.example.com"]']);
    expect(said).toContain('["w3.example.com"]: gave no pillar');
  });

  test('of salt-call on each machine, as JSON or YAML, gives a host for each', async () => {
    const worker = { kubernetes: { pool: { host: { name: 'w1' }, address: '192.0.2.21' } } };
    const { spec } = await imported([
      `local: ${masterOf('m1', '192.0.2.1')}`,
      JSON.stringify({ local: worker }, null, 4),
    ]);
    expect(spec.hosts.map(({ name }) => name)).toEqual(['m1', 'w1']);
  });
});

test('a large file that many minions share is refused before it is merged', async () => {
  const many = (count: number, line: (index: number) => string) =>
    Array.from({ length: count }, (_, index) => line(index)).join('\n');
  const files = [many(1001, (index) => `key${index}: 1`), many(1000, (index) => `m${index}: { kubernetes: {} }`)];
  expect(await refused(files)).toEqual([expect.stringContaining('more than 1000000 values')]);
});

describe('writing', () => {
  test('replaces neither a cluster file nor secrets', async () => {
    const options = prepare([master('token: { admin: a1 }')]);
    const directory = dirname(options.out);
    mkdirSync(`${directory}/cluster.secrets`);
    await expect(importPillars(options)).rejects.toThrow('cluster.secrets exists');
    expect(readdirSync(directory)).toEqual(['cluster.secrets']);
    writeFileSync(options.out, 'mine');
    await expect(importPillars(options)).rejects.toThrow('cluster.yaml exists');
    expect(readFileSync(options.out, 'utf8')).toBe('mine');
  });

  test("keeps a secret's file in its directory, whatever the user is called", async () => {
    const { result, tokens } = await imported([master("auth: { token: { user: { '../../x': { token: t1 } } } }")]);
    expect(result.secrets.map(dirname)).toEqual([result.file.replace(/yaml$/, 'secrets')]);
    expect(tokens).toEqual([['../../x', 't1']]);
  });

  test('takes the version from the option, or from the pillar if that is supported', async () => {
    const pillars = [
      master(),
      "kubernetes: { common: { hyperkube: { image: 'example.com:5000/hyperkube:v1.32.3-1' } } }",
    ];
    expect((await imported(pillars)).spec.kubernetes.version).toBe('1.32.3');
    expect((await imported(pillars, { kubernetesVersion: 'v1.33.4' })).spec.kubernetes.version).toBe('1.33.4');
    expect(await refused(pillars, { kubernetesVersion: '1.33' })).toEqual([
      expect.stringContaining('has no patch number'),
    ]);
  });
});
