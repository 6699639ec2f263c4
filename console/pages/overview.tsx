import type { FC } from 'hono/jsx';
import { harmless } from '../../client/text.js';
import { commandOf } from '../../policy/kinds.js';
import { pathOfRun } from '../../schemas/protocol/notice.js';
import { Badge, Facts } from '../../views/blocks.js';
import { ago, type Glance, type Need } from './glance.js';

const MOST_LINES = 12;

export const Needs: FC<{ needs: Need[]; base: string }> = ({ needs, base }) => (
  <section id="needs">
    {needs.length > 0 && <h2>Needs a person</h2>}
    {needs
      .toSorted((a, b) => Number(b.waits) - Number(a.waits))
      .map(({ cluster, waits, title, lines, path }) => (
        <div class={`panel ${waits ? 'warn' : 'bad'}`}>
          <a href={base + path}>
            {cluster}: {harmless(title)}
          </a>
          {lines.slice(0, MOST_LINES).map((line) => (
            <p>{harmless(line)}</p>
          ))}
        </div>
      ))}
  </section>
);

/** The run that this Temporal server has last, which may be one that the record has no number for. */
export const LatestRun: FC<{ glance: Glance; base: string }> = ({
  glance: {
    name,
    latest: { value: run },
  },
  base,
}) => {
  if (!run) return <></>;
  const { runId, workflow, summary, open, startedAt } = run;
  const state = open
    ? (summary?.state ?? 'starting')
    : run.status === 'TERMINATED'
      ? 'terminated'
      : (summary?.outcome ?? summary?.state ?? 'failed');
  return (
    <p>
      {open ? 'Open run' : 'Latest run here'}:{' '}
      <a href={base + pathOfRun(name, runId)}>
        {commandOf(workflow)} by {harmless(summary?.by ?? 'someone')}
      </a>
      , {ago(startedAt)} <Badge state={state} />
    </p>
  );
};

export const Overview: FC<{ glances: Glance[]; base: string }> = ({ glances, base }) => (
  <>
    <h1>Clusters</h1>
    <Needs needs={glances.flatMap(({ needs }) => needs)} base={base} />
    <div class="cards">
      {glances.map((glance) => (
        <section class="panel" id={`cluster-${glance.name}`}>
          <h2>
            <a href={`${base}/clusters/${glance.name}`}>{glance.name}</a> <Badge {...glance.health} />
          </h2>
          <Facts facts={glance.facts} />
          <LatestRun glance={glance} base={base} />
          {glance.status.at && <p class="faint">The hosts were read {ago(glance.status.at)}. No proof was made.</p>}
        </section>
      ))}
    </div>
  </>
);
