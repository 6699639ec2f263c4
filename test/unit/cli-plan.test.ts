import { afterEach, describe, expect, jest, test } from '@jest/globals';
import { summarise, type Change } from '../../activities/remote/change.js';
import type { Flags } from '../../cli/command.js';
import { Printer } from '../../cli/output.js';
import { digest } from '../../cli/parsers.js';
import { bindingCommand } from '../../cli/plan.js';
import { planMarkdown } from '../../cli/plan-markdown.js';
import { printSummary } from '../../cli/plan-summary.js';
import { printPlan } from '../../cli/print-plan.js';
import type { RunPlan } from '../../client/plan.js';
import { PLACEHOLDER_KEYS } from '../../render/view.js';
import type { PlannedChange } from '../../schemas/protocol/plan.js';

const DIGEST = '0123456789abcdef';
const COMMAND = `slipway apply cluster.yaml --expect ${DIGEST}`;
const LOSS = { irreversible: true, needsApproval: true, deletes: true };

afterEach(() => void jest.restoreAllMocks());

function change(
  host: string | undefined,
  step: string,
  text: string,
  more: Partial<PlannedChange> = {},
): PlannedChange {
  const [action = '', ...rest] = text.split(' ');
  const flags = { disruptive: false, irreversible: action === 'install', needsApproval: false, deletes: false };
  return { host, step, action, subject: rest.join(' '), ...flags, ...more };
}

const times = <T>(length: number, make: (number: number) => T | T[]): T[] =>
  Array.from({ length }, (_, index) => index + 1).flatMap(make);

function planOf(changes: PlannedChange[], more: Partial<RunPlan> = {}): RunPlan {
  return { workflow: 'bootstrap', digest: DIGEST, changes, turns: [], problems: [], warnings: [], ...more };
}

/** Both streams, as a terminal would show them. */
function screen(print: (out: Printer) => void): string {
  const lines: string[] = [];
  const out = new Printer({});
  out.say = (...more) => void lines.push(...more);
  jest.spyOn(console, 'error').mockImplementation((line) => void lines.push(line));
  print(out);
  return out.paint(undefined, lines.join('\n'));
}

const printed = (changes: PlannedChange[]) => screen((out) => printPlan(out, planOf(changes), true));
const summary = (plan: RunPlan) => screen((out) => printSummary(out, plan));
const markdown = (plan: RunPlan, more = {}) => planMarkdown(plan, { cluster: 'prod', command: COMMAND, ...more });

describe('as text', () => {
  test('of 1,000 hosts, what they share is shown once, and the plan ends in restarts and what cannot be undone', () => {
    const changes = times(1000, (n) => [
      change(`w${n}`, 'kubelet', 'update /etc/kubelet.yaml', { diff: '@@ -1,1 +1,1 @@\n-maxPods: 110\n+maxPods: 200' }),
      ...(n === 7 ? [change('w7', 'kubelet', 'install socat')] : []),
      change(`w${n}`, 'kubelet', 'restart kubelet'),
    ]);
    expect(printed([...changes, change(undefined, 'namespaces', 'remove Namespace old', LOSS)]))
      .toBe(`kubelet: w1, w2, w3, w4, w5, w6 and 994 more
  update /etc/kubelet.yaml
    @@ -1,1 +1,1 @@
    -maxPods: 110
    +maxPods: 200
  restart kubelet

kubelet: w7
  install socat

namespaces: cluster
  remove Namespace old

2002 changes, 1 deletion.
Will restart:
  kubelet on w1, w2, w3, w4, w5, w6 and 994 more
Cannot be undone:
  install socat on w7
  Needs approval: remove Namespace old`);
  });

  test("a step's turns are shown together", () => {
    const changes = times(2, (n) => [change(`w${n}`, 'runtime', 'create /a'), change(`w${n}`, 'kubelet', 'create /b')]);
    expect(printed(changes)).toBe(
      'runtime: w1, w2\n  create /a\n\nkubelet: w1, w2\n  create /b\n\n4 changes.\nNothing will restart.\nEverything can be undone.',
    );
    expect(printed([])).toBe('No changes.');
  });

  test('the run that is undone and the run that loses the cluster are sentences, and are not counted', () => {
    const lines = [
      change(undefined, 'overwrite', 'take the cluster from run 4 (apply) by bo'),
      change(undefined, 'rollback', 'undo run 3 (apply) by ana'),
    ];
    const changes = [...lines, change('w1', 'rollback', 'restore /a')];
    for (const text of [printed(changes), summary(planOf(changes)), markdown(planOf(changes)).text]) {
      expect(text).toContain('This will undo run 3 (apply) by ana.');
      expect(text).toContain('With --take-over, this will take the cluster from run 4 (apply) by bo.');
      expect(text).toContain('1 change.');
    }
    expect(printed(changes)).toMatch(/^This will undo run 3/);
    expect(printed(lines)).toContain("Only the cluster's record changes.");
  });
});

test('the command that binds to a plan has each option that the plan was made with', () => {
  const command = (plan: Partial<RunPlan>, flags: Partial<Flags> = {}) =>
    bindingCommand(planOf([], plan), { path: 'my cluster.yaml', ...flags } as Flags)?.replace(
      ` --expect ${DIGEST}`,
      '!',
    );
  const flags: Partial<Flags> = { limit: ['w1'], services: false, via: ['1.33.4'], takeOver: true, by: 'ana' };
  expect(command({}, flags)).toBe("slipway apply 'my cluster.yaml' --limit w1 --no-services --take-over!");
  expect(command({ workflow: 'upgrade' }, flags)).toBe(
    "slipway upgrade 'my cluster.yaml' --limit w1 --via 1.33.4 --take-over!",
  );
  expect(command({ workflow: 'drift' })).toBe("slipway drift 'my cluster.yaml' --repair!");
  expect(command({ workflow: 'maintain' }, { command: 'a; b', reboot: false })).toBe(
    "slipway maintain 'my cluster.yaml' --command 'a; b' --no-reboot!",
  );
  expect(command({ problems: [{ check: 'safeguards', message: 'no' }] })).toBeUndefined();
});

test('a pasted digest is taken, and an empty or partial one is not', () => {
  expect(digest(` ${DIGEST.toUpperCase()}\n`)).toBe(DIGEST);
  for (const text of ['', ' ', DIGEST.slice(1), `${DIGEST}0`, '--yes'])
    expect(() => digest(text)).toThrow('16 characters');
});

describe('as a summary', () => {
  test.each([1, 1000])('a first build of %i hosts leaves room for the digest on one screen', (hosts) => {
    const changes = times(30, (step) =>
      times(hosts, (n) =>
        ['create /a', `install package-${step}`, `restart unit-${step}`].map((text) =>
          change(`${'long-name-'.repeat(6)}${n}`, `step-${step}`, text),
        ),
      ),
    );
    const lines = summary(
      planOf(changes, { warnings: times(9, (n) => `${n}\n${'w'.repeat(300)}`), caveat: 'Only a reset.' }),
    ).split('\n');
    expect(lines.length).toBeLessThanOrEqual(22);
    expect(lines.filter((line) => line.length > 100)).toEqual([]);
    expect(lines).toContain(`${90 * hosts} changes.`);
    expect(lines.slice(lines.indexOf('Cannot be undone:'))).toEqual([
      'Cannot be undone:',
      expect.stringContaining('install package-1 on'),
      expect.stringContaining('install package-2 on'),
      '  and 28 more',
      'Only a reset.',
    ]);
  });

  test('all that needs approval is named in full', () => {
    const names = times(40, (n) => `remove ConfigMap ${'x'.repeat(120)}/${n}.`);
    const text = summary(
      planOf(names.map((name, n) => change(undefined, 'addons', name, n % 2 ? LOSS : { needsApproval: true }))),
    );
    expect(names.filter((name) => !text.includes(name))).toEqual([]);
  });
});

describe('as Markdown', () => {
  /** What CommonMark reads as markup: all but fenced blocks and code spans. */
  const markup = (text: string) =>
    text.replace(/^(`{3,})\w*\n[^]*?\n {0,3}\1`*$/gm, '').replace(/(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)/g, '');

  test('what needs a decision comes first, diffs are folded, and the command is last', () => {
    const changes = [
      change('w1', 'kubelet', 'update /a', { diff: '-a\n+b' }),
      change('w1', 'kubelet', 'restart kubelet'),
      change(undefined, 'namespaces', 'remove Namespace old', LOSS),
    ];
    const plan = planOf(changes, { warnings: ['Mind it.'] });
    const { text } = markdown(plan);
    expect(text.match(/^(#|\*\*|- |<details>|Plan).*/gm)).toEqual([
      '## Plan of `slipway apply` for `prod`',
      '**3 changes, 1 deletion.**',
      '### Cannot be undone',
      '- `Needs approval: remove Namespace old`',
      '### Will restart',
      '- `kubelet on w1`',
      '### Warnings',
      '- `Mind it.`',
      '### Changes',
      '<details><summary><code>kubelet: w1</code></summary>',
      '<details><summary><code>namespaces: cluster</code></summary>',
      `Plan digest: \`${DIGEST}\`. To do this and nothing else, run:`,
    ]);
    expect(text).toContain('```diff\nupdate /a\n-a\n+b\nrestart kubelet\n```');
    expect(text.endsWith(`${COMMAND}\n\`\`\``)).toBe(true);
    expect(markdown(plan, { summary: true }).text).toBe(text.replace(/<details>[^]*<\/details>\n\n/, ''));
  });

  test('a plan with problems has them in place of a digest', () => {
    const { text } = markdown(planOf([], { problems: [{ host: 'w1', check: 'safeguards', message: 'no' }] }), {
      command: undefined,
    });
    expect(text).toContain('### Problems\n\n- `w1: safeguards: no`');
    expect(text).not.toMatch(/digest|No changes/);
  });

  test.each(['`', '``', '\n```\n', '\r````\r', '\n\n</details>', '`\u001b[0m``', '\\`', '|'])(
    "users' text stays text after %j",
    (breaker) => {
      const text = `${breaker}@evil <img evil> [evil](x) ${breaker}`;
      const changes = [
        change('w1', 'addons', `restart ${text}`, { ...LOSS, why: text, diff: text, details: [text] }),
        change(undefined, 'overwrite', `take ${text}`),
      ];
      const document = markdown(
        planOf(changes, { warnings: [text], problems: [{ check: 'safeguards', message: text }] }),
        { command: text },
      ).text;
      expect(document.match(/@evil <img evil>/g)).toHaveLength(10);
      expect(markup(document)).not.toMatch(/evil|`/);
    },
  );

  test("new files' text and long diffs give way to the size of a comment, and it says so", () => {
    const changes = [
      ...times(200, (n) => change('w1', 'files', `create /${n}`, { diff: `+${n}${'é'.repeat(900)}` })),
      change('w1', 'files', 'update /kept', { diff: '-old\n+new' }),
    ];
    const { text } = markdown(planOf(changes, { warnings: ['Mind it.'] }));
    expect(Buffer.byteLength(text)).toBeLessThan(65_536);
    expect(text).toContain(`leaves out ${text.match(/diff left out/g)!.length} diffs.`);
    for (const kept of ['-old\n+new', '+1é', 'create /200', 'Mind it.', COMMAND]) expect(text).toContain(kept);
  });

  test('warnings and the digest outlast every list of changes', () => {
    const changes = times(3000, (n) => change(`w${n}`, 'files', `remove /${'x'.repeat(50)}${n}`, LOSS));
    const warnings = times(300, (n) => `Warning ${n} ${'w'.repeat(100)}`);
    const { text, hasEveryWarning } = markdown(planOf(changes, { warnings }));
    expect(text.length).toBeLessThan(65_536);
    expect([...warnings, COMMAND].filter((line) => !text.includes(line))).toEqual([]);
    expect(Number(/and (\d+) more, for which/.exec(text)![1]) + text.match(/Needs approval: /g)!.length).toBe(3000);
    const flooded = markdown(planOf(changes, { warnings: times(3, () => warnings) }));
    expect([hasEveryWarning, flooded.hasEveryWarning, flooded.text.length < 65_536]).toEqual([true, false, true]);
  });
});

test("a history's summary has the start of a long diff, no part of a long line, and every change before any diff", () => {
  const diff = [`-${'secret'.repeat(50)}`, ...Array.from({ length: 30 }, () => `+${'x'.repeat(200)}`)].join('\n');
  const changes = times(20, (n): Change => ({
    action: 'update',
    subject: `/etc/${n}`,
    diff,
    operations: [],
    undo: [],
  }));
  const { lines } = summarise(changes, PLACEHOLDER_KEYS);
  expect(lines.slice(0, 2)).toEqual(['update /etc/1', '  -(a line of 300 characters)']);
  expect(lines).toContain('  and 19 more lines');
  expect(lines.filter((line) => line.startsWith('update'))).toHaveLength(20);
  expect(lines.join('').length).toBeLessThanOrEqual(4096);
});
