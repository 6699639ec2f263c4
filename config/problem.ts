import { InputError } from '../schemas/failure.js';
import { fieldName, type Fault, type FieldPath } from '../schemas/issues.js';

/** Both count from 1. */
export interface Position {
  line: number;
  column: number;
}

export const START: Position = { line: 1, column: 1 };

export interface Origin {
  file: string;
  at: Position;
}

export const placeOf = ({ file, at }: Origin): string => `${file}:${at.line}`;

export interface FileProblem extends Position, Fault {
  file: string;
  /** Such as `hosts[2].address`; empty when the problem is not one field's. */
  field: string;
}

export function problemAt({ file, at }: Origin, path: FieldPath, found: Fault): FileProblem {
  return { file, ...at, field: fieldName(path), ...found };
}

const MAX_PRINTED = 100;

export function formatProblem({ file, line, column, field, message, fix }: FileProblem): string {
  return `${file}:${line}:${column}: ${field && `${field}: `}${message}. ${fix}`;
}

export class ClusterFileError extends InputError {
  override readonly name: string = 'ClusterFileError';
  /** By file, and in the order of each. */
  readonly problems: FileProblem[];

  constructor(problems: FileProblem[]) {
    const sorted = problems.toSorted((a, b) => a.file.localeCompare(b.file) || a.line - b.line || a.column - b.column);
    const lines = sorted.slice(0, MAX_PRINTED).map(formatProblem);
    if (sorted.length > MAX_PRINTED) lines.push(`… and ${sorted.length - MAX_PRINTED} more.`);
    super(lines.join('\n'));
    this.problems = sorted;
  }
}

/** For a problem that leaves nothing more to check. */
export function refusal(file: string, at: Position, found: Fault): ClusterFileError {
  return new ClusterFileError([problemAt({ file, at }, [], found)]);
}
