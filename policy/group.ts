import { CLUSTER } from './actions.js';
import { listNames } from './outcome.js';

/** In the order in which each key first appears. */
export function grouped<T>(items: T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export interface Placed {
  /** A host's name, or `cluster`. */
  place: string;
  text: string;
}

/** Each text once, with the places that have it. */
export function placesOf(items: Placed[]): { text: string; places: string[] }[] {
  return [...grouped(items, ({ text }) => text)].map(([text, same]) => ({
    text,
    places: [...new Set(same.map(({ place }) => place))],
  }));
}

/** Each text once, among the others that the very same places have. */
export function shared(items: Placed[]): { texts: string[]; places: string[] }[] {
  return [...grouped(placesOf(items), ({ places }) => places.toSorted().join()).values()].map((same) => ({
    texts: same.map(({ text }) => text),
    places: same[0]?.places ?? [],
  }));
}

/** A line for each text, with its hosts. */
export function tally(items: Placed[]): string[] {
  return placesOf(items).map(
    ({ text, places }) => `${text}${places.join() === CLUSTER ? '' : ` on ${listNames(places)}`}`,
  );
}
