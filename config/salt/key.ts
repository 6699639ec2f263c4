import { fault, fieldName, suggest, type FieldPath } from '../../schemas/issues.js';
import { placeOf, problemAt, type Origin } from '../problem.js';
import { entryAt, type Entry, type Mapping } from '../tree.js';
import { childrenOf } from './entry.js';
import type { Report } from './report.js';
import { saltText, saltValue } from './scalar.js';

export type Value = string | number | boolean;

/** A place in a pillar, whether or not anything is there. Reading it marks it as used. */
export class Key {
  constructor(
    private readonly report: Report,
    private readonly entry: Entry | undefined,
    readonly path: FieldPath,
    /** Its own, or that of the nearest key around it. */
    readonly origin: Origin,
    /** For one that is missing: where its path leaves the pillar. */
    private readonly gap?: { mapping: Mapping; name: string },
  ) {}

  get name(): string {
    return String(this.path.at(-1));
  }

  /** Whether the pillar has it, even with no value. */
  get exists(): boolean {
    return this.entry !== undefined;
  }

  get isList(): boolean {
    return this.entry?.kind === 'list';
  }

  /** The key at a dotted path below this one. */
  at(dotted: string): Key {
    return dotted.split('.').reduce<Key>((key, step) => key.child(step), this);
  }

  /** This key, or the other if the pillar lacks this one and has that. */
  or(other: Key): Key {
    return this.exists || !other.exists ? this : other;
  }

  /** As a template printed it. An empty text counts as unset. */
  text(): string | undefined {
    const scalar = this.read('scalar', 'one value');
    const text = scalar && saltText(scalar);
    if (scalar && text !== undefined && text.toLowerCase() !== scalar.text.toLowerCase()) {
      this.warn('is unquoted, so Salt read it as a number or a boolean, and so does import. Quote it if it is text.');
    }
    return text || undefined;
  }

  /** For a field or a flag that takes numbers and booleans too. */
  value(): Value | undefined {
    const scalar = this.read('scalar', 'one value');
    const value = scalar && saltValue(scalar);
    if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
    return value === null || value === '' ? undefined : value;
  }

  /** A switch that was printed or compared as text, so that `'false'` is off. */
  flag(): boolean | undefined {
    const value = this.value();
    if (value === undefined) return undefined;
    if (/^(true|false|1|0)$/i.test(String(value))) return /^(true|1)$/i.test(String(value));
    return this.refuse('is neither true nor false', 'Write one of them.');
  }

  /** A switch that Jinja tested, for which any text is on. */
  isOn(ifAbsent = false): boolean {
    const value = this.value();
    if (typeof value === 'string' && /^(false|no|off|0)$/i.test(value)) {
      this.warn('is text, which Salt took as true, and so does import. Write false, unquoted, to turn it off.');
    }
    return this.exists ? Boolean(value) : ifAbsent;
  }

  /** The keys of a mapping. */
  entries(): Key[] {
    return this.children(this.read('mapping', 'a mapping'));
  }

  items(): Key[] {
    return this.children(this.read('list', 'a list'));
  }

  /** The items of a list, or of one text with commas between them. */
  texts(): string[] {
    const all = this.isList ? this.items().map((item) => item.text()) : (this.text()?.split(',') ?? []);
    return all.flatMap((text) => text?.trim() || []);
  }

  /** Whatever is there, as plain data. */
  data(): unknown {
    if (this.isList) return this.items().map((item) => item.data());
    if (this.entry?.kind === 'mapping') return Object.fromEntries(this.entries().map((key) => [key.name, key.data()]));
    return this.entry?.kind === 'scalar' && this.entry.quoted ? (this.value() ?? '') : this.value();
  }

  /** A text that no message may repeat. */
  secret(): string | undefined {
    const text = this.text();
    if (text?.includes('-----BEGIN PGP MESSAGE-----')) {
      const fix = 'Import the output of "salt-call pillar.items --out=yaml", which decrypts it.';
      return this.refuse('is encrypted', fix);
    }
    return /^\*{6,}$/.test(text ?? '') ? this.refuse('is masked', 'Export the pillar with its real values.') : text;
  }

  /** Refuses a key that has no value. */
  required(fix: string): this {
    const isEmpty = this.entry?.kind === 'scalar' && !saltText(this.entry);
    if (!this.exists || isEmpty) this.refuse('is missing', fix);
    return this;
  }

  refuse(message: string, fix: string): undefined {
    const { gap } = this;
    const typed = gap && suggest(gap.name, [...gap.mapping.entries.keys()]);
    const slip = gap && typed ? `Did you mean ${gap.name} for ${fieldName([typed])}? ` : '';
    this.report.refuse(problemAt(this.origin, this.path, fault(message, slip + fix)));
    return undefined;
  }

  /** `text` follows the key's name, and ends in a full stop. */
  warn(text: string): void {
    this.report.warnings.add([placeOf(this.origin), fieldName(this.path), text].filter(Boolean).join(': '));
  }

  /** Accounts with a warning for all that is under the key, if it exists. */
  translate(text: string): void {
    if (!this.entry) return;
    this.report.use(this.entry, this.path);
    this.warn(text);
  }

  /** Lists what has not been read under the key as unused, with the reason. */
  skip(why: string): void {
    if (this.entry) this.report.sweep(this.entry, this.path, why);
  }

  /** Lists a section that is switched off as unused, if it has more than the switch. */
  disabled(): void {
    if (!this.entry) return;
    this.report.use(this.entry, this.path);
    if (childrenOf(this.entry).some(([step]) => step !== 'enabled'))
      this.report.leaveOut(this.entry, this.path, 'disabled');
  }

  private child(step: string | number): Key {
    const entry = entryAt(this.entry, [step]);
    const gap = !entry && this.entry?.kind === 'mapping' ? { mapping: this.entry, name: String(step) } : undefined;
    if (gap) this.report.miss(this.path, gap.name);
    return new Key(this.report, entry, [...this.path, step], entry ?? this.origin, gap ?? this.gap);
  }

  private children(entry: Entry | undefined): Key[] {
    return entry ? childrenOf(entry).map(([step]) => this.child(step)) : [];
  }

  private read<Kind extends Entry['kind']>(kind: Kind, wanted: string): Extract<Entry, { kind: Kind }> | undefined {
    const { entry } = this;
    if (!entry) return undefined;
    if (childrenOf(entry).length === 0) this.report.use(entry, this.path);
    if (entry.kind === kind) return entry as Extract<Entry, { kind: Kind }>;
    if (entry.kind === 'scalar' && saltValue(entry) === null) return undefined;
    return this.refuse(`must be ${wanted}`, 'Check its indentation, and the lines below it.');
  }
}
