// Puts the files together into one pillar for each machine, as Salt and reclass would.
import { LIMITS } from '../../schemas/cluster/limits.js';
import { InputError } from '../../schemas/failure.js';
import { placeOf } from '../problem.js';
import type { Entry, Mapping } from '../tree.js';
import { leavesOf, merge } from './entry.js';
import { Interpolation } from './interpolate.js';
import { Key } from './key.js';
import type { Layer } from './read.js';
import type { Report } from './report.js';
import { SALTBASE_KEYS } from './saltbase.js';

export interface Minion {
  /** Unset where the files do not say which machine they are for. */
  id: string | undefined;
  data: Mapping;
  pillar: Key;
  /** The formula's two roles, where they are enabled. */
  master: Key | undefined;
  pool: Key | undefined;
}

const ROLES = ['master', 'pool'];

function merged(layers: [Layer, ...Layer[]], report: Report): Mapping {
  return layers.reduce<Mapping>(
    (sum, { data, form }) =>
      merge(sum, data, {
        reclass: form === 'reclass',
        onReplace: (path, earlier, later) => report.leaveOut(earlier, path, `replaced at ${placeOf(later)}`),
      }),
    { ...layers[0].data, entries: new Map() },
  );
}

/** Takes the roles that are switched off out, so that nothing in them is read or counted as read. */
function withoutDisabled(formula: Entry, report: Report): Entry {
  if (formula.kind !== 'mapping') return formula;
  const entries = [...formula.entries].filter(([name, role]) => {
    const key = new Key(report, role, ['kubernetes', name], role);
    if (!ROLES.includes(name) || key.at('enabled').isOn(true)) return true;
    report.leaveOut(role, key.path, 'disabled');
    return false;
  });
  return { ...formula, entries: new Map(entries) };
}

const MOST_VALUES = 10 * LIMITS.values;

function checkSize(layers: Layer[], minions: number): void {
  const sizes = layers.map(({ data, minion }) => [...leavesOf(data, [])].length * (minion ? 1 : minions));
  if (sizes.reduce((sum, size) => sum + size, 0) <= MOST_VALUES) return;
  throw new InputError(
    `The minions' pillars have more than ${MOST_VALUES} values in all. Export only the key kubernetes.`,
  );
}

/** A file that names no minion applies to all of them, in its place in the order. */
export function minionsOf(layers: Layer[], report: Report): Minion[] {
  const named = [...new Set(layers.flatMap(({ minion }) => minion ?? []))];
  checkSize(layers, Math.max(1, named.length));
  const rendered = new Set<Entry>(
    layers.flatMap(({ form, data }) => (form === 'rendered' ? [...leavesOf(data, [])].map(([, leaf]) => leaf) : [])),
  );
  const missing = new Set<string>();
  return (named.length > 0 ? named : [undefined]).flatMap((id): Minion[] => {
    const [first, ...rest] = layers.filter(({ minion = id }) => minion === id);
    if (!first) return [];
    const whole = merged([first, ...rest], report);
    const interpolation = new Interpolation(whole, rendered, report, missing);
    // Other formulas' keys may refer to what the user has no reason to give.
    const entries = [...whole.entries].map(([key, entry]): [string, Entry] => [
      key,
      key === 'kubernetes' || SALTBASE_KEYS.includes(key)
        ? withoutDisabled(interpolation.resolve(entry, [key]), report)
        : entry,
    ]);
    const data = { ...whole, entries: new Map(entries) };
    const pillar = new Key(report, data, [], data);
    const [master, pool] = ROLES.map((role) => pillar.at(`kubernetes.${role}`)).map((role) =>
      role.exists ? role : undefined,
    );
    return [{ id, data, pillar, master, pool }];
  });
}
