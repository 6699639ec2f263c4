import { expect, test } from '@jest/globals';
import { Tools, type Context } from '../../activities/context.js';
import { deed, planned, planOf } from '../../activities/plans/planned.js';
import { summarise, type Change } from '../../activities/remote/change.js';
import { Printer } from '../../cli/output.js';
import { printPlan } from '../../cli/print-plan.js';
import { PLACEHOLDER_KEYS } from '../../render/view.js';
import type { PlannedChange } from '../../schemas/protocol/plan.js';

const context = { tools: new Tools('all') } as Context;

function change(action: Change['action'], subject: string, more: Partial<Change> = {}): Change {
  return { action, subject, operations: [], undo: [], ...more };
}

function printed(changes: PlannedChange[]): string {
  const lines: string[] = [];
  const out = new Printer({});
  out.say = (...more) => void lines.push(...more);
  printPlan(out, planOf(changes), true);
  return out.paint(undefined, lines.join('\n'));
}

test('of 1,000 hosts, what they share is shown once, and the plan ends in restarts and what cannot be undone', () => {
  const changes = Array.from({ length: 1000 }, (_, index) =>
    planned(context, `w${index + 1}`, 'kubelet', [
      change('update', '/etc/kubelet.yaml', { diff: '@@ -1,1 +1,1 @@\n-maxPods: 110\n+maxPods: 200' }),
      ...(index === 6 ? [change('install', 'socat')] : []),
      change('restart', 'kubelet'),
    ]),
  ).flat();
  expect(printed([...changes, deed('namespaces', 'remove Namespace old', { loss: true })]))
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

test('a harmless plan says that it is', () => {
  expect(printed(planned(context, 'cp1', 'files', [change('create', '/etc/a')]))).toMatch(
    /1 change\.\nNothing will restart\.\nEverything can be undone\.$/,
  );
});

test("a history's summary has the start of a long diff, no part of a long line, and every change before any diff", () => {
  const diff = [`-${'secret'.repeat(50)}`, ...Array.from({ length: 30 }, () => `+${'x'.repeat(200)}`)].join('\n');
  const changes = Array.from({ length: 20 }, (_, index) => change('update', `/etc/${index}`, { diff }));
  const { lines } = summarise(changes, PLACEHOLDER_KEYS);
  expect(lines.slice(0, 2)).toEqual(['update /etc/0', '  -(a line of 300 characters)']);
  expect(lines).toContain('  and 19 more lines');
  expect(lines.filter((line) => line.startsWith('update'))).toHaveLength(20);
  expect(lines.join('').length).toBeLessThanOrEqual(4096);
});
