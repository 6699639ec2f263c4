// Helm has no way to seed its generators, and `lookup` is a template's only way out. So in a copy of the chart, each
// call whose result would differ between runs becomes a question to Slipway. No line of a template moves.

/** The API that the questions go to. Discovery does not list it. */
export const QUESTIONS = { apiVersion: 'slipway.internal/v1', kind: 'Question' };

/** What turns Slipway's answer, which is text, into the function's own type. */
const MADE_BY_SLIPWAY = {
  randAlpha: '',
  randAlphaNum: '',
  randNumeric: '',
  randAscii: '',
  randBytes: '',
  randInt: ' | int',
  shuffle: '',
  uuidv4: '',
  now: ' | toDate "2006-01-02T15:04:05Z07:00"',
};

const text = (place: number): string => `(index . ${place})`;
const days = (place: number): string => `(int (index . ${place}))`;
const authority = (place: number): string =>
  `(buildCustomCert (b64enc (index . ${place}).Cert) (b64enc (index . ${place}).Key))`;
const SUBJECT = [text, text, text, days];

/** Their parameters. Helm makes these values when Slipway has none, and tells it the result. */
const MADE_BY_HELM = {
  bcrypt: [text],
  htpasswd: [text, text],
  encryptAES: [text, text],
  genPrivateKey: [text],
  genCA: [text, days],
  genCAWithKey: [text, days, text],
  genSelfSignedCert: SUBJECT,
  genSelfSignedCertWithKey: [...SUBJECT, text],
  genSignedCert: [...SUBJECT, authority],
  genSignedCertWithKey: [...SUBJECT, authority, text],
};

export type OwnGenerator = keyof typeof MADE_BY_SLIPWAY;
export const isOwnGenerator = (name: string): name is OwnGenerator => Object.hasOwn(MADE_BY_SLIPWAY, name);
export const makesCertificate = (name: string): boolean => /^gen.*(CA|Cert)/.test(name);

const GENERATORS = Object.keys({ ...MADE_BY_SLIPWAY, ...MADE_BY_HELM });
const WITHOUT_ARGUMENTS = ['now', 'uuidv4'];

/** The site of a call that names a Job, which a chart does to get a new Job at each upgrade. */
export const JOB_NAME = 'the name of a Job';

const ask = (fields: string): string => `include "slipway.ask" (dict ${fields})`;

function generator(name: string): string {
  const parameters = Object.entries(MADE_BY_HELM).find(([each]) => each === name)?.[1];
  const call = [name, ...(parameters ?? []).map((parameter, index) => parameter(index + 1))].join(' ');
  const made = `{{ $value = ${call}${makesCertificate(name) ? ' | toJson' : ''} }}{{ $_ := ${ask('"made" $value')} }}`;
  const asked = `{{ $value := ${ask(`"name" "${name}" "site" (first .) "args" (rest .)`)} }}`;
  return `${asked}${parameters ? `{{ if not $value }}${made}{{ end }}` : ''}{{ $value }}`;
}

const DEFINITIONS = {
  ask: `{{ (lookup "${QUESTIONS.apiVersion}" "${QUESTIONS.kind}" "" (toJson . | b64enc | replace "/" "_")).answer }}`,
  // A value or a file may be a template too.
  tpl: [
    `{{ $text := first . }}{{ if regexMatch "(?s)[{][{].*(${[...GENERATORS, 'tpl', 'keys'].join('|')})" $text }}`,
    `{{ $text = ${ask('"template" $text')} }}{{ end }}{{ tpl $text (last .) }}`,
  ].join(''),
  ...Object.fromEntries(GENERATORS.map((name) => [name, generator(name)])),
};

/** A template to be rendered before all others. `helm template` has no flag for the revision. */
export const PRELUDE = [
  ...Object.entries(DEFINITIONS).map(([name, body]) => `{{ define "slipway.${name}" }}${body}{{ end }}`),
  `{{ $release := ${ask('"release" true')} | fromJson }}`,
  '{{ $_ := set .Release "Revision" (int $release.revision) }}',
  '{{ $_ := set .Release "IsUpgrade" $release.isUpgrade }}',
  '{{ $_ := set .Release "IsInstall" (not $release.isUpgrade) }}',
].join('\n');

const QUOTED = /"(?:[^"\\\n]|\\.)*"|`[^`]*`|'(?:[^'\\\n]|\\.)*'/.source;
const ACTION = new RegExp(`(\\{\\{(?:-\\s)?)(/\\*[^]*?\\*/|(?:${QUOTED}|[^"\`'])*?)((?:\\s-)?\\}\\})`, 'g');
const TOKEN = new RegExp(`${QUOTED}|[$.]?[\\p{L}\\p{N}_]+|[^]`, 'gu');

/** What stands for a function's name, and what follows its arguments. A piped argument joins the list by itself. */
function replacement(name: string, site: () => string): [head: string, tail: string] | undefined {
  // Go gives a mapping's keys in a new order each time.
  if (name === 'keys') return [name, ' | sortAlpha'];
  if (name === 'tpl') return ['list', ' | include "slipway.tpl"'];
  if (!GENERATORS.includes(name)) return undefined;
  const typed = isOwnGenerator(name) ? MADE_BY_SLIPWAY[name] : makesCertificate(name) ? ' | fromJson' : '';
  return [`list ${JSON.stringify(site())}`, ` | include "slipway.${name}"${typed}`];
}

function rewritePipeline(pipeline: string, site: () => string): string {
  /** For each open parenthesis, what is to follow the command that is being read. */
  const tails = [''];
  const rewritten = pipeline.replace(TOKEN, (token) => {
    if (token === '(') tails.push('');
    if (token === ')') return `${tails.pop() ?? ''})`;
    if (token === '|') return `${tails.splice(-1, 1, '').join('')}|`;
    const [head, tail] = replacement(token, site) ?? [];
    if (head === undefined || tail === undefined) return token;
    if (WITHOUT_ARGUMENTS.includes(token)) return `(${head}${tail})`;
    tails.splice(-1, 1, tail);
    return head;
  });
  return rewritten + tails.join('');
}

/** A call's site is the text of its line, which outlasts most edits to the chart. */
export function rewriteTemplate(template: string): string {
  return template.replace(ACTION, (action, open: string, pipeline: string, close: string, offset: number) => {
    const site = (): string => {
      const [line = ''] = template.slice(template.lastIndexOf('\n', offset) + 1).split('\n', 1);
      const kind = [...template.slice(0, offset).matchAll(/^kind: *(\S+)/gm)].at(-1)?.[1];
      return kind === 'Job' && /^ {2}name:/.test(line) ? JOB_NAME : line.replace(/[^!-~]/g, '');
    };
    return pipeline.startsWith('/*') ? action : `${open}${rewritePipeline(pipeline, site)}${close}`;
  });
}
