// What turns an option's text into its value.
import { InvalidArgumentError } from 'commander';

const SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400 };

export function duration(text: string): number {
  const [, count, unit = ''] = /^([1-9]\d{0,8})([smhd])$/.exec(text) ?? [];
  if (!count) throw new InvalidArgumentError('Write a whole number and s, m, h or d, as in 8h.');
  return Number(count) * (SECONDS[unit] ?? 1);
}

export const repeated = (text: string, earlier: string[] = []): string[] => [...earlier, text];

export const commaList = (text: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...text.split(',').map((name) => name.trim()),
];

/** A comma list of these names only. `what` begins the sentence that lists them. */
export function someOf(known: readonly string[], what: string): typeof commaList {
  return (text, earlier) => {
    const names = commaList(text, earlier);
    if (names.every((name) => known.includes(name))) return names;
    throw new InvalidArgumentError(`${what} are ${known.join(', ')}.`);
  };
}

export function port(text: string): number {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('Give a port from 1 to 65535.');
}

export function baseUrl(text: string): string {
  if (/^https?:\/\/[^@?#]+$/.test(text) && URL.canParse(text)) return text.replace(/\/+$/, '');
  throw new InvalidArgumentError('Write https://host[/path], with no user name or password.');
}

export function numberOrRunId(text: string): number | string {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  if (/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/.test(text)) return text;
  throw new InvalidArgumentError("Give a number from slipway history, or Temporal's ID of the run.");
}

export function runNumber(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a number from slipway history.');
}

/** An empty one, as from a variable that is not set, must never pass for none. */
export function digest(text: string): string {
  const bare = text.replace(/\s/g, '').toLowerCase();
  if (/^[\da-f]{16}$/.test(bare)) return bare;
  throw new InvalidArgumentError('Give the digest that slipway plan printed: 16 characters from 0-9 and a-f.');
}
