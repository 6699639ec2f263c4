// Titled pieces of text that fold away. Each view makes its diffs, decisions and failures of these.
import type { FC } from 'hono/jsx';
import { harmless } from '../client/text.js';
import { listNames } from '../policy/outcome.js';

const MOST_IN_SIGHT = 24;
const KINDS: Record<string, string> = { '+': 'added', '-': 'removed' };

export interface Block {
  title: string;
  /** The hosts that it is about, or a time. */
  places: string[];
  /** A line that is indented and begins with + or - is part of a diff. */
  text: string;
  kind?: string | undefined;
  /** A word on what has become of it. */
  mark?: string | undefined;
}

export const Lines: FC<{ text: string }> = ({ text }) => (
  <pre>
    {harmless(text)
      .split('\n')
      .map((line) => (
        <span class={KINDS[/^ +([+-])/.exec(line)?.[1] ?? '']}>{line}</span>
      ))}
  </pre>
);

const Folded: FC<{ block: Block; isOpen: boolean }> = ({ block: { title, places, text, kind = '', mark }, isOpen }) => {
  const [aside, all] = [listNames(places), places.join(', ')];
  return (
    <details class={`block ${kind}`} open={isOpen}>
      <summary>
        {harmless(title)}{' '}
        {mark && (
          <>
            <span class="mark">{mark}</span>{' '}
          </>
        )}
        <span class="faint">{aside}</span>
      </summary>
      {text && <Lines text={text} />}
      {aside !== all && <p class="faint">On {all}</p>}
    </details>
  );
};

/** Of too many, those about the fewest hosts are put out of sight. */
export const Blocks: FC<{ blocks: Block[]; none: string }> = ({ blocks, none }) => {
  const chosen = new Set(blocks.toSorted((a, b) => b.places.length - a.places.length).slice(0, MOST_IN_SIGHT));
  const rest = blocks.filter((each) => !chosen.has(each));
  return (
    <>
      {blocks
        .filter((each) => chosen.has(each))
        .map((block) => (
          <Folded block={block} isOpen />
        ))}
      {blocks.length === 0 && <p class="faint">{none}</p>}
      {rest.length > 0 && (
        <details>
          <summary>{rest.length} more</summary>
          {rest.map((block) => (
            <Folded block={block} isOpen={false} />
          ))}
        </details>
      )}
    </>
  );
};

export const Badge: FC<{ state: string; text?: string }> = ({ state, text = state }) => (
  <span class={`state ${state}`}>{text}</span>
);

export const Facts: FC<{ facts: [name: string, value: string | number | undefined][] }> = ({ facts }) => (
  <dl>
    {facts.map(
      ([name, value]) =>
        value !== undefined && (
          <div>
            <dt>{name}</dt>
            <dd>{harmless(String(value))}</dd>
          </div>
        ),
    )}
  </dl>
);
