import { X509Certificate } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, afterEach, describe, expect, jest, test } from '@jest/globals';
import { create } from 'tar';
import { assumedKind, BUILT_IN_KINDS } from '../../activities/addons/apis.js';
import { withChart } from '../../activities/addons/chart.js';
import { renderRelease, type Release, type ReleaseContext } from '../../activities/addons/release.js';
import { Tools, type Context } from '../../activities/context.js';
import { hooksFor, isDeleted } from '../../render/addons/hooks.js';
import { isSensitive } from '../../render/object.js';
import { PLACEHOLDER_KEYS } from '../../render/view.js';
import type { SlipwayError } from '../../schemas/failure.js';
import { specOf } from '../support/spec.js';

// The first use installs Helm.
jest.setTimeout(600_000);
const scratch = mkdtempSync(join(tmpdir(), 'slipway-charts-'));
afterAll(() => rmSync(scratch, { recursive: true }));
afterEach(() => void jest.restoreAllMocks());

type Files = Record<string, string>;

function chartOf(files: Files, name = 'c'): string {
  const path = join(mkdtempSync(join(scratch, 'chart-')), name);
  for (const [file, text] of Object.entries({
    'Chart.yaml': `apiVersion: v2\nname: ${name}\nversion: 1.0.0`,
    ...files,
  })) {
    mkdirSync(dirname(join(path, file)), { recursive: true });
    writeFileSync(join(path, file), text);
  }
  return path;
}

type Options = Partial<ReleaseContext> & { values?: Record<string, unknown>; after?: Release };

/** Each rendering has its own tools, as on another worker. */
function render(chart: Files | string, { values = {}, after, ...around }: Options = {}): Promise<Release> {
  const context = { tools: new Tools('all'), runId: '', attempt: 1 } as Context;
  const path = typeof chart === 'string' ? chart : chartOf(chart);
  const request = { release: 'r', chart: { path }, values, valuesFrom: [], includeCrds: true };
  const source = { kind: 'chart' as const, addon: 'chart-r', field: 'f', namespace: 'n', ...request };
  return withChart(context, { source, sensitive: false }, specOf({}).kubernetes, (open) =>
    renderRelease(context, open, {
      step: 'addons',
      keys: PLACEHOLDER_KEYS,
      now: new Date().toISOString(),
      stored: after && { ...after.record, settled: true },
      helmRevision: 0,
      kinds: BUILT_IN_KINDS,
      lookUp: async () => undefined,
      ...around,
    }),
  );
}

const configMap = (...lines: string[]) =>
  ['apiVersion: v1', 'kind: ConfigMap', 'metadata: { name: a }', 'data:', ...lines.map((line) => `  ${line}`)].join(
    '\n',
  );
const holding = (...lines: string[]): Files => ({ 'templates/a.yaml': configMap(...lines) });
const data = ({ objects }: Release) => objects.find(({ kind }) => kind === 'ConfigMap')!.data as Files;
const definition = (group: string) =>
  `apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: { name: things.${group} }\n` +
  `spec: { group: ${group}, names: { kind: Thing, plural: things }, versions: [{ name: v1, served: true }] }`;
/** With other keys, a value can only be the same if the record has carried it over. */
const keys = { ...PLACEHOLDER_KEYS, digestKey: 'other' };

describe('generated values', () => {
  const every = holding(
    'plain: {{ randAlphaNum 20 }}',
    'piped: {{ 12 | randAlpha -}} X',
    'nested: {{ default (randNumeric (int "9")) .Values.none | quote }}',
    'ascii: {{ randAscii 30 | toJson }}',
    'bytes: {{ randBytes 6 | quote }}',
    'number: "{{ add (randInt 10 20) 100 }}"',
    'uuid: {{ uuidv4 }}',
    'shuffled: {{ shuffle "abcdefgh" }}',
    'time: "{{ now.Year }} {{ date "15:04:05.000" now }}"',
    'hash: {{ htpasswd "jo" .Values.password }}',
    'fromValue: {{ tpl .Values.text . }}',
    'order: {{ keys .Values.map | join "" }}',
    'text: now {{ "}} uuidv4 | (" }} {{/* it\'s randAlpha */}}{{ .Values.now }}{{ $now := `)` }}{{ $now }}',
    'real: {{ .Values.real }}',
  );
  const values = {
    password: 'a',
    text: '{{ randAlpha 9 }}',
    map: { c: 3, a: 1, d: 4, b: 2 },
    now: 'then',
    real: 'one',
  };

  test('have their usual forms, and stay through other changes and on other workers', async () => {
    const first = await render(every, { values });
    expect(data(first)).toEqual({
      plain: expect.stringMatching(/^[A-Za-z\d]{20}$/),
      piped: expect.stringMatching(/^[A-Za-z]{12}X$/),
      nested: expect.stringMatching(/^\d{9}$/),
      ascii: expect.stringMatching(/^[ -~]{30}$/),
      bytes: expect.stringMatching(/^[\w+/]{8}$/),
      number: expect.stringMatching(/^11\d$/),
      uuid: expect.stringMatching(/^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/),
      shuffled: expect.stringMatching(/^(?!abcdefgh)(?!.*(.).*\1)[a-h]{8}$/),
      time: expect.stringMatching(/^2\d{3} \d\d:/),
      hash: expect.stringMatching(/^jo:\$2a\$/),
      fromValue: expect.stringMatching(/^[A-Za-z]{9}$/),
      order: 'abcd',
      text: 'now }} uuidv4 | ( then)',
      real: 'one',
    });
    expect(first.objects.every(isSensitive)).toBe(true);
    const again = await render(every, { values, after: first, keys });
    expect([again.record.revision, again.objects]).toEqual([1, first.objects]);

    const changed = await render(every, { values: { ...values, real: 'two' }, after: first, keys });
    expect([changed.record.revision, data(changed)]).toEqual([2, { ...data(first), real: 'two' }]);
    const rehashed = await render(every, { values: { ...values, password: 'b' }, after: first, keys });
    expect(data(rehashed)).toEqual({ ...data(first), hash: expect.not.stringContaining(data(first).hash!) });
  });

  test('follow their field when a new version moves, adds and lengthens them', async () => {
    const loop = '{{ range .Values.users }}\n  {{ . }}: {{ randAlphaNum 16 | b64enc }}\n{{ end }}';
    const url = 'url: "db://{{ .Values.user }}:{{ randAlphaNum 16 }}@host"';
    const first = await render(holding(loop, url), { values: { users: ['bo', 'cy'], user: 'old' } });
    const moved = { 'templates/b.yaml': configMap('added: {{ randAlphaNum 16 }}', url, loop.replace('16', '24')) };
    const second = await render(moved, { values: { users: ['al', 'cy', 'bo'], user: 'new' }, after: first, keys });
    expect(data(second)).toMatchObject({ ...data(first), url: data(first).url!.replace('old:', 'new:') });
    expect(new Set(Object.values(data(second))).size).toBe(5);
  });

  test("are the same for one cluster with no record, and not for another's", async () => {
    const chart = holding('password: {{ randAlphaNum 16 }}', 'url: {{ randAscii 9 | urlquery | quote }}');
    const [first, again, other] = await Promise.all([render(chart), render(chart), render(chart, { keys })]);
    expect(data(again)).toEqual(data(first));
    expect(data(other)).not.toEqual(data(first));
  });

  test('keep their CA when a certificate gets a new name, or is about to run out', async () => {
    const chart = holding(
      '{{- $ca := genCA "ca" 3650 }}{{ $cert := genSignedCert "web" nil (list .Values.host) 365 $ca }}',
      'ca: {{ $ca.Cert | quote }}',
      'cert: {{ $cert.Cert | quote }}',
    );
    const first = await render(chart, { values: { host: 'a.test' } });
    expect(data(await render(chart, { values: { host: 'a.test', other: 1 }, after: first }))).toEqual(data(first));
    const renamed = await render(chart, { values: { host: 'b.test' }, after: first });
    jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 350 * 86_400_000);
    const renewed = await render(chart, { values: { host: 'b.test' }, after: renamed });
    expect(data(renewed).cert).not.toBe(data(renamed).cert);
    for (const { ca, cert } of [data(renamed), data(renewed)]) {
      expect(ca).toBe(data(first).ca);
      expect(new X509Certificate(cert!).subjectAltName).toBe('DNS:b.test');
      expect(new X509Certificate(cert!).verify(new X509Certificate(ca!).publicKey)).toBe(true);
    }
  });

  test("give a Job a new name with each revision, and are found in a packed chart's subchart", async () => {
    const job = 'apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: j-{{ randAlpha 6 | lower }}';
    const [inner, outer] = [chartOf({ 'templates/job.yaml': job }, 'inner'), chartOf({ 'charts/.keep': '' })];
    await create({ gzip: true, file: join(outer, 'charts/inner-1.0.0.tgz'), cwd: dirname(inner) }, ['inner']);
    await create({ gzip: true, file: `${outer}.tgz`, cwd: dirname(outer) }, ['c']);
    const first = await render(`${outer}.tgz`);
    const name = async (values = {}) =>
      (await render(`${outer}.tgz`, { after: first, values })).objects[0]!.metadata.name;
    expect(await name()).toBe(first.objects[0]!.metadata.name);
    expect(await name({ other: 1 })).not.toBe(first.objects[0]!.metadata.name);
  });
});

describe('a template', () => {
  test('knows its revision, which moves only when the release changes', async () => {
    const chart = holding('is: "{{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }}"');
    const first = await render(chart);
    const later = [{ after: first }, { after: first, values: { a: 1 } }, { helmRevision: 6 }];
    const renderings = await Promise.all(later.map((options) => render(chart, options)));
    expect([first, ...renderings].map((each) => data(each).is)).toEqual([
      '1 true false',
      '1 true false',
      '2 false true',
      '7 false true',
    ]);
  });

  test("sees the cluster's APIs and its chart's crds, and may give kinds that nothing serves yet", async () => {
    const apis = ['live.test/v1/Thing', 'own.test/v1', 'off.test/v1', 'policy/v1beta1', 'later.test/v1'];
    const release = await render(
      {
        'Chart.yaml': 'apiVersion: v2\nname: c\nversion: 1.0.0\ndependencies: [{ name: sub, condition: sub.enabled }]',
        'charts/sub/Chart.yaml': 'apiVersion: v2\nname: sub\nversion: 1.0.0',
        'charts/sub/crds/off.yaml': definition('off.test'),
        'crds/own.yaml': definition('own.test'),
        'templates/later.yaml': 'apiVersion: later.test/v1\nkind: Thing\nmetadata: { name: t }',
        ...holding(`has: ${apis.map((api) => `{{ .Capabilities.APIVersions.Has "${api}" }}`).join(' ')}`),
      },
      { kinds: [...BUILT_IN_KINDS, assumedKind('live.test/v1', 'Thing')], values: { sub: { enabled: false } } },
    );
    expect(data(release).has).toBe('true true false false false');
    expect(release.objects.map(({ kind }) => kind)).toEqual(['CustomResourceDefinition', 'ConfigMap', 'Thing']);
    expect(release.crds).toHaveLength(1);
  });

  test('that makes only what is missing is not undone by its own work', async () => {
    const chart = {
      'templates/a.yaml': `{{ if not (lookup "v1" "ConfigMap" "n" "a") }}\n${configMap('a: b')}\n{{ end }}`,
      'templates/b.yaml': `{{ if not (.Capabilities.APIVersions.Has "own.test/v1") }}\n${definition('own.test')}\n{{ end }}`,
    };
    const first = await render(chart);
    const kinds = [...BUILT_IN_KINDS, assumedKind('own.test/v1', 'Thing')];
    const again = await render(chart, { after: first, kinds, lookUp: async () => first.objects[0] });
    expect(again.objects).toHaveLength(2);
    expect(again.record.revision).toBe(1);
  });

  test.each(['a', 'theirs'])('follows a change to the object %s, which it looks up', async (name) => {
    const chart = holding(`word: {{ dig "data" "word" "none" (lookup "v1" "ConfigMap" "n" "${name}") }}`);
    const first = await render(chart);
    const lookUp: ReleaseContext['lookUp'] = async (sought) =>
      sought.namespace === 'n' && sought.name === name ? { kind: 'ConfigMap', data: { word: 'edited' } } : undefined;
    const second = await render(chart, { after: first, lookUp });
    expect([data(first).word, data(second).word]).toEqual(['none', 'edited']);
    expect((await render(chart, { after: second, lookUp })).record.revision).toBe(2);
  });
});

test("hooks go by weight, name and kind, and tests and unknown events are none of a run's", async () => {
  const hook = (kind: string, name: string, events: string, weight = '') =>
    `apiVersion: v1\nkind: ${kind}\nmetadata:\n  name: ${name}\n  annotations: { helm.sh/hook: "${events}", helm.sh/hook-weight: "${weight}" }`;
  const documents = [
    hook('Pod', 'a', 'pre-install', '10'),
    hook('Pod', 'b', 'post-install, Pre-Install', '9'),
    hook('Pod', 'c', 'pre-install', 'heavy'),
    hook('ServiceAccount', 'c', 'pre-install'),
    hook('ServiceAccount', 'd', 'pre-install'),
    hook('Pod', 'e', 'pre-install', '-1'),
    hook('Pod', 'f', 'test'),
    hook('Pod', 'g', 'pre-install,crd-install'),
  ];
  const { hooks, objects } = await render({ 'templates/hooks.yaml': documents.join('\n---\n') });
  expect([objects.length, hooks.length]).toEqual([0, 6]);
  expect(hooksFor(hooks, 'pre-install').map(({ kind, metadata }) => `${kind} ${metadata.name}`)).toEqual([
    ...['Pod e', 'ServiceAccount c', 'Pod c', 'ServiceAccount d', 'Pod b', 'Pod a'],
  ]);
  expect([isDeleted(hooks[0]!, 'before-hook-creation'), isDeleted(hooks[0]!, 'hook-succeeded')]).toEqual([true, false]);
});

const schema = (rule: object): Files => ({ 'values.schema.json': JSON.stringify({ properties: rule }) });

test.each<[Files, string]>([
  [
    schema({ password: { pattern: '^x' } }),
    "the chart's schema refuses its values: values.password does not match its pattern.",
  ],
  [schema({ tokens: { additionalProperties: { type: 'string' } } }), 'values.tokens.* has the wrong type.'],
  [schema({ tokens: { additionalProperties: false } }), 'values.tokens has a key that is not allowed.'],
  [holding('a: {{ fail .Values.password }}'), 'c/templates/a.yaml:5: the chart stops with "required" or "fail".'],
  [holding('a: b', 'b: {{ hunter2 }}'), "c/templates/a.yaml:6: the template's syntax is wrong."],
  [holding('a: {{ mustToDate "2006" .Values.password }}'), 'c/templates/a.yaml:5: the template cannot be evaluated'],
  [holding('a: {{ tpl (print "{{ " .Values.password " }}") . }}'), 'c/templates/a.yaml:5: the template cannot be'],
  [holding('a: *{{ .Values.password }}'), 'c/templates/a.yaml: what the template gives is not a valid object'],
])("Helm's words about %j are withheld", async (files, expected) => {
  const values = { password: 'hunter2', tokens: { hunter2: 1 } };
  const { message, withheld } = (await render(files, { values }).catch((error) => error)) as SlipwayError;
  expect(message).toContain(expected);
  expect(message).not.toContain('hunter2');
  expect(withheld).toContain('hunter2');
});
