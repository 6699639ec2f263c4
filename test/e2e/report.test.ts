// Reports in Chromium, of real workflows with stand-in activities. bootstrap.test.ts has a real cluster's.
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { ApplicationFailure } from '@temporalio/common';
import { reportOf } from '../../client/report.js';
import { readTimeline, type Span, type Timeline } from '../../client/timeline.js';
import { reportPage } from '../../views/report.js';
import { openBrowser } from '../support/browser.js';
import { LONG } from '../support/cluster.js';
import { hostsOf } from '../support/spec.js';
import { useTemporal } from '../support/workflow.js';
import { change, fail } from '../support/workflow-activities.js';

jest.setTimeout(LONG);

const MARKUP = `</pre></title>"'><img src=x onerror="document.title='run'"><script>document.title='run'</script>&amp;{{title}}`;

const start = useTemporal();
let chromium: Awaited<ReturnType<typeof openBrowser>>;

beforeAll(async () => void (chromium = await openBrowser()));
afterAll(() => chromium?.browser.close());

async function show(cluster: string, timeline: Timeline) {
  const { page } = chromium;
  await page.goto('about:blank');
  await page.setContent(reportPage(reportOf(cluster, timeline.runId, timeline, [])!));
  expect(await page.locator('script, img, link, iframe, [src], [href], [onerror]').count()).toBe(0);
  return (selector: string) => page.locator(selector).allTextContents();
}

test("a fleet's run shows its children's work, a retry, a failure and an approval, and markup stays text", async () => {
  const lines = ['update /etc/kubelet.yaml', '  -motd: old', `  +motd: ${MARKUP}`];
  let faults = 1;
  const run = await start({
    spec: { hosts: hostsOf(1, 54), run: { approveBefore: ['kubelet'], maxFailedHosts: 1 } },
    input: { by: MARKUP },
    pending: { '*': { kubelet: change({ lines }) } },
    on: {
      applyHost({ host }) {
        if (host.name === 'w53' && faults-- > 0) throw new Error(`the link dropped\n  ${MARKUP}`);
        if (host.name === 'w2') fail(`kubelet exited\n  ${MARKUP}`);
        return lines;
      },
    },
  });
  const { id } = await run.gate();
  const read = async () => (await readTimeline(run.handle.client, run.handle.workflowId))!;
  const waiting = await show('fleet', await read());
  expect(await waiting('h1')).toEqual([expect.stringMatching(/^fleet: apply.* waiting$/)]);
  expect(await waiting('#approvals summary')).toEqual([expect.stringContaining(`${id} waits for an answer`)]);

  await run.signal('approve', { by: MARKUP, reason: MARKUP });
  await run.end();
  const events = (await run.handle.fetchHistory()).events!;
  expect(events.some((event) => event.childWorkflowExecutionStartedEventAttributes)).toBe(true);
  const texts = await show(MARKUP, await read());
  expect(await chromium.page.title()).toBe(`${MARKUP}: apply, run 7`);
  expect(await texts('dd')).toEqual([MARKUP, expect.any(String), expect.any(String), '55', '1']);
  expect((await texts('#hosts .row > :first-child')).slice(0, 2).sort()).toEqual(['w2', 'w53']);
  expect(await texts('#steps .wait > :last-child')).toEqual([expect.stringContaining(`approved by ${MARKUP}`)]);
  expect(await texts('#approvals summary')).toEqual([expect.stringContaining(`${MARKUP} approved ${id}: ${MARKUP}`)]);
  expect(await texts('#approvals .added')).toEqual([`  ${lines[2]}`]);
  expect(await texts('#retries summary')).toEqual(['kubelet failed w2', 'kubelet took 2 attempts w53']);
  expect(await texts('#retries pre span')).toEqual([
    'kubelet exited',
    `  ${MARKUP}`,
    'the link dropped',
    `  ${MARKUP}`,
  ]);
  expect(await texts('#changes summary')).toEqual([expect.stringMatching(/^kubelet .* and 48 more$/)]);
  expect(await texts('#changes .added, #changes .removed')).toEqual(lines.slice(1));
});

test('a failed run shows the change that failed, those that were undone, and what the rollback did', async () => {
  const run = await start({
    spec: { hosts: hostsOf(1, 2) },
    pending: { '*': { files: change() } },
    on: {
      applyHost({ host }) {
        if (host.name !== 'w2') return ['update /etc/example'];
        throw ApplicationFailure.nonRetryable('the disk is full', 'SlipwayError', { attempted: ['update /etc/big'] });
      },
      undoHost: ({ host }) => (host.name === 'w1' ? fail('it does not answer') : undefined),
    },
  });
  await run.end();
  const texts = await show('prod', (await readTimeline(run.handle.client, run.handle.workflowId))!);
  const blocks = (await texts('#changes .block')).map((text) => text.replace('w2, cp1', 'cp1, w2'));
  expect(blocks.sort()).toEqual([
    'files failed, and was undone w2update /etc/big',
    'files undone cp1update /etc/example',
    'files w1update /etc/example',
    'rollback NOT put back w1restore /etc/example',
    'rollback put back cp1, w2restore /etc/example',
  ]);

  await chromium.page.setViewportSize({ width: 320, height: 600 });
  const ticks = await chromium.page.evaluate<number[][]>(
    `[...document.querySelectorAll('.ticks span')].filter((tick) => tick.checkVisibility()).map((tick) => {
      const range = document.createRange();
      range.selectNodeContents(tick);
      return [range.getBoundingClientRect().left, range.getBoundingClientRect().right];
    })`,
  );
  await chromium.page.setViewportSize({ width: 1600, height: 1200 });
  expect([...ticks.flat(), 320]).toEqual([...ticks.flat(), 320].sort((a, b) => a - b));
  expect(ticks).toHaveLength(3);
});

test('a cluster that never ran has no timeline', async () => {
  expect(await readTimeline((await start()).handle.client, 'never-ran')).toBeUndefined();
});

test('1,000 hosts and a night of waiting fit a few screens, with the troubled host first', async () => {
  const NIGHT = 12 * 3_600_000;
  const spans = ['runtime', 'certificates', 'kubelet'].flatMap((step, index) =>
    Array.from({ length: 1000 }, (_, host): Span => {
      const from = index * 101_000 + host * 100 + (step === 'kubelet' ? NIGHT : 0);
      const changes = [`create /etc/${step}`, ...(step === 'certificates' ? [`create /etc/w${host}.crt`] : [])];
      return { place: `w${host}`, step, from, to: from + 1000, state: 'done', attempts: 1, changes };
    }),
  );
  Object.assign(spans[900]!, { attempts: 3, retriedFor: 'no answer' });
  const head = { runId: 'id', workflow: 'bootstrap', status: 'COMPLETED', summary: undefined, failure: undefined };
  const texts = await show('big', { ...head, from: 0, to: spans.at(-1)!.to!, spans, gates: [], missing: 2 });
  const { page } = chromium;
  const hosts = await texts('#hosts .row > :first-child');
  expect([hosts.length, hosts[0]]).toEqual([1000, 'w900']);
  expect(await texts('#outcome')).toEqual([expect.stringContaining('no longer has 2 parts of the history')]);
  expect((await page.locator('body').boundingBox())!.height).toBeLessThan(3000);
  const [track, bar] = await Promise.all(
    ['.track', 'i'].map((part) => page.locator(`#steps ${part}`).first().boundingBox()),
  );
  expect(bar!.width / track!.width).toBeCloseTo(0.29, 1);
  // What all hosts share is not lost among what each has alone.
  expect(await page.locator('#changes .block[open] > summary').allTextContents()).toContainEqual(
    expect.stringMatching(/^kubelet .* and 994 more$/),
  );
});
