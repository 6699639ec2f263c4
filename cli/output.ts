import { stripVTControlCharacters, styleText } from 'node:util';
import { quote } from 'shell-quote';
import type { Flags } from './commands.js';

export type Colour = 'red' | 'green' | 'yellow' | 'cyan' | 'bold' | 'dim';

const inCi = (): boolean => !['', '0', 'false'].includes(process.env.CI ?? '');

/** Whether a person is at the other end. Some CI systems give each job a terminal that nobody watches. */
export const isAttended = ({ isTTY }: { isTTY?: boolean }): boolean => isTTY === true && !inCi();

/** Hosts' logs and files pass through here, and must not drive the terminal. */
export const harmless = (text: string): string => stripVTControlCharacters(text).replace(/[^\P{Cc}\t\n]/gu, '');

/** A worker does not know where the cluster file is, so the command that it names for withheld text has FILE. */
export const naming = (path: string | undefined, text: string): string =>
  path === undefined ? text : text.replaceAll('slipway logs FILE ', () => `slipway logs ${quote([path])} `);

const canRedraw = (stream: NodeJS.WriteStream): boolean => isAttended(stream) && process.env.TERM !== 'dumb';

function paint(stream: NodeJS.WriteStream, colour: Colour | undefined, text: string): string {
  const plain = harmless(text);
  return colour && canRedraw(stream) && !process.env.NO_COLOR
    ? styleText(colour, plain, { validateStream: false })
    : plain;
}

/** Where a command talks to people. With `--json`, stdout is for the JSON alone. */
export class Printer {
  readonly stream: NodeJS.WriteStream;
  readonly live: boolean;

  constructor(private readonly flags: Pick<Flags, 'json' | 'file'>) {
    this.stream = flags.json ? process.stderr : process.stdout;
    this.live = canRedraw(this.stream);
  }

  paint(colour: Colour | undefined, text: string): string {
    return paint(this.stream, colour, naming(this.flags.file, text));
  }

  say(...lines: string[]): void {
    for (const line of lines) this.stream.write(`${line}\n`);
  }

  warn(warnings: string[]): void {
    for (const warning of warnings)
      console.error(paint(process.stderr, 'yellow', `Warning: ${naming(this.flags.file, warning)}`));
  }

  fail(text: string): void {
    console.error(paint(process.stderr, 'red', naming(this.flags.file, text)));
  }

  result(value: unknown): void {
    const named = (_: string, item: unknown): unknown =>
      typeof item === 'string' ? naming(this.flags.file, item) : item;
    if (this.flags.json) console.log(JSON.stringify(value, named, 2));
  }
}

export function table(rows: string[][]): string[] {
  const widths = (rows[0] ?? []).map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

export const mebibytes = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MiB`;

export const moment = (time: string | number): string =>
  `${new Date(time).toISOString().slice(0, 19).replace('T', ' ')} UTC`;

/** A length of time, in its two largest units. */
export function lasting(milliseconds: number): string {
  const seconds = Math.round(Math.max(0, milliseconds) / 1000);
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (seconds < 10) return `${(Math.max(0, milliseconds) / 1000).toFixed(1)} s`;
  if (minutes === 0) return `${seconds} s`;
  if (hours === 0) return `${minutes} min ${seconds % 60} s`;
  return hours < 48 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} days`;
}
