import { dirname } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { quote } from 'shell-quote';
import { Tools, type Context } from '../../activities/context.js';
import { base64, commit, guards, sha256, writeToken } from '../../activities/host/commit.js';
import { HostComparison } from '../../activities/host/compare.js';
import { journalled, withInventory } from '../../activities/host/journal.js';
import { observe, questionsAbout } from '../../activities/host/observe.js';
import { inOneCommit } from '../../activities/host/one-commit.js';
import type { StepChanges } from '../../activities/host/survey.js';
import { undoHost } from '../../activities/host/roll-back.js';
import { loadClusterFile } from '../../config/index.js';
import { labDown, labUp, type Lab } from '../../lab/index.js';
import type { Resource } from '../../render/resource.js';
import { ASSUMED_FACTS, PLACEHOLDER_KEYS } from '../../render/view.js';
import type { Settings, Target } from '../../schemas/scope.js';
import { LONG } from '../support/cluster.js';
import { targetsIn } from '../support/spec.js';
import { onHost } from '../support/ssh-hosts.js';

const LAB = 'test-files';
/** The second is on another file system than the journal, so nothing there can be hard-linked into it. */
const ROOTS = ['/srv/trial', '/var/lib/kubelet/trial'];
/** What links in the starting state lead to. */
const ELSEWHERE = '/srv/elsewhere';

const tools = new Tools('all');
const context: Context = { tools, runId: 'run', attempt: 1, note: () => undefined, hasEnded: async () => false };
let lab: Lab;
let settings: Settings;
let host: Target;
let runs = 0;

beforeAll(async () => {
  await labDown(LAB);
  lab = await labUp({ name: LAB, hosts: 1 });
  const { spec } = await loadClusterFile(lab.clusterFile);
  [settings, host] = [spec, targetsIn(spec)[0]!];
}, LONG);

afterAll(() => tools.close().then(() => labDown(LAB)), LONG);

const text = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('', '\n', 'a\r\n\n', '\0', '\ufeff%s\\n'));
const mode = fc.oneof(fc.constantFrom(0o600, 0o644, 0o755), fc.nat(0o777));
const attributes = {
  mode: fc.oneof(mode, fc.nat(0o7777)),
  owner: fc.constantFrom('0:0', '1000:1000', '0:50'),
};

const folder = fc.constantFrom('a', 'b c', 'é');
const leaf = fc.constantFrom('x', '.hidden', '-n', '*', `it's "$HOME"`, 'back\\slash', '名前');
const pathEndingIn = (name: fc.Arbitrary<string>) =>
  fc
    .tuple(fc.constantFrom(...ROOTS), fc.array(folder, { maxLength: 3 }), name)
    .map(([root, parents, last]) => [root, ...parents, last].join('/'));

const kind = <const Kind extends string>(name: Kind) => fc.constant(name);
const absent = fc.record({ kind: kind('absent') });
const directory = fc.record({ kind: kind('directory'), ...attributes });
const notDirectory = fc.oneof(
  absent,
  // Null stands for the wanted content.
  fc.record({ kind: kind('file'), bytes: fc.option(fc.uint8Array(), { freq: 3 }), ...attributes }),
  fc.record({ kind: kind('link'), target: fc.constantFrom(ELSEWHERE, 'nowhere'), owner: attributes.owner }),
);

const entry = fc.oneof(
  fc.record({
    wanted: fc.record({ kind: kind('file'), path: pathEndingIn(leaf), mode, content: text }),
    start: notDirectory,
  }),
  fc.record({
    wanted: fc.record({
      kind: kind('link'),
      path: pathEndingIn(leaf),
      target: fc.constantFrom(ELSEWHERE, '../no such file'),
    }),
    start: notDirectory,
  }),
  fc.record({
    wanted: fc.record({ kind: kind('directory'), path: pathEndingIn(folder), mode }),
    start: fc.oneof(absent, directory),
  }),
);
type Entry = typeof entry extends fc.Arbitrary<infer Value> ? Value : never;

function arrange({ wanted, start }: Entry): string[] {
  if (start.kind === 'absent') return [];
  const path = quote([wanted.path]);
  const own = `chown -h ${start.owner} ${path}`;
  const parent = `mkdir -p ${quote([dirname(wanted.path)])}`;
  if (start.kind === 'link') return [parent, `ln -s ${start.target} ${path}`, own];
  const chmod = `chmod =${start.mode.toString(8)} ${path}`;
  if (start.kind === 'directory') return [`mkdir -p ${path}`, own, chmod];
  const data = start.bytes
    ? Buffer.from(start.bytes).toString('base64')
    : base64('content' in wanted ? wanted.content : '');
  return [parent, `echo ${data} | base64 -d >${path}`, own, chmod];
}

/** Each path's type, mode, owner, and target or digest, by other means than the code under test. */
async function snapshot(first = ''): Promise<Record<string, string>> {
  const find = `find /srv /var/lib/kubelet -path /srv/apt -prune -o`;
  const script = `${first}
    ${find} -printf '%p\\t%y %m %U:%G %l\\n'
    ${find} -type f -exec sha256sum --zero {} + | sed -zE 's/^(\\w+)  (.*)/\\2\\t\\1/' | tr '\\0' '\\n'`;
  const found: Record<string, string> = {};
  for (const line of (await onHost(lab, host.name, script)).split('\n')) {
    const [path = '', state = ''] = line.split('\t');
    found[path] = `${found[path] ?? ''} ${state}`.trim();
  }
  return found;
}

function stateOf(wanted: Entry['wanted']) {
  if (wanted.kind === 'file') return `f ${wanted.mode.toString(8)} 0:0 ${sha256(wanted.content)}`;
  if (wanted.kind === 'link') return expect.stringMatching(`^l 777 \\S+ ${wanted.target}$`);
  return expect.stringMatching(`^d ${wanted.mode.toString(8)} `);
}

/** Two steps as `applyHostSteps` does them, with these resources in place of rendered ones. Gives what it changed. */
async function apply(resources: Resource[], run: number, sequence: number): Promise<string[]> {
  const remote = await tools.connect(settings, host);
  const seen = await observe(context, remote, resources.flatMap(questionsAbout), 'settled');
  const steps = new Map([
    ['certificates', resources.slice(0, 4)],
    ['files', resources.slice(4)],
  ] as const);
  const comparison = new HostComparison({
    resources: steps,
    seen,
    facts: ASSUMED_FACTS,
    keys: PLACEHOLDER_KEYS,
    artifacts: tools.artifacts(settings),
    seconds: 1,
  });
  const made = new Set<string>();
  const due: StepChanges = [];
  for (const step of steps.keys()) due.push([step, await comparison.changes(step, { made })]);
  const changes = due.flatMap(([, each]) => each);
  if (changes.length === 0) return [];
  const token = writeToken(run, sequence, 1);
  await commit(context, remote, [
    ...guards(token, { uid: 'uid' }, settings.name, host.name),
    ...journalled(token, 'files', withInventory(seen, [inOneCommit(due)], { paths: [], services: [] })),
  ]);
  return changes.map(({ subject }) => subject);
}

function undo(run: number, sequence: number): Promise<string[]> {
  const scope = { settings, controlPlanes: [host], claim: { uid: 'uid', number: run, pins: {} } };
  return undoHost(context, { scope, host, run, after: 0, sequence, approved: [] });
}

test(
  'for any resources and starting state, applying twice equals once, and apply then undo equals nothing',
  async () => {
    const entries = fc.uniqueArray(entry, { selector: ({ wanted }) => wanted.path, minLength: 8, maxLength: 16 });
    const property = fc.asyncProperty(entries, async (all) => {
      const run = ++runs;
      const resources = all.map(({ wanted }) => wanted);
      const reset = [`rm -rf ${ROOTS.join(' ')}`, `echo theirs >${ELSEWHERE}`];
      const before = await snapshot([...reset, ...all.flatMap(arrange)].join('\n'));

      await apply(resources, run, 1);
      const once = await snapshot();
      expect(once).toMatchObject(Object.fromEntries(resources.map((wanted) => [wanted.path, stateOf(wanted)])));
      expect(once[ELSEWHERE]).toBe(before[ELSEWHERE]);
      expect(await apply(resources, run, 2)).toEqual([]);

      expect(await undo(run, 3)).toEqual([]);
      expect(await snapshot()).toEqual(before);
    });
    // Each step of shrinking would be a second on the host.
    await fc.assert(property, { seed: 20_240_607, numRuns: 12, endOnFailure: true });
  },
  LONG,
);
