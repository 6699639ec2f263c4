import { isHttpUrl } from '../schemas/cluster/url.js';
import { SlipwayError } from '../schemas/failure.js';
import type { Delivery } from '../schemas/protocol/notice.js';
import type { Context } from './context.js';

const ANSWER_SECONDS = 10;

/** The URL is often the receiver's only credential, so no error repeats any part of it. */
export async function postNotice({ tools }: Context, { webhook, notice }: Delivery): Promise<void> {
  const url = typeof webhook.url === 'string' ? webhook.url : await tools.read(webhook.url);
  if (!isHttpUrl(url)) {
    throw new SlipwayError('run.webhook.url must refer to an http or https URL with no user name or password.');
  }
  const response = await fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(notice),
    // Followed, most redirects would turn the request into a GET, and its success would mean nothing.
    redirect: 'manual',
    signal: AbortSignal.timeout(ANSWER_SECONDS * 1000),
  }).catch((error: Error) => {
    const { code = 'the request failed' } = (error.cause ?? {}) as NodeJS.ErrnoException;
    const why = error.name === 'TimeoutError' ? `no answer in ${ANSWER_SECONDS} s` : code;
    throw new SlipwayError(`the webhook cannot be reached (${why}).`, { transient: true });
  });
  await response.body?.cancel();
  if (response.ok) return;
  const transient = response.status >= 500 || [408, 429].includes(response.status);
  throw new SlipwayError(`the webhook answered HTTP ${response.status}.`, { transient });
}
