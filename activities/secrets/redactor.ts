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

  /**
   * Redacts the prose in a value. Single words are names and digests, which must survive a password that spells one. So
   * must a cluster's `spec`, which is data that goes back to the hosts, and has references in place of secrets.
   */
  value<T>(value: T): T {
    if (value === undefined) return value;
    const { spec } = Object(value) as { spec?: unknown };
    const redacted = JSON.parse(JSON.stringify(value), (_, item: unknown) =>
      typeof item === 'string' && /\s/.test(item) ? this.text(item) : item,
    ) as T;
    return spec === undefined ? redacted : { ...redacted, spec };
  }
}
