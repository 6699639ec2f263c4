import { mkdir, writeFile } from 'node:fs/promises';
import { basename, dirname, parse, relative, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type Command, InvalidArgumentError } from 'commander';
import { InputError } from '../schemas/failure.js';
import { Printer, table } from './output.js';

interface InitFlags {
  out: string;
  name?: string;
  controlPlanes?: number;
  kubernetes?: string;
  json?: boolean;
}

export function addInitCommand(program: Command): void {
  program
    .command('init')
    .argument('<host...>', '[NAME=][USER@]ADDRESS[:PORT], control planes first; IPv6 takes brackets before a port')
    .description('write a first cluster file, touching no host')
    .option('--out <file>', 'the cluster file to write, which must not exist', 'cluster.yaml')
    .option('--name <name>', "the cluster's name (default: the file's, or its directory's for cluster.yaml)")
    .option('--control-planes <count>', 'how many hosts are control planes (default: 1, or 3 from 5 hosts)', count)
    .option('--kubernetes <version>', 'the release to install (default: the newest supported)')
    .option('--json', 'print the result as JSON, and all else on stderr')
    .addHelpText('after', '\nExample:\n  slipway init ops@192.0.2.11 ops@192.0.2.21 --name prod')
    .action(init);
}

async function init(words: string[], flags: InitFlags): Promise<void> {
  const [{ starterFile }, { JSON_SCHEMA }, { quote }] = await Promise.all([
    import('../config/starter.js'),
    import('../client/installation.js'),
    import('shell-quote').then((loaded) => loaded.default),
  ]);
  const file = resolve(flags.out);
  const name = flags.name ?? nameFor(file);
  const { text, hosts, warnings } = starterFile({ ...flags, hosts: words, name, schema: linkTo(JSON_SCHEMA, file) });
  await create(file, text);
  const out = new Printer(flags);
  out.warn(warnings);
  out.say(
    `Wrote ${flags.out}, for the cluster ${name}:`,
    ...table(hosts.map((host) => ['', host.name, host.address, host.role])),
    `Read it, then run: slipway plan ${quote([flags.out])}`,
  );
  out.result({ file, name, hosts, warnings });
}

/** One name for all would make two clusters share a workflow ID. */
function nameFor(file: string): string {
  const { dir, name } = parse(file);
  const label = (name === 'cluster' ? basename(dir) : name).toLowerCase().replace(/[^a-z0-9]+/g, '-');
  return label.slice(0, 63).replace(/^-|-$/g, '') || 'cluster';
}

/** Relative where Slipway is installed beside the file, so that it holds in every checkout. It can have no space. */
function linkTo(schema: string, file: string): string {
  const path = relative(dirname(file), schema);
  return /^(\.\.\/)*node_modules\/[\w@./+-]+$/.test(path) ? `./${path}` : pathToFileURL(schema).href;
}

async function create(file: string, text: string): Promise<void> {
  try {
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, text, { flag: 'wx' });
  } catch (error) {
    const { code, path } = error as NodeJS.ErrnoException;
    throw new InputError(
      code === 'EEXIST' && path === file
        ? `${file} exists, and init replaces nothing. Move it away, or choose another --out.`
        : `Cannot write ${file} (${code}). Choose another --out.`,
    );
  }
}

function count(text: string): number {
  if (/^[1-9]\d{0,3}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number from 1.');
}
