// The account of an import: what became of each key, and what the user must know or mend.
import { fieldName, suggest, type FieldPath } from '../../schemas/issues.js';
import { ClusterFileError, placeOf, type FileProblem, type Origin } from '../problem.js';
import type { Entry } from '../tree.js';
import { childrenOf, leafId, leavesOf } from './entry.js';

export interface UnusedKey {
  key: string;
  /** `file:line` */
  at: string;
  why?: string | undefined;
}

export class Report {
  readonly warnings = new Set<string>();
  private readonly problems = new Map<string, FileProblem>();
  private readonly used = new Set<string>();
  private readonly unused = new Map<string, UnusedKey>();
  /** The keys that were looked for in vain, by the path of the mapping that lacks them. */
  private readonly missed = new Map<string, Set<string>>();

  /** Another minion's key counts too, if its value is the same. */
  use(entry: Entry, path: FieldPath): void {
    for (const leaf of leavesOf(entry, path)) this.used.add(leafId(leaf));
  }

  miss(mapping: FieldPath, key: string): void {
    const name = mapping.join('\0');
    this.missed.set(name, (this.missed.get(name) ?? new Set<string>()).add(key));
  }

  leaveOut(origin: Origin, path: FieldPath, why?: string): void {
    const [key, at] = [fieldName(path), placeOf(origin)];
    this.unused.set(`${at} ${key}`, { key, at, why });
  }

  refuse(problem: FileProblem): void {
    this.problems.set(JSON.stringify(problem), problem);
  }

  /** Ends the import if anything has been refused. */
  check(): void {
    if (this.problems.size > 0) throw new ClusterFileError([...this.problems.values()]);
  }

  /** Lists what nothing has read, each part by its outermost key, and once for all the minions that share it. */
  sweep(entry: Entry, path: FieldPath, why?: string): void {
    const read = [...leavesOf(entry, path)].map((leaf) => this.used.has(leafId(leaf)));
    if (!read.includes(false)) return;
    if (path.length > 0 && !read.includes(true)) {
      const meant = suggest(String(path.at(-1)), [...(this.missed.get(path.slice(0, -1).join('\0')) ?? [])]);
      this.leaveOut(entry, path, why ?? (meant && `did you mean ${meant}?`));
      this.use(entry, path);
    } else {
      for (const [step, child] of childrenOf(entry)) this.sweep(child, [...path, step], why);
    }
  }

  unusedKeys(): UnusedKey[] {
    return [...this.unused.values()].sort((a, b) => a.at.localeCompare(b.at, 'en', { numeric: true }));
  }
}
