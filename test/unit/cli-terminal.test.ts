import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from '@jest/globals';
import { lasting } from '../../policy/words.js';
import { harmless } from '../../client/text.js';
import { Command } from '../support/cluster.js';
import { hostsOf } from '../support/spec.js';
import { attended, ESCAPE, onTerminal } from '../support/terminal.js';

const directory = mkdtempSync(join(tmpdir(), 'slipway-terminal-'));
afterAll(() => rmSync(directory, { recursive: true }));

const slipway = (...args: string[]) => new Command(args, process.env).ended;

/** The help of each command under `words`, by its name. */
async function helps(words: string[]): Promise<[name: string, help: string][]> {
  const { stdout } = await slipway(...words, '--help');
  const listing = /^Commands:\n((?: .*\n)+)/m.exec(stdout)?.[1] ?? '';
  const found: [string, string][] = words.length > 0 ? [[words.join(' '), stdout]] : [];
  for (const [, name] of listing.matchAll(/^ {2}(?!help )(\S+)/gm)) found.push(...(await helps([...words, name!])));
  return found;
}

test("every command's help has an example of its own flags, and each takes --json", async () => {
  const all = await helps([]);
  expect(all.map(([name]) => name)).toEqual(expect.arrayContaining(['apply', 'report', 'worker', 'lab ssh']));
  for (const [name, help] of all) {
    expect(help).toMatch(new RegExp(`^Examples?:\\n.*slipway ${name}\\b`, 'm'));
    if (help.includes('\nCommands:')) continue;
    const [options, example] = help.split(/^Examples?:/m);
    for (const flag of ['--json', ...(example!.match(/(?<= )--[a-z-]+/g) ?? [])])
      expect(options).toContain(`  ${flag} `);
  }
});

test.each([[['validate', 'no-such-file.yaml']], [['report', 'cluster.yaml', '--run', 'last']], [['no-such-command']]])(
  'with --json, the error of %j is JSON on stdout and words on stderr',
  async (args) => {
    const { code, stdout, output } = await slipway(...args, '--json');
    expect(code).toBe(2);
    expect(output.replace(stdout, '')).toContain(JSON.parse(stdout).error);
  },
);

describe('on a terminal, a warning', () => {
  const file = join(directory, 'cluster.yaml');
  const saved = join(directory, 'saved');
  const spec = { apiVersion: 'slipway/v1', kind: 'Cluster', name: 'test', hosts: hostsOf(1, 1) };
  writeFileSync(file, JSON.stringify({ ...spec, kubernetes: { version: '1.99.0' } }));
  const YELLOW = `${ESCAPE}[33mWarning: `;

  test('is yellow, also while the JSON goes to a file', async () => {
    const { screen } = await onTerminal(['validate', file, '--json'], attended(process.env), `>'${saved}'`);
    expect(screen).toContain(YELLOW);
    expect(screen).toContain('test is valid');
    expect(JSON.parse(readFileSync(saved, 'utf8'))).toMatchObject({ valid: true });
  });

  test('is plain where stderr goes to a file', async () => {
    await onTerminal(['validate', file], attended(process.env), `2>'${saved}'`);
    expect(readFileSync(saved, 'utf8')).toMatch(/^Warning: /);
  });

  test.each([{ NO_COLOR: '1' }, { CI: 'true', GITHUB_ACTIONS: 'true' }, { TERM: 'dumb' }])(
    'is plain with %j',
    async (env) => {
      const { screen } = await onTerminal(['validate', file], attended(process.env, env));
      expect(screen).toMatch(/^Warning: /);
      expect(screen).not.toContain(ESCAPE);
    },
  );
});

test("a host's text cannot drive the terminal", () => {
  expect(harmless(`a${ESCAPE}[2Jb\r\bc\u0007\u009d\té\n`)).toBe('abc\té\n');
});

test('lengths of time', () => {
  const texts = ['0.3 s', '42 s', '1 min 0 s', '1 h 1 min', '3 days'];
  expect([340, 42_000, 59_600, 3_660_000, 3 * 86_400_000].map(lasting)).toEqual(texts);
});
