import { styleText } from 'node:util';
import { quote } from 'shell-quote';
import { harmless } from '../client/text.js';

export type Colour = 'red' | 'green' | 'yellow' | 'cyan' | 'bold' | 'dim';
export type Line = [colour: Colour | undefined, text: string];

const inCi = (): boolean => !['', '0', 'false'].includes(process.env.CI ?? '');

/** Whether a person is at the other end. Some CI systems give each job a terminal that nobody watches. */
export const isAttended = ({ isTTY }: { isTTY?: boolean }): boolean => isTTY === true && !inCi();

/** A worker does not know where the cluster file is, so the commands that it names have FILE. */
export const naming = (path: string | undefined, text: string): string =>
  path === undefined ? text : text.replace(/(?<=\bslipway [a-z]+ )FILE\b/g, () => quote([path]));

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
  private more: object | undefined;

  constructor(private readonly flags: { json?: boolean; path?: string }) {
    this.stream = flags.json ? process.stderr : process.stdout;
    this.live = canRedraw(this.stream);
  }

  paint(colour: Colour | undefined, text: string): string {
    return paint(this.stream, colour, naming(this.flags.path, text));
  }

  say(...lines: string[]): void {
    for (const line of lines) this.stream.write(`${line}\n`);
  }

  /** Says lines that may hold anyone's text. */
  tell(colour: Colour | undefined, ...lines: string[]): void {
    for (const line of lines) this.say(this.paint(colour, line));
  }

  warn(warnings: string[]): void {
    for (const warning of warnings)
      console.error(paint(process.stderr, 'yellow', `Warning: ${naming(this.flags.path, warning)}`));
  }

  fail(text: string): void {
    console.error(paint(process.stderr, 'red', naming(this.flags.path, text)));
  }

  addToResult(fields: object): void {
    this.more = { ...this.more, ...fields };
  }

  result(value: unknown): void {
    const named = (_: string, item: unknown): unknown =>
      typeof item === 'string' ? naming(this.flags.path, item) : item;
    if (this.flags.json) console.log(JSON.stringify(this.more ? { ...Object(value), ...this.more } : value, named, 2));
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

export const oneLine = (text: string): string => text.replace(/\s+/g, ' ');

export const clip = (text: string, most: number): string =>
  text.length > most ? `${text.slice(0, most - 1).replace(/\p{Cs}$/u, '')}…` : text;

export const mebibytes = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MiB`;

/** A length of time, in its two largest units. */
export function lasting(milliseconds: number): string {
  const seconds = Math.round(Math.max(0, milliseconds) / 1000);
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (seconds < 10) return `${(Math.max(0, milliseconds) / 1000).toFixed(1)} s`;
  if (minutes === 0) return `${seconds} s`;
  if (hours === 0) return `${minutes} min ${seconds % 60} s`;
  return hours < 48 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} days`;
}
