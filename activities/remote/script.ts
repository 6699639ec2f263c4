import { readFileSync } from 'node:fs';
import { SlipwayError } from '../../schemas/failure.js';
import type { Context } from '../context.js';
import type { Remote, RunOptions, RunResult } from '../ssh/index.js';
import { failureOf } from './said.js';

export const STATE = '/var/lib/slipway';

const textOf = (name: string): string => readFileSync(new URL(`./scripts/${name}.sh`, import.meta.url), 'utf8');

/** The named scripts as one program, after the functions that all of them share. */
export const script = (...names: string[]): string => ['common', ...names].map(textOf).join('\n');

/** The one script that stays on a host. */
export const KEEP_NETWORK = textOf('keep-network');

/** The files in `emit_files` records, where each line comes after its file's name and a NUL. */
function filesIn(records: string[]): Map<string, string> {
  const files = new Map<string, string>();
  const listing = records.map((data) => Buffer.from(data, 'base64').toString()).join('');
  for (const [, name = '', line = ''] of listing.matchAll(/([^\0]+)\0([^\n]*\n)/g))
    files.set(name, (files.get(name) ?? '') + line);
  return files;
}

/** What a script printed: records of tab-separated fields, the first of which is the record's kind. */
export class Output {
  readonly code: number;
  /** Lines that are no record: what the script's commands said. They may quote a secret, so no message repeats them. */
  readonly remarks: string[];
  private readonly rows: string[][];
  private readonly texts: Map<string, Buffer>;

  constructor({ code, stdout, stderr }: RunResult) {
    const isRecord = (line: string): boolean => /^[a-z]+(\t|$)/.test(line);
    const lines = stdout.split('\n');
    this.code = code;
    this.rows = lines.filter(isRecord).map((line) => line.split('\t'));
    this.remarks = [...lines.filter((line) => !isRecord(line)), ...stderr.split('\n')].filter((line) => line.trim());
    this.texts = new Map(this.records('text').map(([name = '', data = '']) => [name, Buffer.from(data, 'base64')]));
    for (const [name = '', ...fields] of this.records('line')) this.texts.set(name, Buffer.from(fields.join('\t')));
    for (const [name, text] of filesIn(this.values('lines'))) this.texts.set(name, Buffer.from(text));

    // Many files at once: the size of each, then all of their contents in one.
    let rest = Buffer.from(this.values('contents')[0] ?? '', 'base64');
    const sizes = this.records('size');
    if (rest.length !== sizes.reduce((sum, [, size]) => sum + Number(size), 0))
      throw new SlipwayError('a file changed while it was read', { transient: true });
    for (const [name = '', size] of sizes) {
      this.texts.set(name, rest.subarray(0, Number(size)));
      rest = rest.subarray(Number(size));
    }
  }

  records(kind: string): string[][] {
    return this.rows.filter(([first]) => first === kind).map((row) => row.slice(1));
  }

  /** The records of one kind, each as one string. */
  values(kind: string): string[] {
    return this.records(kind).map((fields) => fields.join(' '));
  }

  /** A file's contents, by path, or a command's output, by name. Undefined if it is missing or failed. */
  bytes(name: string): Buffer | undefined {
    return this.texts.get(name);
  }

  text(name: string): string | undefined {
    return this.bytes(name)?.toString();
  }

  lines(name: string): string[] {
    return (this.text(name) ?? '').split('\n').filter(Boolean);
  }

  names(prefix: string): string[] {
    return [...this.texts.keys()].filter((name) => name.startsWith(prefix));
  }
}

export type Shell = Pick<Remote, 'name' | 'run'>;

export async function runScript(
  context: Context,
  remote: Shell,
  program: string,
  options: RunOptions = {},
): Promise<Output> {
  return new Output(await remote.run(program, { signal: context.signal, ...options }));
}

/** Runs a script that only reads, so that any failure may be tried again. */
export async function read(
  context: Context,
  remote: Shell,
  program: string,
  options: RunOptions = {},
): Promise<Output> {
  const output = await runScript(context, remote, program, options);
  if (output.code !== 0) throw failureOf(`cannot read from ${remote.name}`, output, { transient: true });
  return output;
}
