// reclass's references: ${a:b} stands for the value at that path, in the pillar as it is after all merging.
import { LIMITS } from '../../schemas/cluster/limits.js';
import { fault, type Fault, type FieldPath } from '../../schemas/issues.js';
import { ClusterFileError, problemAt } from '../problem.js';
import { entryAt, type Entry, type Mapping } from '../tree.js';
import type { Report } from './report.js';
import { saltText } from './scalar.js';

type ScalarEntry = Extract<Entry, { kind: 'scalar' }>;

const MOST_STEPS = 4 * LIMITS.depth;
const TOO_DEEP = fault(
  `has references more than ${MOST_STEPS} levels deep, or in a circle`,
  'Give one of them a value.',
);
const TOO_LARGE = fault(
  `expands to more than ${LIMITS.values} values or ${LIMITS.characters / 2 ** 20} MiB of text`,
  'Use fewer references.',
);

/** Splits a text into literal parts and the insides of its outermost references. */
function partsOf(text: string): { text: string; isReference: boolean }[] | undefined {
  const parts = [{ text: '', isReference: false }];
  let depth = 0;
  for (const token of text.split(/(\\?\$\{|\})/)) {
    const opens = token === '${' && ++depth === 1;
    const closes = token === '}' && depth > 0 && --depth === 0;
    const last = parts.at(-1);
    if (opens || closes) parts.push({ text: '', isReference: opens });
    else if (last) last.text += token === '\\${' && depth === 0 ? '${' : token;
  }
  return depth > 0 ? undefined : parts.filter((part) => part.isReference || part.text !== '');
}

export class Interpolation {
  private values = 0;
  private characters = 0;

  constructor(
    private readonly root: Mapping,
    /** The values that Salt has printed, in which `${` is only text. */
    private readonly rendered: ReadonlySet<Entry>,
    private readonly report: Report,
    /** The references that have been reported as missing. */
    private readonly missing: Set<string>,
  ) {}

  /** A value whose reference is missing stays as it is, and is reported. */
  resolve(entry: Entry, path: FieldPath, depth = 0): Entry {
    this.values += 1;
    this.characters += entry.kind === 'scalar' ? entry.text.length : 0;
    if (depth > MOST_STEPS) throw this.stop(entry, path, TOO_DEEP);
    if (this.values > LIMITS.values || this.characters > LIMITS.characters) throw this.stop(entry, path, TOO_LARGE);
    if (entry.kind === 'scalar') return this.rendered.has(entry) ? entry : (this.expand(entry, path, depth) ?? entry);
    const inner = (child: Entry, step: string | number): Entry => this.resolve(child, [...path, step], depth + 1);
    if (entry.kind === 'list') return { ...entry, items: entry.items.map(inner) };
    return { ...entry, entries: new Map([...entry.entries].map(([key, child]) => [key, inner(child, key)])) };
  }

  private expand(scalar: ScalarEntry, path: FieldPath, depth: number): Entry | undefined {
    if (!scalar.text.includes('${')) return scalar;
    const parts = partsOf(scalar.text);
    if (!parts) throw this.stop(scalar, path, fault('has a reference that is not closed', 'Add }, or write \\${.'));
    const values = parts.map(({ text, isReference }): Entry | undefined => {
      if (!isReference) return { ...scalar, text, quoted: true };
      const name = this.resolve({ ...scalar, text }, path, depth + 1);
      // An inner reference that is missing has been reported already.
      return name.kind === 'scalar' && !name.text.includes('${') ? this.find(name, path, depth + 1) : undefined;
    });
    // A reference that stands alone keeps the type of its value.
    if (values.length === 1 || values.includes(undefined)) return values.length === 1 ? values[0] : undefined;
    const texts = values.map((value) => {
      if (value?.kind === 'scalar') return saltText(value) ?? 'None';
      throw this.stop(scalar, path, fault('puts a list or a mapping inside a text', 'Refer to one value.'));
    });
    return { ...scalar, text: texts.join(''), quoted: true };
  }

  private find(name: ScalarEntry, from: FieldPath, depth: number): Entry | undefined {
    const path = name.text.split(':');
    let entry: Entry | undefined = this.root;
    for (const [index, step] of path.entries()) {
      // The way may lead through another reference.
      if (entry?.kind === 'scalar') {
        this.report.use(entry, path.slice(0, index));
        entry = this.resolve(entry, path.slice(0, index), depth + 1);
      }
      entry = entryAt(entry, [step]);
    }
    if (entry) {
      this.report.use(entry, path);
      return this.resolve(entry, path, depth + 1);
    }
    if (!this.missing.has(name.text)) {
      const fix = `Give it in a further file, as "${path.join(': { ')}: VALUE${' }'.repeat(path.length - 1)}".`;
      this.report.refuse(problemAt(name, from, fault(`\${${name.text}} is not defined`, fix)));
      this.missing.add(name.text);
    }
    return undefined;
  }

  private stop(entry: Entry, path: FieldPath, found: Fault): ClusterFileError {
    return new ClusterFileError([problemAt(entry, path, found)]);
  }
}
