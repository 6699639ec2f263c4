// What a chart generates, and how each value is known again when the chart or its values have changed.
import { createHmac, hkdfSync, randomUUID, X509Certificate } from 'node:crypto';
import { isMapping } from '../../render/documents.js';
import type { KubeObject } from '../../render/object.js';
import type { Generated } from '../../schemas/stored/release.js';
import { idOf } from '../kube/objects.js';
import { sha256 } from '../remote/commit.js';
import { isOwnGenerator, JOB_NAME, makesCertificate, type OwnGenerator } from './rewrite.js';

export interface Call {
  name: string;
  site: string;
  args: unknown[];
}

/** Gives the value for a template's next call, or undefined for Helm to make one. */
export type Generator = (call: Call, index: number) => string | undefined;

export type Made = Call & { value: string };

const DIGITS = '0123456789';
const LETTERS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz';
const PRINTABLE = String.fromCharCode(...Array.from({ length: 95 }, (_, index) => 32 + index));
/** A shorter value would be found in other text by chance. */
const SHORTEST_TRACED = 8;
const RENEWAL_MS = 30 * 86_400_000;

/** What the function would give, with all of its chance drawn from `seed`. */
function derive(name: OwnGenerator, [first, second]: unknown[], seed: string): string {
  const below = (limit: number, draw: number): number =>
    createHmac('sha256', seed).update(String(draw)).digest().readUIntBE(0, 6) % limit;
  const draws = (limit: number, length = Number(first)): number[] =>
    Array.from({ length }, (_, index) => below(limit, index));
  const from = (alphabet: string): string => draws(alphabet.length).reduce((text, at) => text + alphabet[at], '');
  const hex = Buffer.from(hkdfSync('sha256', seed, '', name, 16)).toString('hex');
  const makers: Record<OwnGenerator, () => string> = {
    randAlpha: () => from(LETTERS),
    randAlphaNum: () => from(LETTERS + DIGITS),
    randNumeric: () => from(DIGITS),
    randAscii: () => from(PRINTABLE),
    randBytes: () => Buffer.from(draws(256)).toString('base64'),
    randInt: () => String(Number(first) + below(Number(second) - Number(first), 0)),
    shuffle: () =>
      [...String(first)].reduce<string[]>((all, char, at) => all.toSpliced(below(at + 1, at), 0, char), []).join(''),
    uuidv4: () => hex.replace(/(.{8})(.{4}).(.{3}).(.{3})/, `$1-$2-4$3-${'89ab'[below(4, 0)]}$4-`),
    now: () => new Date().toISOString(),
  };
  return makers[name]();
}

/** For a rendering that is only to be read. They are the same each time, and plainly not the real ones. */
export const standIns: Generator = ({ name, args: [first] }) => {
  if (name === 'now') return new Date(0).toISOString();
  if (name === 'randInt' || name === 'shuffle') return String(first);
  if (name === 'uuidv4') return '00000000-0000-4000-8000-000000000000';
  if (name === 'randBytes') return Buffer.alloc(Number(first)).toString('base64');
  if (isOwnGenerator(name)) return (name === 'randNumeric' ? '0' : 'x').repeat(Math.max(0, Number(first)));
  return makesCertificate(name) ? JSON.stringify({ Cert: 'generated', Key: 'generated' }) : 'generated';
};

/** New values, each unlike any other, to be traced through the objects. They have no sign that a template might escape. */
export const tracers: Generator = ({ name, args }) => {
  if (!isOwnGenerator(name)) return undefined;
  const value = derive(name === 'randAscii' ? 'randAlphaNum' : name, args, randomUUID());
  return name === 'randBytes' ? value.replace(/[+/]/g, 'A') : value;
};

const callId = ({ name, args }: Call): string => sha256(JSON.stringify([name, args]));

/** Helm would make a new certificate at each upgrade, so a chart does not expect one to run out. */
function isExpiring({ name, value }: Generated): boolean {
  if (!makesCertificate(name)) return false;
  const { validFrom, validTo } = new X509Certificate((JSON.parse(value) as { Cert: string }).Cert);
  const end = Date.parse(validTo);
  return end - Date.now() < Math.min(RENEWAL_MS, (end - Date.parse(validFrom)) / 3);
}

/** The values of the last rendering, call for call. */
export function replaying(kept: Generated[]): Generator {
  return (call, index) => {
    const same = kept[index];
    return same?.call === callId(call) && !isExpiring(same) ? same.value : tracers(call, index);
  };
}

/** Each text in a value, by its path. An item of a list goes by its name if it has one. */
function textsIn(value: unknown, path: string): [path: string, text: string][] {
  if (typeof value === 'string') return [[path, value]];
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, item]: [string, unknown]) => {
    const name = Array.isArray(value) && isMapping(item) && typeof item.name === 'string' ? item.name : key;
    return textsIn(item, `${path}.${name}`);
  });
}

/** What to look for in lower-case text, or nothing if the value cannot be traced. */
function spellingsOf({ name, value }: Made): string[] {
  const plain = (makesCertificate(name) ? (JSON.parse(value) as { Cert: string }).Cert : value).trim().toLowerCase();
  if (plain.length < SHORTEST_TRACED || name === 'now') return [];
  return [plain, Buffer.from(value).toString('base64').toLowerCase()];
}

/** Where each value turns up: the object and field, then on a second line what goes before it in that line of text. */
export function placesOf(made: Made[], objects: KubeObject[]): string[][] {
  const spellings = made.map(spellingsOf);
  const steady = (text: string): string => spellings.flat().reduce((rest, each) => rest.replaceAll(each, '*'), text);
  const texts = objects
    .filter(({ kind }) => kind !== 'CustomResourceDefinition')
    .flatMap((object) => textsIn(object, idOf(object)))
    .flatMap(([path, text]) =>
      [text, ...(/^[\w+/]+=*$/.test(text) ? [Buffer.from(text, 'base64').toString()] : [])].map(
        (each) => [path.toLowerCase(), each.toLowerCase()] as const,
      ),
    );
  return spellings.map((each) => {
    const places = texts.flatMap(([path, text]) => {
      const at = each.map((spelling) => text.indexOf(spelling)).find((index) => index >= 0);
      return at === undefined ? [] : [`${steady(path)}\n${steady(text.slice(0, at)).split('\n').at(-1)}`];
    });
    // The first one seeds a new password, and a field that holds nothing else is the least likely to change.
    return [...new Set(places)].sort((a, b) => Number(b.endsWith('\n')) - Number(a.endsWith('\n')) || (a < b ? -1 : 1));
  });
}

type Trace = Pick<Generated, 'name' | 'site' | 'places'>;

const fieldOf = (place: string): string | undefined => place.split('\n')[0];
const isUnplaced = (...traces: Trace[]): boolean => traces.every(({ places }) => places.length === 0);

/** Signs that two calls are one, the surest first. A value that is hashed or cut before it is used has no place. */
const LIKENESSES: ((a: Trace, b: Trace) => boolean)[] = [
  (a, b) => a.places.some((place) => b.places.includes(place)),
  (a, b) => a.places.some((place) => b.places.map(fieldOf).includes(fieldOf(place))),
  (a, b) => isUnplaced(a, b) && a.name === b.name && a.site === b.site,
  (a, b) => (isUnplaced(a) || isUnplaced(b)) && a.name === b.name && a.site === b.site,
  (a, b) => isUnplaced(a, b) && a.name === b.name,
];

/** For each call, the kept value that it had before. */
function pair(traces: Trace[], kept: Generated[]): (Generated | undefined)[] {
  const free = new Set(kept.filter((each) => each.site !== JOB_NAME && !isExpiring(each)));
  const pairs = traces.map((): Generated | undefined => undefined);
  for (const isAlike of LIKENESSES) {
    for (const [index, trace] of traces.entries()) {
      if (pairs[index] || trace.site === JOB_NAME) continue;
      const found = [...free].find((each) => isAlike(trace, each));
      if (found) free.delete((pairs[index] = found));
    }
  }
  return pairs;
}

/** A password outlasts a change of its length or alphabet. What is made from its arguments does not outlast them. */
const isPassword = (name: string): boolean => /^(rand(?!Int)|uuid)/.test(name);

/**
 * The values for a new revision, given a rendering with tracers. A new password follows from `seed` and its place, so
 * that a plan, its run and a second try after a rollback all have the same one.
 */
export function carryingOver(
  kept: Generated[],
  traced: Made[],
  places: string[][],
  { seed, revision, now }: { seed: string; revision: number; now: string },
): Generator {
  const traces = traced.map((each, index) => ({ ...each, places: places[index] ?? [] }));
  const pairs = pair(traces, kept);
  const given = new Set(pairs.map((each) => each?.value));
  const seeds = new Map<string, number>();
  return (call, index) => {
    const { name, args, site } = call;
    const [old, tracer] = [pairs[index], traced[index]];
    if (old?.call === callId(call)) return old.value;
    if (old && old.places.length > 0 && isPassword(old.name) && isPassword(name)) return old.value;
    if (name === 'now') return now;
    if (!isOwnGenerator(name)) return tracer && callId(tracer) === callId(call) ? tracer.value : undefined;
    const origin = site === JOB_NAME ? `revision ${revision}` : (places[index]?.[0] ?? site);
    const next = (): string => {
      seeds.set(origin, (seeds.get(origin) ?? 0) + 1);
      return derive(name, args, JSON.stringify([seed, origin, seeds.get(origin)]));
    };
    let value = next();
    // It may have been given to a call that has since moved.
    for (let tries = kept.length; tries > 0 && given.has(value); tries--) value = next();
    return value;
  };
}

export const toKeep = (made: Made[], places: string[][]): Generated[] =>
  made.map((each, index) => {
    const { name, site, value } = each;
    return { name, site, value, call: callId(each), places: places[index] ?? [] };
  });
