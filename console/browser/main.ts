// All that runs in the browser. The server renders each page; this keeps a live one current, and its forms work without it.
import { Idiomorph } from 'idiomorph';

const POLL_MS = 700;
const PATIENCE_MS = 15_000;
/** For so long, a gate that has taken another's place takes no click that was meant for that one. */
const NEW_GATE_MS = 1500;
/** What the reader has done to the page, which the server knows nothing of. */
const READERS = ['open', 'inert'];

const { base, live } = document.body.dataset;
const main = document.querySelector('main');
let isLeaving = false;

function say(text: string, isStale = false): void {
  const line = document.getElementById('link');
  if (line && line.textContent !== text) line.textContent = text;
  document.body.classList.toggle('stale', isStale);
}

/** A webhook's link has no secret. Storage, unlike a cookie, is for this port alone. */
function followLink(): void {
  if (base) return localStorage.setItem('base', base);
  const known = localStorage.getItem('base');
  if (base === undefined && known && location.pathname.startsWith('/clusters/'))
    location.replace(known + location.pathname + location.hash);
}

function show(page: Document): void {
  const gateOf = (): HTMLElement | null => document.querySelector('[data-gate]');
  const before = gateOf()?.id;
  document.title = page.title;
  void Idiomorph.morph(main as Element, page.querySelector('main') as Element, {
    callbacks: {
      beforeAttributeUpdated: (name, node) =>
        !READERS.includes(name) && !(name === 'value' && (node as HTMLInputElement).name === 'reason'),
    },
  });
  const gate = gateOf();
  if (!gate || !before || gate.id === before) return;
  gate.inert = true;
  setTimeout(() => (gate.inert = false), NEW_GATE_MS);
}

async function refresh(): Promise<void> {
  const response = await fetch(location.pathname, { signal: AbortSignal.timeout(PATIENCE_MS) });
  const page = new DOMParser().parseFromString(await response.text(), 'text/html');
  if (isLeaving) return;
  if (!response.ok)
    return say(
      page.getElementById('outcome')?.textContent ?? `The console answered ${response.status}. Trying again.`,
      true,
    );
  show(page);
  say('');
}

async function poll(): Promise<void> {
  if (!document.hidden)
    await refresh().catch(
      () => isLeaving || say('The console does not answer, so this may be out of date. Trying again.', true),
    );
  setTimeout(() => void poll(), POLL_MS);
}

function leave(text: string): void {
  isLeaving = true;
  say(text);
  // The reader may stop the load, and stay.
  setTimeout(() => (isLeaving = false), PATIENCE_MS);
}

addEventListener('submit', () => leave('Sending…'));
addEventListener(
  'click',
  ({ target }) =>
    target instanceof Element && target.closest('[data-slow]') && leave('Reading the hosts to make the plan…'),
);
addEventListener('pageshow', () => {
  isLeaving = false;
  say('');
});
followLink();
if (live) setTimeout(() => void poll(), POLL_MS);
