import { unescape } from 'node:querystring';

const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)/g;
const CREDENTIAL = /"(?:auth|password|identitytoken|registrytoken)"\s*:\s*"((?:[^"\\]|\\.)+)"/g;
/** Anything shorter would be found in every sentence. */
const SHORTEST = 4;
const SHORTEST_FRAGMENT = 8;
const HIDDEN = '[hidden]';

/** How text reads inside longer base64, at each of the three alignments, less the ends that its neighbours share. */
function base64Fragments(text: string): string[] {
  return [0, 1, 2]
    .map((offset) => {
      const bytes = Buffer.from(' '.repeat(offset) + text);
      return bytes.toString('base64').slice(Math.ceil((offset * 4) / 3), Math.floor((bytes.length * 4) / 3));
    })
    .filter(({ length }) => length >= SHORTEST_FRAGMENT);
}

/** Go escapes even `&` and `<` in JSON, and a tool may quote a password without the escapes. */
function unescaped(value: string): string {
  try {
    return JSON.parse(`"${value}"`) as string;
  } catch {
    return value;
  }
}

/** Keeps known secrets out of text, in the spellings that tools are apt to give them. */
export class Redactor {
  private readonly secrets = new Set<string>();

  add(secret: string): void {
    const inner = [...secret.matchAll(CREDENTIAL)].flatMap(([, value = '']) => [
      value,
      unescaped(value),
      // A registry's `auth` is user:password in base64.
      /^[ -~]+?:([ -~]+)$/.exec(Buffer.from(value, 'base64').toString())?.[1] ?? '',
    ]);
    const inUrl = /^\w+:\/\/[^:/]*:(.+)@/.exec(secret)?.[1] ?? '';
    for (const text of [secret, ...inner, inUrl, unescape(inUrl)].filter(({ length }) => length >= SHORTEST)) {
      this.secrets.add(text).add(JSON.stringify(text).slice(1, -1)).add(Buffer.from(text).toString('base64'));
      for (const fragment of base64Fragments(text)) this.secrets.add(fragment);
    }
  }

  text(text: string): string {
    const longestFirst = [...this.secrets].sort((a, b) => b.length - a.length);
    return longestFirst.reduce((rest, secret) => rest.replaceAll(secret, HIDDEN), text).replace(PRIVATE_KEY, HIDDEN);
  }

  /** Redacts the text at these paths, such as `problems.message`, and no other. A list is no step of a path; `*` is any. */
  prose<T>(value: T, paths: string[] = []): T {
    const at = (item: unknown, path: string[]): unknown => {
      if (Array.isArray(item)) return item.map((each) => at(each, path));
      if (typeof item === 'string') return path.length === 0 ? this.text(item) : item;
      if (typeof item !== 'object' || item === null) return item;
      const [first, ...rest] = path;
      return Object.fromEntries(
        Object.entries(item).map(([key, each]) => [key, first === key || first === '*' ? at(each, rest) : each]),
      );
    };
    return paths.reduce((rest, path) => at(rest, path.split('.').filter(Boolean)) as T, value);
  }
}
