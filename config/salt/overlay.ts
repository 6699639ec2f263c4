// The --hosts file: what no pillar says, written as in a cluster file, and with the last word.
import { dirname, resolve } from 'node:path';
import { clusterSpec } from '../../schemas/cluster/index.js';
import { isReference } from '../../schemas/cluster/reference.js';
import { fault, type FieldPath } from '../../schemas/issues.js';
import { interpret } from '../interpret.js';
import { refusal, START } from '../problem.js';
import { readText } from '../read-text.js';
import { entryAt, nearestEntry, type Entry, type Mapping } from '../tree.js';
import type { Draft } from './draft.js';
import { childrenOf } from './entry.js';
import { Key } from './key.js';
import { parseEntry } from './read.js';
import type { Report } from './report.js';

export class Overlay {
  /** Typed as a cluster file's fields are, with its paths made absolute. */
  private readonly data: unknown;

  private constructor(
    private readonly root: Mapping,
    private readonly report: Report,
  ) {
    this.data = interpret(root, clusterSpec, dirname(resolve(root.file)));
  }

  /** A list alone is the hosts. */
  static async read(file: string, report: Report): Promise<Overlay> {
    const entry = parseEntry(file, await readText(file));
    if (entry.kind === 'scalar') {
      throw refusal(file, START, fault('the file lists no hosts', 'Write hosts and ssh as in a cluster file.'));
    }
    const entries =
      entry.kind === 'list' ? [['hosts', entry] as const] : [...entry.entries].filter(([key]) => !key.startsWith('x-'));
    return new Overlay({ file, at: entry.at, kind: 'mapping', entries: new Map(entries) }, report);
  }

  /** The place in the file of a field, if it is there. */
  keyOf(path: FieldPath): Key | undefined {
    const entry = entryAt(this.root, path);
    return entry && new Key(this.report, entry, path, entry);
  }

  /** For a field that is missing: the nearest place around it. */
  keyAround(path: FieldPath): Key {
    return new Key(this.report, undefined, path, nearestEntry(this.root, path));
  }

  /** Mappings are merged and lists replaced, in the top-level fields that `chosen` accepts. */
  applyTo(draft: Draft, chosen: (field: string) => boolean): void {
    const apply = (entry: Entry, value: unknown, path: FieldPath): void => {
      const earlier = draft.get(path);
      const isMapping = typeof earlier === 'object' && earlier !== null && !Array.isArray(earlier);
      if (entry.kind === 'mapping' && isMapping && !(isReference(earlier) && isReference(value))) {
        for (const [step, child] of childrenOf(entry))
          apply(child, (value as Record<string, unknown>)[step], [...path, step]);
      } else {
        draft.set(path, value, this.keyOf(path));
      }
    };
    for (const [field, entry] of this.root.entries) {
      if (chosen(field)) apply(entry, (this.data as Record<string, unknown>)[field], [field]);
    }
  }
}
