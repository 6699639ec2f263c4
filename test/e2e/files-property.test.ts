import { dirname } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { quote } from 'shell-quote';
import { checkHost } from '../../activities/host/checks.js';
import { compareAbsent } from '../../activities/host/compare-paths.js';
import { withInventory } from '../../activities/host/inventory.js';
import { base64, sha256, writeToken } from '../../activities/remote/commit.js';
import { journalled } from '../../activities/remote/journal.js';
import { ETCD_DATA, manifestPath, unitPath } from '../../render/paths.js';
import { file, type Resource } from '../../render/resource.js';
import { eventually, inLongRuns, LONG } from '../support/cluster.js';
import { TrialHost } from '../support/trial-host.js';

/** The second is on another file system than the journal, so nothing there can be hard-linked into it. */
const ROOTS = ['/srv/trial', '/var/lib/kubelet/trial'];
/** What links in the starting state lead to. */
const ELSEWHERE = '/srv/elsewhere';

let trial: TrialHost;

beforeAll(async () => void (trial = await TrialHost.up('test-files')), LONG);
afterAll(() => trial?.down(), LONG);

const sh = (script: string) => trial.sh(script);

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
  for (const line of (await sh(script)).split('\n')) {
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

test(
  'for any resources and starting state, applying twice equals once, letting go gives back, and apply then undo equals nothing',
  async () => {
    const entries = fc.uniqueArray(entry, { selector: ({ wanted }) => wanted.path, minLength: 8, maxLength: 16 });
    const property = fc.asyncProperty(entries, async (all) => {
      const run = ++trial.runs;
      const resources = all.map(({ wanted }) => wanted);
      const reset = [`rm -rf ${ROOTS.join(' ')}`, `echo theirs >${ELSEWHERE}`];
      const before = await snapshot([...reset, ...all.flatMap(arrange)].join('\n'));

      await trial.apply(resources, run, 1);
      const once = await snapshot();
      expect(once).toMatchObject(Object.fromEntries(resources.map((wanted) => [wanted.path, stateOf(wanted)])));
      expect(once[ELSEWHERE]).toBe(before[ELSEWHERE]);
      expect(await trial.apply(resources, run, 2)).toEqual([]);

      const dropping = ++trial.runs;
      await trial.letGo(dropping);
      const isKept = ([path, state]: [string, string]) => !state.startsWith('d ') && !path.includes('/.slipway-');
      expect(
        Object.entries(await snapshot())
          .filter(isKept)
          .sort(),
      ).toEqual(Object.entries(before).filter(isKept).sort());
      expect(await trial.undo(dropping)).toEqual([]);
      expect(await snapshot()).toEqual(once);

      expect(await trial.undo(run)).toEqual([]);
      expect(await snapshot()).toEqual(before);
    });
    // Each step of shrinking would be a second on the host.
    await fc.assert(property, { seed: 20_240_607, numRuns: 12, endOnFailure: true });
  },
  LONG,
);

function casesOfGivingBack(root: string): void {
  const path = `${root}/theirs`;
  const OURS = [file(path, 'ours')];
  const now = () => sh(`stat -c '%a %u' ${path} && cat ${path} || true`);
  const theirs = (text: string) => `640 1000\n${text}`;
  const put = (text: string) => sh(`printf ${text} | install -D -m 640 -o 1000 /dev/stdin ${path}`);

  async function takeIt(): Promise<void> {
    await sh(`rm -rf ${root} /var/lib/slipway /var/lib/slipway-kept`);
    await put('first');
    await trial.apply(OURS);
  }

  /** Drops the path as dd91dd3 did: the file goes, and the original stays where it is. */
  async function orphanIt(): Promise<void> {
    const seen = await trial.observe([`digest\t${path}`]);
    const changes = withInventory(seen, compareAbsent(seen, path), { paths: [path], services: [] });
    await trial.commit(journalled(writeToken(++trial.runs, 1, 1), 'cleanup', changes));
  }

  beforeEach(takeIt);

  test('comes back as it last was, however often it is taken', async () => {
    await trial.letGo();
    await put('second');
    expect(await trial.letGo()).toEqual([]);
    await trial.apply(OURS);
    expect(await trial.reset()).toEqual([]);
    expect([await now(), await sh(`ls -A ${root}`)]).toEqual([theirs('second'), 'theirs']);
  });

  test.each([true, false])('keeps a later edit through a rollback, whose overwrite is approved: %s', async (agreed) => {
    await trial.letGo();
    await put('edited');
    await trial.undo(trial.runs, agreed);
    expect(await now()).toBe(agreed ? '644 0\nours' : theirs('edited'));
    if (agreed) expect(await sh(`cat /var/lib/slipway/overwritten/*${path}`)).toBe('edited');
    await trial.letGo();
    expect(await now()).toBe(theirs('edited'));
  });

  test('is not lost, wherever the commit that gives it back is cut short', async () => {
    const { operations } = await trial.commitFor([], trial.runs + 1, 1, true);
    const from = operations.findIndex(([name]) => name === 'give_back');
    expect(operations.length - from).toBeGreaterThan(3);
    for (let count = from; count < operations.length; count++) {
      const run = ++trial.runs;
      const cut = await trial.commitFor([], run, 1, true);
      await trial.commit(cut.operations.slice(0, count));
      await trial.letGo(run, 2);
      expect(await now()).toBe(theirs('first'));
      await trial.undo(run);
      expect(await now()).toBe('644 0\nours');
    }
    await trial.reset();
    expect(await now()).toBe(theirs('first'));
  });

  test.each([
    ['the next run', () => trial.letGo()],
    ['a reset', () => trial.reset()],
    ['a run after one that took the path again', () => trial.apply(OURS).then(() => trial.letGo())],
  ])('that an earlier release left behind comes back with %s', async (_, act) => {
    await orphanIt();
    expect(await now()).toBe('');
    await act();
    expect(await now()).toBe(theirs('first'));
  });

  test.each([false, true])('that was left behind and has a successor outlasts a reset; taken: %s', async (taken) => {
    await orphanIt();
    await put('second');
    expect(await trial.letGo()).toEqual([]);
    if (taken) await trial.apply(OURS);
    expect(await trial.reset()).toEqual([expect.stringContaining('are kept in /var/lib/slipway-kept/')]);
    expect(await now()).toBe(theirs('second'));
    expect(await sh('find /var/lib/slipway-kept -type f -exec cat {} +')).toBe('first');
  });
}

describe("somebody's file", () => casesOfGivingBack(ROOTS[0]!));
inLongRuns(() => describe("somebody's file on another file system", () => casesOfGivingBack(ROOTS[1]!)));

test("a reset gives back somebody's running service, their directory's mode, and a manifest that had to go", async () => {
  const [unit, manifest] = [unitPath('theirs'), manifestPath('theirs')];
  const unitText = (seconds: number) => `[Service]\nExecStart=sleep ${seconds}\n[Install]\nWantedBy=multi-user.target`;
  const state = () =>
    sh(
      `systemctl is-enabled theirs; pgrep -a sleep | cut -d ' ' -f 2- | grep 'sleep 900'; stat -c %a /srv/shared; cat ${manifest} || true`,
    );
  await sh(`rm -rf /var/lib/slipway; mkdir -m 770 /srv/shared; echo pod | install -D /dev/stdin ${manifest}
    echo '${unitText(9001)}' >${unit}; systemctl enable --now theirs`);
  const resources: Resource[] = [
    file(unit, unitText(9002)),
    { kind: 'service', name: 'theirs', inputs: [unit] },
    { kind: 'directory', path: '/srv/shared', mode: 0o700 },
    { kind: 'stopped-pod', name: 'theirs' },
  ];
  await trial.apply(resources);
  expect(await trial.apply(resources, ++trial.runs, 1, true)).toEqual([]);
  await eventually("Slipway's service", async () => (await state()) === 'enabled\nsleep 9002\n700', 20);
  await trial.reset();
  await eventually('their service', async () => (await state()) === 'enabled\nsleep 9001\n770\npod', 20);
});

test("undo sets etcd's data aside, on its own disk if it must, and the host is then free for any cluster", async () => {
  for (const text of ['first', 'second', 'cramped']) {
    await sh('rm -rf /var/lib/slipway /run/slipway/fence');
    if (text === 'cramped') await sh('mkdir /var/lib/slipway; mount -t tmpfs -o size=1m tmpfs /var/lib/slipway');
    await trial.apply([{ kind: 'data', path: ETCD_DATA }], 1);
    await sh(`mkdir -p ${ETCD_DATA}/member/wal; echo ${text} >${ETCD_DATA}/member/wal/0.wal`);
    await trial.undo(1);
    await trial.release();
  }
  expect(await sh('cat /var/lib/slipway-kept/etcd-run-1*/wal/0.wal | sort')).toBe('first\nsecond');
  expect(await sh(`cd ${ETCD_DATA}; ls -A; cat .slipway-*/wal/0.wal`)).toBe('.slipway-undone-run-1\ncramped');
  const seen = await trial.observe([], 'preflight');
  const { settings, host } = trial;
  const problems = checkHost({ settings, host, seen, uid: undefined, between: [Date.now(), Date.now()] });
  expect(problems.map(({ check }) => check)).not.toContain('other-cluster');
});
