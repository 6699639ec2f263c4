import { raw } from 'hono/html';
import type { FC, PropsWithChildren } from 'hono/jsx';
import { harmless } from '../../client/text.js';
import type { Visitor } from '../visitor.js';

interface Props {
  title: string;
  /** Unset for someone who has not been let in, and so must not learn it. */
  base?: string | undefined;
  visitor?: Visitor | undefined;
  cluster?: string;
  /** The browser reads the page again every second. */
  isLive?: boolean;
}

export const Layout: FC<PropsWithChildren<Props>> = ({ title, base, visitor, cluster, isLive, children }) => (
  <>
    {raw('<!doctype html>')}
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>{harmless(title)} · Slipway</title>
        <link rel="icon" href="data:," />
        <link rel="stylesheet" href="/console.css" />
        <script type="module" src="/console.js" />
      </head>
      <body data-base={base} data-live={isLive && 'true'}>
        <header>
          <nav aria-label="Where you are">
            {visitor ? <a href={`${base}/`}>Slipway</a> : 'Slipway'}
            {cluster && (
              <>
                {' '}
                / <a href={`${base}/clusters/${cluster}`}>{cluster}</a>
              </>
            )}
          </nav>
          {visitor && (
            <span class="faint">
              {harmless(visitor.name)}, {visitor.role}
            </span>
          )}
          {visitor?.canSignOut && (
            <form method="post" action="/sign-out">
              <button class="plain">Sign out</button>
            </form>
          )}
        </header>
        <p id="link" class="notice" role="status" />
        <main>{children}</main>
      </body>
    </html>
  </>
);

export const Message: FC<{ text: string; back: string | undefined }> = ({ text, back }) => (
  <>
    <pre id="outcome" role="alert">
      {harmless(text)}
    </pre>
    {back && (
      <p>
        <a href={back}>Go back</a>
      </p>
    )}
  </>
);

export const Notice: FC<{ text: string | undefined }> = ({ text }) => (
  <>{text && <p class="notice">{harmless(text)}</p>}</>
);

/** Enter in a field presses its form's first button, which must never be taken for a decision. */
export const NoDefault: FC = () => <button disabled hidden />;
