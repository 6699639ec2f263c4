import type { FC } from 'hono/jsx';
import type { RunPlan } from '../../client/plan.js';
import { harmless, naming } from '../../client/text.js';
import type { ClusterFile } from '../../config/index.js';
import { grouped, shared } from '../../policy/group.js';
import { commandOf } from '../../policy/kinds.js';
import { describeFindings, listNames } from '../../policy/outcome.js';
import { outlineOf, placeOf, titleOf } from '../../policy/outline.js';
import type { RunName } from '../../schemas/protocol/inputs.js';
import type { PlannedChange } from '../../schemas/protocol/plan.js';
import { Blocks, type Block } from '../../views/blocks.js';
import { Effects } from './effects.js';
import { NoDefault, Notice } from './layout.js';

/** The runs that the console starts, by their commands. */
export const PLANS = new Map(
  (['bootstrap', 'upgrade', 'backup', 'rollback'] as const).map((name): [string, RunName] => [commandOf(name), name]),
);

/** A new file's text is left out, as it is before `apply` asks: a fleet's would run to megabytes. */
function textOf(change: PlannedChange): string {
  const { action, diff, details = [] } = change;
  const changed = diff && action !== 'create' ? diff.split('\n').filter((line) => /^[+-]/.test(line)) : [];
  return [titleOf(change), ...[...details, ...changed].map((line) => `  ${line}`)].join('\n');
}

function blocksOf(changes: PlannedChange[]): Block[] {
  return [...grouped(changes, ({ step }) => step)].flatMap(([title, inStep]) =>
    shared(inStep.map((change) => ({ place: placeOf(change), text: textOf(change) }))).map(({ places, texts }) => ({
      title,
      places,
      text: texts.join('\n'),
    })),
  );
}

export const PlanPage: FC<{ plan: RunPlan; file: ClusterFile }> = ({ plan, file: { spec, path } }) => {
  const { undoes, changes, total, restarts, drains, approvals, losses } = outlineOf(plan);
  const command = commandOf(plan.workflow);
  const isRefused = plan.problems.length > 0;
  return (
    <>
      <h1>
        {spec.name}: the plan of {command}
      </h1>
      {isRefused && (
        <pre id="outcome" role="alert">
          {harmless(naming(path, describeFindings(plan.problems).join('\n')))}
        </pre>
      )}
      {plan.warnings.map((warning) => (
        <Notice text={naming(path, warning)} />
      ))}
      {(!isRefused || changes.length > 0) && (
        <section id="plan" class="panel">
          <h2>{harmless([...undoes, total].join(' '))}</h2>
          {changes.length > 0 && (
            <Effects
              effects={{ restarts, drains: drains.length > 0 ? [listNames(drains)] : [], losses }}
              caveat={plan.caveat}
            />
          )}
          {approvals.length > 0 && <p>It will wait for approval to {harmless(approvals.join('; '))}.</p>}
          <Blocks blocks={blocksOf(changes)} none="" />
          {!isRefused && (
            <form class="decide" method="post">
              <NoDefault />
              <input type="hidden" name="digest" value={plan.digest} />
              {plan.workflow !== 'backup' && (
                <label>
                  <span>Note</span>
                  <input name="note" maxlength={500} autocomplete="off" placeholder="for the history" />
                </label>
              )}
              <button class="primary">Start {command}</button>
              <p class="faint">The run does what this plan shows, or nothing. Its digest is {plan.digest}.</p>
            </form>
          )}
        </section>
      )}
    </>
  );
};
