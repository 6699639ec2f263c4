import type { FC } from 'hono/jsx';
import { harmless } from '../../client/text.js';
import { barredBy } from '../../policy/approvers.js';
import { describeTime } from '../../policy/wording.js';
import type { Gate, RunSummary } from '../../schemas/protocol/run.js';
import { Blocks, type Block } from '../../views/blocks.js';
import type { Visitor } from '../visitor.js';
import { Effects } from './effects.js';
import { NoDefault, Notice } from './layout.js';

interface Props {
  summary: RunSummary;
  visitor: Visitor;
  /** The run's page. */
  path: string;
}

/** A gate's lines name some hosts, and have below them what those have in common. */
function blocksIn({ lines }: Gate): Block[] {
  return lines
    .join('\n')
    .split(/\n(?! )/)
    .map((part) => {
      const [title = '', ...rest] = part.split('\n');
      return { title: title.replace(/:$/, ''), places: [], text: rest.map((line) => line.slice(2)).join('\n') };
    });
}

const Reason: FC<{ id: string }> = ({ id }) => (
  <label>
    <span>Reason</span>
    <input id={`reason-${id}`} name="reason" maxlength={1000} autocomplete="off" placeholder="for the history" />
  </label>
);

export const GatePanel: FC<Props & { gate: Gate }> = ({ gate, summary, visitor, path }) => {
  const { id, step, irreversible, effects, expiresAt, approvers } = gate;
  const { pause, by } = summary;
  const barred = barredBy(approvers, by, visitor.name);
  return (
    <section id="gate" class={`panel ${irreversible ? 'bad' : 'warn'}`}>
      <h2>
        {step === 'plan' ? 'This run' : `The step ${step}`} waits for approval{irreversible && ', and cannot be undone'}
      </h2>
      {effects && <Effects effects={effects} />}
      {!!effects?.elsewhere.length && (
        <p>That is this step alone. Elsewhere in the run, {effects.elsewhere.join('; ')}.</p>
      )}
      <Notice
        text={pause && `${pause.by} has asked it to pause after this gate${pause.reason ? `: ${pause.reason}` : '.'}`}
      />
      <Blocks blocks={blocksIn(gate)} none="" />
      {expiresAt && <p class="faint">With no answer by {describeTime(expiresAt)}, it counts as rejected.</p>}
      {visitor.role === 'operator' ? (
        <form id={`decide-${id}`} class="decide" method="post" data-gate>
          <NoDefault />
          <input type="hidden" name="gate" value={id} />
          <Reason id={id} />
          <button class={irreversible ? 'danger' : 'primary'} formaction={`${path}/approve`} disabled={!!barred}>
            Approve
          </button>
          <button formaction={`${path}/reject`}>Reject</button>
          {barred && <p class="faint">{harmless(barred)}.</p>}
        </form>
      ) : (
        <p class="faint">You are a viewer. An operator can approve or reject it.</p>
      )}
    </section>
  );
};

export const Controls: FC<Props> = ({ summary: { state, pause, step, gate }, visitor, path }) => {
  const when = state === 'paused' ? `Paused at ${step}` : 'It will pause before its next step, as asked';
  return (
    <section id="controls">
      <Notice text={pause && !gate ? `${when} by ${pause.by}${pause.reason ? `: ${pause.reason}` : '.'}` : undefined} />
      {visitor.role === 'operator' && (
        <form id="steer" class="steer" method="post">
          <NoDefault />
          <Reason id="steer" />
          {pause ? (
            <button id="resume" class="primary" formaction={`${path}/resume`}>
              Resume
            </button>
          ) : (
            <button id="pause" formaction={`${path}/pause`}>
              Pause
            </button>
          )}
          {state !== 'rolling-back' && <button formaction={`${path}/cancel`}>Cancel the run</button>}
        </form>
      )}
    </section>
  );
};
