// YAML syntax. The parser's own messages quote the source, which may hold a secret, so only their codes are used.
import { Composer, Lexer, LineCounter, Parser, type CST, type ErrorCode, type ParsedNode } from 'yaml';
import { LIMITS } from '../schemas/cluster/limits.js';
import { fault, type Fault } from '../schemas/issues.js';
import { refusal, type Position } from './problem.js';

export const TOO_DEEP = fault(
  `the file is nested more than ${LIMITS.depth} levels deep`,
  'Flatten it, and check that no alias is used inside its own anchor.',
);

const MISALIGNED = fault(
  'this is not valid YAML: a key is out of line, or lacks ": "',
  'Indent the keys of a mapping alike, put a space after each colon, and quote a value that holds ": ".',
);

const FAULTS: Partial<Record<ErrorCode, Fault>> = {
  TAB_AS_INDENT: fault('a tab is used to indent', 'Indent with spaces.'),
  BAD_INDENT: fault(
    'this is not valid YAML: the indentation is wrong, or a bracket is still open',
    'Line it up with the entries beside it, and close every [ and {.',
  ),
  BLOCK_AS_IMPLICIT_KEY: MISALIGNED,
  MULTILINE_IMPLICIT_KEY: MISALIGNED,
  MISSING_CHAR: fault(
    'this is not valid YAML: a quote, bracket, comma, colon, dash or space is missing',
    'Add it, here or on a line above.',
  ),
  BAD_DQ_ESCAPE: fault('a backslash in double quotes starts no valid escape', 'Use single quotes.'),
  BAD_SCALAR_START: fault('a value starts with a character that YAML reserves', 'Put the value in quotes.'),
};

const INVALID = fault('this is not valid YAML', 'Check the indentation, and quote values that hold punctuation.');
/** What comes along when a file is pasted from a page. It explains an error better than the parser can. */
const PASTED: [line: RegExp, Fault][] = [
  [/\u00a0/, fault('this line has a no-break space', 'Replace it with an ordinary space.')],
  [/^```/, fault("this line is Markdown's fence around the text", 'Remove it, and the one at the end.')],
];
const SECOND_DOCUMENT = fault(
  'a second YAML document starts here',
  'Keep one cluster in a file, with no "---" after it.',
);
const TOO_LONG = fault(`the file has more than ${LIMITS.tokens} YAML tokens`, 'Move what hosts share into groups.');

const TOO_MANY_ALIASES = fault(
  `the file has more than ${LIMITS.aliases} aliases`,
  'Move what hosts share into groups.',
);
const TOO_WIDE = fault(
  `a list or a mapping has more than ${LIMITS.hosts} entries, the most hosts that a cluster may have`,
  'Shorten it, or split the hosts into several clusters.',
);

/** The innermost collection may end in an item that is only a comment or a comma. */
function isTooWide(token: CST.Token, index: number, open: CST.Token[]): boolean {
  return 'items' in token && token.items.length > LIMITS.hosts + (index === open.length - 1 ? 1 : 0);
}

type Refuse = (offset: number, found: Fault) => Error;

/** Checks the limits while parsing: `parseDocument` would first spend many seconds on a file beyond them. */
function* boundedTokens(text: string, parser: Parser, refuse: Refuse): Iterable<CST.Token> {
  let count = 0;
  let aliases = 0;
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      yield token;
      // The composer has recorded the error, and what follows would only add its echoes.
      if (token.type === 'error') return;
    }
    if (++count > LIMITS.tokens) throw refuse(parser.offset, TOO_LONG);
    if (lexeme.startsWith('*') && ++aliases > LIMITS.aliases) throw refuse(parser.offset, TOO_MANY_ALIASES);
    if (parser.stack.some(isTooWide)) throw refuse(parser.offset, TOO_WIDE);
    // The stack also holds the document and the scalar being read.
    if (parser.stack.length > LIMITS.depth + 2) throw refuse(parser.offset, TOO_DEEP);
  }
  yield* parser.end();
}

export interface ParsedYaml {
  root: ParsedNode | null;
  positionOf(offset: number): Position;
}

/** The file's one document, with every scalar left as typed. Throws at the first syntax error. */
export function parseYaml(file: string, text: string): ParsedYaml {
  const lines = new LineCounter();
  lines.addNewLine(0);
  const positionOf = (offset: number): Position => {
    const { line, col } = lines.linePos(offset);
    return { line, column: col };
  };
  const refuse: Refuse = (offset, found) => refusal(file, positionOf(offset), found);

  // The composer's check for repeated keys takes quadratic time, so the tree has its own.
  const composer = new Composer({ schema: 'failsafe', uniqueKeys: false });
  const [document, second] = composer.compose(boundedTokens(text, new Parser(lines.addNewLine), refuse), true);
  const [error] = document?.errors.toSorted((a, b) => a.pos[0] - b.pos[0]) ?? [];
  if (error) {
    const line = text.split('\n')[positionOf(error.pos[0]).line - 1] ?? '';
    throw refuse(error.pos[0], PASTED.find(([pattern]) => pattern.test(line))?.[1] ?? FAULTS[error.code] ?? INVALID);
  }
  if (second) throw refuse(second.range[0], SECOND_DOCUMENT);
  return { root: document?.contents ?? null, positionOf };
}
