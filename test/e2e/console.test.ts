// The console in Chromium, on a lab cluster, with a real OpenID provider.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import type { Page } from 'playwright-core';
import { request } from 'undici';
import type { Notice } from '../../schemas/protocol/notice.js';
import { choosePorts } from '../../workers/embedded/ports.js';
import { openBrowser, openPage } from '../support/browser.js';
import { Command, eventually, inLongRuns, LONG, TestCluster } from '../support/cluster.js';
import { CLIENT, oidcProvider, signIn } from '../support/oidc.js';
import { receiver } from '../support/webhook.js';

jest.setTimeout(LONG);

const MARKUP = `"'></pre><img src=x onerror=alert(1)>&amp;`;

let cluster: TestCluster;
let chromium: Awaited<ReturnType<typeof openBrowser>>;
let server: Command | undefined;
let port: number;
let origin: string;
const hook = await receiver(() => 204);

async function stop() {
  server?.child.kill('SIGKILL');
  await server?.ended;
}

async function serve(...args: string[]): Promise<string> {
  await stop();
  const env = { ...cluster.env, SLIPWAY_OIDC_CLIENT_SECRET: args.length > 0 ? CLIENT.secret : undefined };
  server = new Command(['console', cluster.file, '--port', String(port), ...args], env);
  return (await server.says(/Console: (\S+)/))[1]!;
}

const sees = (page: Page, selector: string, hasText: string | RegExp) =>
  page.locator(selector, { hasText }).first().waitFor();
const press = (page: Page, name: string) => page.getByRole('button', { name, exact: true }).click();
const follow = (page: Page, name: string | RegExp) => page.getByRole('link', { name }).first().click();
const verbosity = () =>
  cluster.sh('cp1', "tr '\\0' '\\n' </proc/$(pgrep -x kube-proxy)/cmdline | grep -e --v= || true");
const openRun = async () => (await cluster.json<{ run: { runId: string; gate?: { id: string } } }>('status')).run;

/** Leaves a run waiting to restart kube-proxy with this verbosity. */
async function propose(v: number) {
  cluster.edit({ kubeProxy: { extraArgs: { v } }, run: { approveBefore: ['kube-proxy'] } });
  await cluster.json('apply', '--detach', '--by', MARKUP, '--note', `verbosity ${v}`);
}

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'e2e-console', hosts: 1, provesLater: true });
  [chromium] = await Promise.all([openBrowser(), cluster.apply('--by', MARKUP)]);
  port = (await choosePorts(`${cluster.directory}/ports.json`, {})).grpc;
  origin = `http://127.0.0.1:${port}`;
  cluster.edit({ run: { webhook: { url: hook.url, consoleUrl: origin } } });
});
afterAll(async () => {
  hook.close();
  await Promise.all([stop(), chromium?.browser.close(), cluster?.down()]);
});

describe('for one person', () => {
  let url: string;
  beforeAll(async () => void (url = await serve()));

  test('a waiting change is understood and approved in two clicks, and a second browser follows', async () => {
    const [{ page }, phone] = [chromium, await openPage(chromium.browser, { viewport: { width: 375, height: 700 } })];
    await propose(2);
    await Promise.all([page.goto(url), phone.goto(url)]);
    await sees(page, '#needs', 'Restarts: kube-proxy on cp1');
    await sees(page, '.cards', /healthy.*Kubernetes1\.34.*Support\w+ 2026-10-27.*36\d days left.*Last backupnone/);
    // The webhook's link has no secret, and works in a browser that has been let in.
    const { url: link } = (await eventually('a notice', () => hook.posts[0])).body as Notice;
    expect(link).toMatch(new RegExp(`^${origin}/clusters/[^/]+/runs/[\\da-f-]{36}#gate$`));
    await phone.goto(link!, { waitUntil: 'commit' });
    await sees(phone, '#gate', 'waits for approval');
    expect(await phone.evaluate('document.documentElement.scrollWidth')).toBe(375);

    await follow(page, /waits for approval/);
    await sees(page, '#gate .effects', /^Restartskube-proxy on cp1DrainsNothingCannot be undoneNothing$/);
    await sees(page, '#gate .added', '--v=2');
    await sees(page, 'dd', 'verbosity 2');
    await page.locator('#gate').getByLabel('Reason').fill(MARKUP);
    await page.keyboard.press('Enter');
    await page.waitForResponse(page.url().replace('#gate', ''));
    expect([await verbosity(), (await openRun()).gate]).toEqual(['', expect.any(Object)]);
    await press(page, 'Approve');
    await sees(phone, '#approvals', MARKUP);
    await sees(phone, 'h1', 'succeeded');
    expect([await verbosity(), await phone.locator('img').count()]).toEqual(['--v=2', 0]);
    await phone.close();
  });

  test('the page outlives the console, the server and the worker, and then pauses and cancels', async () => {
    const { page } = chromium;
    await propose(3);
    await page.goto(url);
    await follow(page, /waits for approval/);
    await page.locator('#steer').getByLabel('Reason').fill('not now');
    await stop();
    await sees(page, '#link', 'does not answer');
    expect(await serve()).toBe(url);
    await page.locator('#link:empty').waitFor({ state: 'attached' });
    const { serverPid, workers } = await cluster.engine();
    for (const pid of [serverPid, workers[cluster.lab.name]]) process.kill(pid!, 'SIGKILL');
    await eventually('the engine', async () => (await cluster.run('pause', '--by', 'ben')).code === 0);
    await sees(page, '#gate', 'ben has asked it to pause');
    await press(page, 'Cancel the run');
    await sees(page, '#approvals', 'cancelled the run: not now');
    await sees(page, 'h1', 'rolled-back');
    expect(await verbosity()).toBe('--v=2');
  });

  test('a run starts only as its plan showed, and a failure is told with what was undone', async () => {
    const { page } = chromium;
    const plan = `${url}clusters/${cluster.lab.name}/plan/apply`;
    cluster.edit({ run: { approveBefore: null } });
    await page.goto(plan);
    await sees(page, '#plan .added', '--v=3');
    const back = cluster.edit({ kubeProxy: { config: { clientConnection: { burst: -1 } } } });
    await press(page, 'Start apply');
    await sees(page, '#outcome', 'the plan is no longer');

    await page.goto(plan);
    await press(page, 'Start apply');
    await sees(page, 'h1', 'rolled-back');
    await sees(page, '#changes .failed-undone .added', 'burst: -1');
    back();
    expect(await verbosity()).toBe('--v=2');
  });

  inLongRuns(() =>
    test('it takes a backup and undoes a run, whose report then says so', async () => {
      const { page } = chromium;
      cluster.edit({ backup: { to: { directory: cluster.directory }, encrypt: false } });
      for (const command of ['backup', 'rollback']) {
        await page.goto(`${url}clusters/${cluster.lab.name}`);
        await follow(page, `Plan ${command}`);
        await press(page, `Start ${command}`);
        if (command === 'rollback') await press(page, 'Approve');
        await sees(page, 'h1', 'succeeded');
      }
      await sees(page, '#changes .undoing', 'restore /etc/default/kube-proxy');
      expect(await verbosity()).toBe('');
      await page.goto(`${url}clusters/${cluster.lab.name}/runs/2`);
      await sees(page, '#changes .undone .added', '--v=2');
    }),
  );

  test('a stranger, another site and another local user are refused, and learn no secret', async () => {
    const secret = new URL(url).pathname.slice(1, -1);
    const plan = `${url}clusters/${cluster.lab.name}/plan/apply`;
    const answers = await Promise.all([
      request(`${origin}/`),
      request(url.replace(secret, 'x'.repeat(secret.length))),
      request(url, { headers: { host: `rebound.test:${port}` } }),
      request(plan, { method: 'POST', headers: { origin: 'http://127.0.0.1:1' } }),
      request(plan, { method: 'POST' }),
    ]);
    expect(answers.map(({ statusCode }) => statusCode)).toEqual([401, 401, 403, 403, 403]);
    for (const { body } of answers) expect(await body.text()).not.toContain(secret);
    const { stdout } = await promisify(execFile)('curl', ['-s', '--noproxy', '*', url], { uid: 65_534, gid: 65_534 });
    expect(stdout).toContain('belongs to another user');
  });
});

describe('for a team', () => {
  let provider: Awaited<ReturnType<typeof oidcProvider>>;
  const as = async (login: string) => signIn(await openPage(chromium.browser), `${origin}/`, login);
  const verified = (email: string, ...groups: string[]) => ({ email, email_verified: true, groups });

  beforeAll(async () => {
    provider = await oidcProvider(origin, {
      ana: verified('Ana@example.com'),
      ben: verified('ben@example.com', 'ops'),
      vic: verified('vic@example.com', 'staff'),
      eve: { email: 'ana@example.com', email_verified: false },
    });
    const roles = ['--operator', 'ana@example.com,group:ops', '--viewer', 'group:staff'];
    await serve('--oidc-issuer', provider.issuer, '--oidc-client-id', CLIENT.id, ...roles);
  });
  afterAll(() => provider?.close());

  test('a viewer, a stranger and the starter cannot approve, and a second operator can', async () => {
    const before = await verbosity();
    cluster.edit({ kubeProxy: { extraArgs: { v: 4 } }, run: { approvers: { otherThanStarter: true } } });
    const [ana, ben, vic, eve] = [await as('ana'), await as('ben'), await as('vic'), await as('eve')];
    await sees(eve, '#outcome', 'sub:eve is neither a viewer nor an operator');
    await ana.goto(`${origin}/clusters/${cluster.lab.name}/plan/apply`);
    await press(ana, 'Start apply');
    await sees(ana, '#gate', 'ana@example.com started this run');
    await follow(vic, /waits for approval of its plan/);
    await sees(vic, '#gate', /Restartskube-proxy on cp1.*--v=4.*You are a viewer/s);

    const { runId, gate } = await openRun();
    const approve = `${origin}/clusters/${cluster.lab.name}/runs/${runId}/approve`;
    const post = async (page: Page) =>
      (await page.request.post(approve, { form: { gate: gate!.id }, headers: { origin } })).status();
    expect([await post(vic), await post(eve), await post(ana)]).toEqual([403, 401, 409]);
    expect([await verbosity(), (await openRun()).gate?.id]).toEqual([before, gate!.id]);

    await follow(ben, /waits for approval/);
    await press(ben, 'Approve');
    await sees(vic, '#approvals', 'ben@example.com approved');
    await sees(vic, 'h1', 'succeeded');
    expect(await verbosity()).toBe('--v=4');
    const environments = Object.values((await cluster.engine()).workers).map((pid) =>
      readFileSync(`/proc/${pid}/environ`, 'utf8'),
    );
    expect(environments.join()).not.toContain(CLIENT.secret);

    await press(vic, 'Sign out');
    await sees(vic, '#outcome', 'signed out');
    expect((await vic.request.get(`${origin}/`)).status()).toBe(401);
  });
});
