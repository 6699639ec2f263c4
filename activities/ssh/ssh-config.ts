import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { LineType, parse, type Directive, type Line } from 'ssh-config';
import { messageOf } from './errors.js';
import { matchesList, matchesPattern } from './patterns.js';

const MAX_INCLUDE_DEPTH = 16;

export interface ConfigQuery {
  alias: string;
  /** The user, when the cluster file sets one. */
  user: string | undefined;
  localUser: string;
  home: string;
}

/** The words of each option that applies to a host, by lower-case keyword. */
export type HostOptions = Map<string, string[]>;

interface Walk extends ConfigQuery {
  options: HostOptions;
  /** Where a relative `Include` is looked for. */
  directory: string;
  /** `Match final` asks for a second pass, in which it matches. */
  pass: 'first' | 'first of two' | 'final';
}

/** Under this key, the options have the criterion of a `Match` block that may apply and that only OpenSSH can judge. */
export const UNJUDGED = 'match';

/**
 * What the user's ssh_config, and then the system's, say about one host. The library only parses: its own evaluation skips `Include` and
 * starts processes.
 */
export function readHostOptions(files: { user?: string; system?: string }, query: ConfigQuery): HostOptions {
  const walk: Walk = { ...query, options: new Map(), directory: '', pass: 'first' };
  const applyAll = (): void => {
    if (files.user) applyFile(files.user, Object.assign(walk, { directory: join(query.home, '.ssh') }), 0);
    if (files.system) applyFile(files.system, Object.assign(walk, { directory: dirname(files.system) }), 0);
  };
  applyAll();
  if (walk.pass === 'first of two') {
    walk.pass = 'final';
    applyAll();
  }
  return walk.options;
}

export function hostNameOf(options: HostOptions, alias: string): string {
  return expandTokens(options.get('hostname')?.[0] ?? '%h', { h: alias });
}

export function expandTokens(text: string, tokens: Record<string, string>): string {
  return text.replace(/%(.)/g, (whole, token: string) => (token === '%' ? '%' : (tokens[token] ?? whole)));
}

export function expandHome(path: string, home: string): string {
  return path.replace(/^~(?=\/|$)/, () => home);
}

function applyFile(file: string, walk: Walk, depth: number): void {
  if (depth > MAX_INCLUDE_DEPTH) throw new Error(`${file} includes itself`);
  let lines: Line[];
  try {
    lines = parse(readFileSync(file, 'utf8'));
  } catch (cause) {
    throw new Error(`${file}: ${messageOf(cause)}`, { cause });
  }
  applyLines(lines, walk, depth);
}

function applyLines(lines: Line[], walk: Walk, depth: number): void {
  for (const line of lines) {
    if (line.type !== LineType.DIRECTIVE) continue;
    const keyword = line.param.toLowerCase();
    const words = wordsOf(line);
    if ('config' in line) {
      const applies = keyword === 'host' ? matchesList(words, walk.alias) : matchesCriteria(words, walk);
      if (applies) applyLines(line.config, walk, depth);
    } else if (keyword === 'include') {
      for (const file of words.flatMap((word) => includedFiles(word, walk))) applyFile(file, walk, depth + 1);
    } else {
      setOption(walk.options, keyword, words);
    }
  }
}

function wordsOf({ value }: Directive): string[] {
  return typeof value === 'string' ? [value] : value.map(({ val }) => val);
}

/** The first value wins, except that identity files add up. The two kinds of proxy count as one option. */
function setOption(options: HostOptions, keyword: string, words: string[]): void {
  const rivals = ['proxyjump', 'proxycommand'].includes(keyword) ? ['proxyjump', 'proxycommand'] : [keyword];
  if (keyword === 'identityfile') options.set(keyword, [...new Set([...(options.get(keyword) ?? []), ...words])]);
  else if (!rivals.some((rival) => options.has(rival))) options.set(keyword, words);
}

/** A block with a criterion that is not evaluated here, `exec` above all, is noted unless another rules it out. */
function matchesCriteria(words: string[], walk: Walk): boolean {
  const subjects = new Map([
    ['host', hostNameOf(walk.options, walk.alias)],
    ['originalhost', walk.alias],
    ['user', walk.user ?? walk.options.get('user')?.[0] ?? walk.localUser],
    ['localuser', walk.localUser],
  ]);
  const rest = words.flatMap((word) => word.split(/(?<=^!?\w+)=/));
  let unjudged: string | undefined;
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const criterion = word.replace(/^!/, '').toLowerCase();
    const subject = subjects.get(criterion);
    let holds: boolean;
    if (subject !== undefined) holds = matchesList((rest.shift() ?? '').split(','), subject);
    else if (criterion === 'all') holds = true;
    else if (criterion === 'final') {
      holds = walk.pass === 'final';
      if (!holds) walk.pass = 'first of two';
    } else {
      unjudged = criterion;
      if (criterion !== 'canonical') rest.shift();
      continue;
    }
    if (holds === word.startsWith('!')) return false;
  }
  if (unjudged) walk.options.set(UNJUDGED, [unjudged]);
  return !unjudged;
}

function includedFiles(pattern: string, { home, directory }: Walk): string[] {
  let paths = ['/'];
  for (const segment of resolve(directory, expandHome(pattern, home)).split('/')) {
    paths = paths.flatMap((parent) => matchingNames(parent, segment).map((name) => join(parent, name)));
  }
  return paths.filter((path) => existsSync(path) && statSync(path).isFile());
}

function matchingNames(directory: string, segment: string): string[] {
  if (!/[*?]/.test(segment)) return [segment];
  if (!existsSync(directory) || !statSync(directory).isDirectory()) return [];
  return readdirSync(directory)
    .filter((name) => matchesPattern(segment, name) && (!name.startsWith('.') || segment.startsWith('.')))
    .sort();
}
