// Turns the draft into text, and holds that text to every rule of a cluster file.
import { dirname, resolve } from 'node:path';
import { Document } from 'yaml';
import { clusterSpec } from '../../schemas/cluster/index.js';
import { LIMITS } from '../../schemas/cluster/limits.js';
import { clusterWarnings } from '../../schemas/cluster/warnings.js';
import { InputError } from '../../schemas/failure.js';
import { fieldName, problemsOf, type Problem } from '../../schemas/issues.js';
import { interpret } from '../interpret.js';
import { parseTree } from '../tree.js';
import type { Context } from './context.js';
import type { Key } from './key.js';
import type { Overlay } from './overlay.js';

const HEADER = ` Imported from Salt. This describes a new cluster beside the old one: no object or volume moves with it.`;

/** As people expect to read them. */
function inOrder(data: object): object {
  const order = Object.keys(clusterSpec.shape);
  return Object.fromEntries(Object.entries(data).sort(([a], [b]) => order.indexOf(a) - order.indexOf(b)));
}

/** Each problem and warning is told at the key that caused it. */
export function finish({ draft, options, pillar, report }: Context, overlay: Overlay | undefined): string {
  const document = new Document(inOrder(draft.data), { version: '1.1', aliasDuplicateObjects: false });
  document.commentBefore = HEADER;
  const text = document.toString({ lineWidth: 0, directives: false });
  if (Buffer.byteLength(text) > LIMITS.fileBytes) {
    throw new InputError(
      `${options.out} would be larger than the ${LIMITS.fileBytes / 2 ** 20} MiB that a cluster file may have.`,
    );
  }
  const { tree } = parseTree(options.out, text);
  const { data: spec, error } = clusterSpec.safeParse(interpret(tree, clusterSpec, dirname(resolve(options.out))));

  const blame = ({ path, message }: Problem): [Key, string] => {
    const nearest = draft.sourceOf(path) ?? pillar;
    const source = overlay && nearest.origin.file === options.hosts ? overlay.keyAround(path) : nearest;
    return [source, fieldName(source.path) === fieldName(path) ? message : `${message} (as ${fieldName(path)})`];
  };
  for (const problem of error ? problemsOf(error) : []) {
    const [source, message] = blame(problem);
    source.refuse(message, problem.fix);
  }
  report.check();
  for (const problem of spec ? clusterWarnings(spec) : []) {
    const [source, message] = blame(problem);
    source.warn(`${message}. ${problem.fix}`);
  }
  return text;
}
