// The manual's commands, links and messages, as far as they can be checked with no host. test/long/docs.test.ts runs the rest.
import { spawnSync } from 'node:child_process';
import { copyFileSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { Command, type CommanderError } from 'commander';
import { parse } from 'yaml';
import { addClusterCommands } from '../../cli/commands.js';
import { addConsoleCommand } from '../../cli/console.js';
import { addImportCommand } from '../../cli/import.js';
import { addInitCommand } from '../../cli/init.js';
import { addLabCommands } from '../../cli/lab.js';
import { addServiceCommands } from '../../cli/service.js';
import { blocksOf, invocationsIn, linesOf, PAGES, spansOf, stage, staged, writesClusterFile } from '../support/docs.js';

const NEED_NO_HOST = ['init', 'import', 'validate', 'render', '--version', '--help'];
/** Prose may name a command and leave out the rest. */
const INCOMPLETE = ['commander.missingArgument', 'commander.missingMandatoryOptionValue', 'commander.help'];

const root = mkdtempSync(join(tmpdir(), 'slipway-docs-'));
afterAll(() => rmSync(root, { recursive: true }));

const everyCommand = (command: Command): Command[] => command.commands.flatMap((each) => [each, ...everyCommand(each)]);

/** The real parser, with each command's work taken out. */
function parser(write: (text: string) => void = () => undefined): Command {
  const program = new Command('slipway').version('0').exitOverride();
  program.configureOutput({ writeOut: write, writeErr: write });
  for (const add of [
    addInitCommand,
    addClusterCommands,
    addImportCommand,
    addConsoleCommand,
    addServiceCommands,
    addLabCommands,
  ])
    add(program);
  for (const command of everyCommand(program)) if (command.commands.length === 0) command.action(() => undefined);
  return program;
}

function refusals(invocations: string[][], excused: string[] = []): string[] {
  return invocations.flatMap((args) => {
    try {
      parser().parse(args, { from: 'user' });
      return [];
    } catch (error) {
      const { code, exitCode, message } = error as CommanderError;
      return exitCode === 0 || excused.includes(code) ? [] : [`slipway ${args.join(' ')}: ${message}`];
    }
  });
}

test('commands are found behind prefixes and operators, and wrong ones are refused', () => {
  const line = 'A=1 npx slipway aply f > out && slipway plan f --yes | cat; slipway plan; slipway plan "a b" &';
  expect(refusals(invocationsIn(line))).toEqual([
    expect.stringContaining("unknown command 'aply'"),
    expect.stringContaining("unknown option '--yes'"),
    expect.stringContaining("missing required argument 'file'"),
  ]);
  expect(PAGES.flatMap(linesOf).flatMap(invocationsIn).length).toBeGreaterThan(20);
});

/** The anchors that GitHub gives a page's headings. */
const anchorsOf = (page: string): string[] =>
  [...readFileSync(page, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading!
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

function isBroken(page: string, link: string): boolean {
  const [path, anchor] = link.split('#');
  const target = path ? join(dirname(page), path) : page;
  return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
}

const ALL_PAGES = [...PAGES, 'ARCHITECTURE.md', 'CHANGELOG.md', 'CONTRIBUTING.md'];

test.each(ALL_PAGES)('%s has commands that parse, and whole links', (page) => {
  const shown = ['text', 'yaml']
    .flatMap((language) => blocksOf(page, language))
    .flatMap((block) => block.match(/(?<=^(\$ | *))slipway .*/gm) ?? [])
    .map((line) => line.replace('$digest', '0'.repeat(16)));
  expect(refusals([...linesOf(page), ...shown].flatMap(invocationsIn))).toEqual([]);
  const spans = spansOf(page).filter((span) => span.includes('slipway '));
  expect(refusals(spans.flatMap(invocationsIn), INCOMPLETE)).toEqual([]);
  const links = [...readFileSync(page, 'utf8').matchAll(/\]\((?!https?:)([^)]+)/g)].map(([, link]) => link!);
  expect(links.filter((link) => isBroken(page, link))).toEqual([]);
});

test('the README leads to every page', () => {
  const readme = readFileSync('README.md', 'utf8');
  expect(PAGES.filter((page) => page !== 'README.md' && !readme.includes(`](${page})`))).toEqual([]);
});

test('each message in the troubleshooting tables is on a line of the source', () => {
  const source = ['activities', 'cli', 'client', 'policy', 'schemas', 'workers', 'workflows']
    .flatMap((folder) => readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((name) => join(folder, name)))
    .filter((path) => /\.(ts|sh)$/.test(path))
    .flatMap((path) => readFileSync(path, 'utf8').split('\n'))
    .filter((line) => !/^\s*(\/\/|\/?\*|#)/.test(line));
  const messages = readFileSync('docs/troubleshooting.md', 'utf8').match(/(?<=^\| `)[^`]+/gm) ?? [];
  const isSaid = (message: string) => source.some((line) => message.split('…').every((part) => line.includes(part)));
  expect(messages.length).toBeGreaterThan(30);
  expect(messages.filter((message) => !isSaid(message))).toEqual([]);
});

test("every command's help has an example that parses", () => {
  let help = '';
  for (const command of everyCommand(parser((text) => (help += text)))) {
    help = '';
    command.outputHelp();
    const examples = (help.split(/^Examples?:$/m)[1] ?? '').split('\n').flatMap(invocationsIn);
    expect(examples.flat()).toContain(command.name());
    expect(refusals(examples)).toEqual([]);
  }
});

const offlineLines = (page: string) =>
  linesOf(page).filter((line) => {
    const commands = invocationsIn(line).map(([command]) => command!);
    return commands.length > 0 && commands.every((command) => NEED_NO_HOST.includes(command));
  });

test.each(PAGES.filter((page) => offlineLines(page).length > 0))('what needs no host in %s succeeds', (page) => {
  const cwd = mkdtempSync(join(root, 'page-'));
  const env = { ...process.env, PATH: stage(cwd) };
  copyFileSync('examples/cluster.yaml', join(cwd, 'cluster.yaml'));
  for (const line of offlineLines(page)) {
    if (writesClusterFile(line)) rmSync(join(cwd, 'cluster.yaml'), { force: true });
    const { status, stderr } = spawnSync('bash', ['-ec', staged(line)], { cwd, env, encoding: 'utf8' });
    expect(status === 0 ? '' : `${line}: ${status}\n${stderr}`).toBe('');
  }
});

test('docker-compose.yml is pinned, checked and on loopback, and its commands parse', () => {
  type Service = { image?: string; ports?: string[]; restart?: string; healthcheck?: object; command: string[] };
  const services: Record<string, Service> = parse(readFileSync('docker-compose.yml', 'utf8'), { merge: true }).services;
  for (const { image, ports = [], restart, healthcheck } of Object.values(services)) {
    if (image) expect(image).toMatch(/:\d+\.\d+/);
    for (const port of ports) expect(port).toMatch(/^127\.0\.0\.1:/);
    if (restart) expect(healthcheck).toHaveProperty('test');
  }
  expect(refusals([services.worker!.command, services.console!.command])).toEqual([]);
});
