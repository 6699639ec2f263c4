// Runs driven by Temporal's own tools alone. Gates stop each one long before there is a cluster.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import type { Browser, Page } from 'playwright-core';
import type { Progress } from '../../schemas/protocol/run.js';
import { temporalBinary } from '../../workers/temporal-cli.js';
import { openBrowser } from '../support/browser.js';
import { Command, eventually, LONG, TestCluster } from '../support/cluster.js';

jest.setTimeout(LONG);

const NAME = 'test-tools';

let cluster: TestCluster;
let server: { address: string; uiUrl: string };
let input: string;
const services: Command[] = [];

async function serve(...args: string[]) {
  const command = new Command([...args, '--json'], cluster.env);
  services.unshift(command);
  return JSON.parse((await command.says(/^\{"address".*\n/m))[0]);
}

/** `temporal workflow VERB`, about the cluster's run. */
async function temporal(verb: string, ...args: string[]) {
  const common = ['--address', server.address, '--workflow-id', NAME, '--output', 'json'];
  const env = { HOME: cluster.directory };
  const { stdout } = await promisify(execFile)(await temporalBinary(), ['workflow', verb, ...common, ...args], { env });
  return stdout.startsWith('{') ? JSON.parse(stdout) : stdout;
}

const start = (...args: string[]) => temporal('start', '--type', 'bootstrap', '--task-queue', 'slipway', ...args);
const signal = (name: string, ...args: string[]) => temporal('signal', '--name', name, ...args);

function until(what: string, holds: (progress: Progress) => unknown): Promise<Progress> {
  return eventually(what, async () => {
    const [progress] = (await temporal('query', '--name', 'progress')).queryResult as Progress[];
    return holds(progress!) ? progress : undefined;
  });
}

const atGate = (step: string) => until(`the gate before ${step}`, ({ gate }) => gate?.step === step);
const failure = () =>
  eventually('the run to fail', async () => {
    const { closeEvent } = await temporal('describe');
    return closeEvent.workflowExecutionFailedEventAttributes.failure.message as string;
  });

beforeAll(async () => {
  cluster = await TestCluster.up({ name: NAME, hosts: 1, provesLater: true });
  cluster.edit({ run: { approveBefore: ['packages', 'runtime'] } });
  [server, { input }] = await Promise.all([
    serve('server'),
    cluster.json<{ input: string }>('render', '--out', join(cluster.directory, 'out')),
  ]);
  await serve('worker', '--allow-file', cluster.lab.privateKey);
});

afterAll(async () => {
  for (const { child, ended } of services) {
    child.kill();
    await ended;
  }
  await cluster?.down();
});

describe('the temporal CLI', () => {
  test('starts a run with bad input, which fails with the validation message', async () => {
    const { spec } = JSON.parse(readFileSync(input, 'utf8'));
    await start('--input', JSON.stringify({ spec: { ...spec, network: { podCidr: '198.19.0.1/17' } } }));
    expect(await failure()).toMatch(/network\.podCidr: has host bits set\. Write 198\.19\.0\.0\/17/);
  });

  test("starts a run from render's JSON, and queries it", async () => {
    await start('--input-file', input);
    expect(await atGate('packages')).toMatchObject({
      state: 'waiting',
      gate: { lines: ['cp1:', expect.stringMatching(/install iptables/)] },
      steps: [{ name: 'preflight', hosts: { cp1: 'done' } }, { name: 'packages' }],
    });
  });

  test('sends malformed signals, which are shown as ignored', async () => {
    const signals: [string, ...string[]][] = [
      ['approve', '--input', '{yes', '--input-meta', 'encoding=text/plain'],
      ['approve', '--input', 'yes', '--input-meta', 'encoding=binary/plain'],
      ['approve', '--input', '"yes"'],
      ['reject', '--input', '{"reason": 5}'],
      ['pause', '--input', '[]'],
      ['aprove'],
      ['__temporal_approve'],
    ];
    for (const each of signals) await signal(...each);
    expect(await until('them all', ({ ignoredSignals }) => ignoredSignals?.length === signals.length)).toMatchObject({
      gate: { step: 'packages' },
      ignoredSignals: signals.map(([name]) => ({ signal: expect.stringContaining(name) })),
    });
  });

  test('pauses, approves, resumes and rejects', async () => {
    await signal('pause');
    await signal('approve', '--input', '{"by": "ana", "reason": "read it"}');
    await until('the pause', ({ state }) => state === 'paused');
    await signal('resume');
    expect((await atGate('runtime')).decisions).toMatchObject([
      { verdict: 'paused' },
      { verdict: 'approved', by: 'ana', reason: 'read it' },
      { verdict: 'resumed' },
    ]);
    expect(await cluster.sh('cp1', 'iptables --version')).toMatch(/^iptables /);
    await signal('reject', '--input', '{"by": "bo"}');
    expect(await failure()).toMatch(/^runtime failed: rejected by bo/);
  });
});

describe('the Web UI', () => {
  let browser: Browser;
  let page: Page;

  beforeAll(async () => {
    ({ browser, page } = await openBrowser());
  });

  afterAll(() => browser?.close());

  const open = (path: string) => page.goto(`${server.uiUrl}/namespaces/default/workflows/${path}`);

  test('starts a run from its form, and names host and step in the timeline', async () => {
    await open('start-workflow');
    await page.getByRole('textbox', { name: 'Workflow ID' }).fill(NAME);
    await page.getByRole('textbox', { name: 'Task Queue' }).fill('slipway');
    await page.getByRole('textbox', { name: 'Workflow Type' }).fill('bootstrap');
    await page.locator('.cm-content').fill(readFileSync(input, 'utf8'));
    await page.getByRole('button', { name: 'Start Workflow' }).click();
    await atGate('runtime');

    await open(`${NAME}/${(await temporal('describe')).workflowExecutionInfo.execution.runId}`);
    for (const name of ['cluster: claim', 'cp1: preflight', 'cp1: plan runtime']) {
      await page.getByRole('button', { name }).waitFor();
    }
    expect(await page.getByRole('button', { name: 'cp1: ' }).count()).toBe(2);
  });

  test("shows the gate's changes as current details, and sends the signal that they give", async () => {
    await page.getByRole('tab', { name: 'User Metadata' }).click();
    const details = page.frameLocator('iframe').locator('body');
    await details.getByText('Waiting for approval of runtime').waitFor();
    expect(await details.locator('pre').innerText()).toMatch(/^cp1:\n[^]*create \/etc\/sysctl\.d\/90-slipway\.conf/);
    const answer = JSON.parse(await details.locator('code').last().innerText());

    await page.getByRole('button', { name: 'More Actions' }).click();
    await page.getByRole('menuitem', { name: 'Send a Signal' }).click();
    const dialog = page.getByRole('dialog', { name: 'Send a Signal' });
    await dialog.getByRole('button', { name: 'Select a signal' }).click();
    await page.getByText('reject', { exact: true }).filter({ visible: true }).click();
    await dialog.locator('.cm-content').fill(JSON.stringify({ ...answer, by: 'cy', reason: 'from the UI' }));
    await dialog.getByRole('button', { name: 'Submit' }).click();
    expect(await failure()).toMatch(/^runtime failed: rejected by cy: from the UI/);
  });
});
