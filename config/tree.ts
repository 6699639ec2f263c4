// YAML as a tree of untyped text with positions. What a scalar means is decided later, by its field.
import { isAlias, isMap, isScalar, isSeq, visit } from 'yaml';
import type { Alias, Node, ParsedNode, YAMLMap } from 'yaml';
import { NO_CHARACTER } from '../schemas/cluster/fields.js';
import { LIMITS } from '../schemas/cluster/limits.js';
import { fault, type Fault, type FieldPath } from '../schemas/issues.js';
import {
  ClusterFileError,
  problemAt,
  refusal,
  START,
  type FileProblem,
  type Origin,
  type Position,
} from './problem.js';
import { parseYaml, TOO_DEEP } from './syntax.js';

export interface Scalar {
  kind: 'scalar';
  text: string;
  quoted: boolean;
}

/** `at` is where the entry starts: its key, in a mapping. */
export type Entry = Mapping | (Origin & (Scalar | { kind: 'list'; items: Entry[] }));
export type Mapping = Origin & { kind: 'mapping'; entries: Map<string, Entry> };

const STANDARD_TAG = 'tag:yaml.org,2002:';
const PLAIN_TAGS = ['str', 'int', 'float', 'bool', 'null', 'map', 'seq'].map((name) => STANDARD_TAG + name);

/** In one pass: the library's own `resolve` walks the document once for each alias. */
function aliasTargets(root: ParsedNode | null): Map<Alias, Node | undefined> {
  const anchors = new Map<string, Node>();
  const targets = new Map<Alias, Node | undefined>();
  visit(root, {
    Node(_key, node) {
      if (isAlias(node)) targets.set(node, anchors.get(node.source));
      else if (node.anchor) anchors.set(node.anchor, node);
    },
  });
  return targets;
}

class TreeBuilder {
  /** Those that leave the rest of the file worth checking. */
  readonly problems: FileProblem[] = [];
  private values = 0;
  private characters = 0;

  constructor(
    private readonly file: string,
    private readonly positionOf: (offset: number) => Position,
    private readonly targets: Map<Alias, Node | undefined>,
  ) {}

  build(node: ParsedNode | null, at: Position, path: FieldPath, depth: number): Entry {
    if (depth > LIMITS.depth) throw refusal(this.file, at, TOO_DEEP);
    if (isAlias(node)) return this.build(this.follow(node), at, path, depth);
    const text = isScalar(node) ? node.source : '';
    this.count(text, at);
    // Half of a surrogate pair, from an escape. No file on a host could hold it.
    if (/\p{Cs}/u.test(text)) throw this.stop(at, path, NO_CHARACTER);
    if (node?.tag && !PLAIN_TAGS.includes(node.tag)) {
      const fix = 'Quote a value that starts with "!"; for a secret, write { env: NAME } or { file: PATH }.';
      throw this.stop(at, path, fault('has a YAML tag that Slipway does not read', fix));
    }
    const origin = { file: this.file, at };
    if (isMap(node)) return { ...origin, kind: 'mapping', entries: this.entries(node, path, depth) };
    if (isSeq(node)) {
      const items = node.items.map((item, index) => this.build(item, this.start(item), [...path, index], depth + 1));
      return { ...origin, kind: 'list', items };
    }
    const quoted = !!node && (node.type !== 'PLAIN' || node.tag === `${STANDARD_TAG}str`);
    return { ...origin, kind: 'scalar', text, quoted };
  }

  private entries(node: YAMLMap.Parsed, path: FieldPath, depth: number): Map<string, Entry> {
    const own = new Map<string, Entry>();
    const merged = new Map<string, Entry>();
    for (const pair of node.items) {
      const at = this.start(pair.key);
      const key = this.build(pair.key, at, path, depth + 1);
      if (key.kind !== 'scalar' || key.text === '__proto__') {
        const fix = 'Use a plain name as the key, and fill in any {{ placeholder }}.';
        throw this.stop(at, path, fault('has a key that is not a name', fix));
      }
      if (key.text === '<<' && !key.quoted) {
        this.merge(this.build(pair.value, at, path, depth + 1), merged, path);
        continue;
      }
      const field = [...path, key.text];
      const first = own.get(key.text);
      if (first) {
        const found = fault(`is already set on line ${first.at.line}`, 'Keep one, or join the two.');
        this.problems.push(problemAt(key, field, found));
      } else {
        own.set(key.text, this.build(pair.value, at, field, depth + 1));
      }
    }
    return merged.size > 0 ? new Map([...merged, ...own]) : own;
  }

  private merge(value: Entry, merged: Map<string, Entry>, path: FieldPath): void {
    for (const source of value.kind === 'list' ? value.items : [value]) {
      if (source.kind !== 'mapping') {
        throw this.stop(source.at, path, fault('merges something that is not a mapping', 'Write "<<: *anchor".'));
      }
      for (const [key, entry] of source.entries) if (!merged.has(key)) merged.set(key, entry);
    }
  }

  private follow(alias: Alias.Parsed): ParsedNode {
    const target = this.targets.get(alias);
    if (target) return target as ParsedNode;
    const fix = 'Define the anchor above, or quote a value that starts with "*".';
    throw refusal(this.file, this.start(alias), fault('this alias has no anchor before it', fix));
  }

  private count(text: string, at: Position): void {
    this.values += 1;
    this.characters += text.length;
    if (this.values <= LIMITS.values && this.characters <= LIMITS.characters) return;
    const limit = `${LIMITS.values} values or ${LIMITS.characters / 2 ** 20} MiB of text`;
    const fix = 'Use fewer aliases, and move what hosts share into groups.';
    throw refusal(this.file, at, fault(`the file expands to more than ${limit}`, fix));
  }

  private start(node: ParsedNode): Position {
    return this.positionOf(node.range[0]);
  }

  private stop(at: Position, path: FieldPath, found: Fault): ClusterFileError {
    return new ClusterFileError([...this.problems, problemAt({ file: this.file, at }, path, found)]);
  }
}

/** Aliases and merge keys are expanded. Throws if the text cannot be read as one tree. */
export function parseTree(file: string, text: string): { tree: Entry; problems: FileProblem[] } {
  const { root, positionOf } = parseYaml(file, text);
  const builder = new TreeBuilder(file, positionOf, aliasTargets(root));
  return { tree: builder.build(root, START, [], 0), problems: builder.problems };
}

export function entryAt(root: Entry | undefined, path: FieldPath): Entry | undefined {
  return path.reduce<Entry | undefined>((entry, step) => {
    if (entry?.kind === 'list') return entry.items[Number(step)];
    return entry?.kind === 'mapping' ? entry.entries.get(String(step)) : undefined;
  }, root);
}

/** The entry at `path`, or else the nearest one that encloses it. */
export function nearestEntry(root: Entry, path: FieldPath): Entry {
  return entryAt(root, path) ?? nearestEntry(root, path.slice(0, -1));
}
