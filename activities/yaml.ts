import { setImmediate } from 'node:timers/promises';
import { Composer, LineCounter, Parser, type ScalarTag, type Tags } from 'yaml';
import { SlipwayError } from '../schemas/failure.js';

/** What Kubernetes takes from YAML 1.1. The whole of 1.1 would also make dates, and a number of `10:30`. */
const OLD_SCALARS: ScalarTag[] = [
  {
    tag: 'tag:yaml.org,2002:bool',
    default: true,
    test: /^(?:[yYnN]|[yY]es|YES|[nN]o|NO|[oO]n|ON|[oO]ff|OFF)$/,
    resolve: (text) => /^(y|on)/i.test(text),
  },
  { tag: 'tag:yaml.org,2002:int', default: true, test: /^0[0-7]+$/, resolve: (text) => parseInt(text, 8) },
];

/** Each document's value, as kubectl and Helm would read it. An error never quotes the text, which may be secret. */
export async function* documentsIn(text: string): AsyncGenerator {
  const lines = new LineCounter();
  const customTags = (tags: Tags): Tags => [...OLD_SCALARS, ...tags];
  const composer = new Composer({ customTags, merge: true, uniqueKeys: false, logLevel: 'silent' });
  // YAML counts a lone CR as a line break, but the parser does not.
  for (const document of composer.compose(new Parser(lines.addNewLine).parse(text.replace(/\r\n?/g, '\n')))) {
    const [error] = document.errors;
    if (error) throw new SlipwayError(`line ${lines.linePos(error.pos[0]).line} is not valid YAML (${error.code})`);
    let value: unknown;
    try {
      value = document.toJS();
    } catch {
      throw new SlipwayError(`the document at line ${lines.linePos(document.range[0]).line} has an unusable alias`);
    }
    if (value !== null) yield value;
    // A large chart takes seconds, in which the activity must go on with its heartbeats.
    await setImmediate();
  }
}
