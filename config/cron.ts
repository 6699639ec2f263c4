// Cron lines are checked where a file is read. Workflows parse their input anew at each replay, so it is no schema's rule.
import { CronExpressionParser } from 'cron-parser';
import { fault, type Fault } from '../schemas/issues.js';

const MONTHS = 'january february march april may june july august september october november december'.split(' ');
const DAYS = 'sunday monday tuesday wednesday thursday friday saturday'.split(' ');

/** Temporal takes the beginning of a name, from `least` letters on. */
const FIELDS = [
  { field: 'minute', values: '0 to 59' },
  { field: 'hour', values: '0 to 23' },
  { field: 'day of the month', values: '1 to 31' },
  { field: 'month', values: '1 to 12, or jan to dec', names: MONTHS, least: 3 },
  { field: 'day of the week', values: '0 to 7, or sun to sat', names: DAYS, least: 2 },
];

/** Each item of a list is parsed alone, since Temporal takes lists that overlap and the parser does not. */
function isValid(item: string, place: number): boolean {
  const { names = [], least = 0 } = FIELDS[place] ?? {};
  const nameOf = (word: string): string | undefined =>
    names.find((name) => word.length >= least && name.startsWith(word))?.slice(0, 3);
  // Any other word is spoilt, as Temporal has neither the parser's L nor its H.
  const spelt = item.toLowerCase().replace(/[a-z]+/g, (word) => nameOf(word) ?? '!');
  try {
    CronExpressionParser.parse(FIELDS.map((_, index) => (index === place ? spelt || '!' : '*')).join(' '));
    return true;
  } catch {
    return false;
  }
}

/** What Temporal would refuse in a line that has the shape which the schema asks for. */
export function cronFault(line: string): Fault | undefined {
  if (/^@every 0+\D/.test(line)) return fault('is an interval of no time', 'Write one such as "@every 6h".');
  if (line.startsWith('@')) return undefined;
  const lists = line.split(/ +/);
  for (const [place, { field, values }] of FIELDS.entries()) {
    const wrong = lists[place]?.split(',').find((item) => !isValid(item, place));
    if (wrong !== undefined) {
      return fault(`has "${wrong}" as its ${field}`, `Use ${values}, alone or in lists, rising ranges and steps.`);
    }
  }
  return undefined;
}
