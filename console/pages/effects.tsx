import type { FC } from 'hono/jsx';
import { harmless } from '../../client/text.js';
import type { Effects as Listed } from '../../schemas/protocol/scope.js';

const MOST_LISTED = 12;

const Items: FC<{ lines: string[] }> = ({ lines }) => (
  <ul>
    {lines.map((line) => (
      <li>{harmless(line)}</li>
    ))}
  </ul>
);

const Effect: FC<{ title: string; kind: string; lines: string[]; none?: string | undefined }> = ({
  title,
  kind,
  lines,
  none = 'Nothing',
}) => (
  <div class={`effect ${lines.length > 0 ? kind : ''}`}>
    <h3>{title}</h3>
    {lines.length > 0 ? <Items lines={lines.slice(0, MOST_LISTED)} /> : <p>{none}</p>}
    {lines.length > MOST_LISTED && (
      <details>
        <summary>{lines.length - MOST_LISTED} more</summary>
        <Items lines={lines.slice(MOST_LISTED)} />
      </details>
    )}
  </div>
);

/** What a gate and a plan lead with. `caveat` stands in place of the promise that all can be undone. */
export const Effects: FC<{ effects: Listed; caveat?: string | undefined }> = ({
  effects: { restarts, drains, losses },
  caveat,
}) => (
  <div class="effects">
    <Effect title="Restarts" kind="warn" lines={restarts} />
    <Effect title="Drains" kind="warn" lines={drains} />
    <Effect title="Cannot be undone" kind="bad" lines={caveat ? [...losses, caveat] : losses} />
  </div>
);
