import { execFileSync } from 'node:child_process';
import { chromium, type Browser, type BrowserContextOptions, type Page } from 'playwright-core';

/** A page with cookies and storage of its own, as in another person's browser. It can load loopback, and nothing else. */
export async function openPage(browser: Browser, options: BrowserContextOptions = {}): Promise<Page> {
  const page = await browser.newPage({ viewport: { width: 1600, height: 1200 }, serviceWorkers: 'block', ...options });
  page.setDefaultTimeout(120_000);
  // Chromium drops its requests when the machine's interfaces change, as each lab makes them do, so Node fetches for it.
  await page.route(/^https?:/, async (route) => {
    const request = route.request();
    const isLocal = new URL(request.url()).hostname === '127.0.0.1';
    const maxRedirects = request.isNavigationRequest() ? 0 : undefined;
    const response = isLocal ? await route.fetch({ timeout: 0, maxRedirects }).catch(() => undefined) : undefined;
    // Chromium would follow a redirect by itself, past this route.
    const { location } = response?.headers() ?? {};
    const answer = location
      ? { contentType: 'text/html', headers: { refresh: `0;url=${location}` }, body: '' }
      : { response };
    // A long poll may outlive the page.
    await (response ? route.fulfill(answer) : route.abort()).catch(() => undefined);
  });
  return page;
}

export async function openBrowser(): Promise<{ browser: Browser; page: Page }> {
  const browser = await chromium.launch({
    executablePath: execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
    args: ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND'],
  });
  return { browser, page: await openPage(browser) };
}
