import { styleText } from 'node:util';
import { harmless, naming } from '../client/text.js';

export type Colour = 'red' | 'green' | 'yellow' | 'cyan' | 'bold' | 'dim';
export type Line = [colour: Colour | undefined, text: string];

const inCi = (): boolean => !['', '0', 'false'].includes(process.env.CI ?? '');

/** Whether a person is at the other end. Some CI systems give each job a terminal that nobody watches. */
export const isAttended = ({ isTTY }: { isTTY?: boolean }): boolean => isTTY === true && !inCi();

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
