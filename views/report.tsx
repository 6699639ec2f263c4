// A run's page. `slipway report` writes it to a file, and the console puts its live parts in the middle.
import { raw } from 'hono/html';
import type { FC, PropsWithChildren } from 'hono/jsx';
import type { RunReport } from '../client/report.js';
import { harmless, naming } from '../client/text.js';
import { commandOf } from '../policy/kinds.js';
import { describeKept, describeOutcome, describeStop, describeUnfinished } from '../policy/outcome.js';
import { describeTime } from '../policy/wording.js';
import { counted, lasting } from '../policy/words.js';
import { Badge, Blocks, Facts, Lines } from './blocks.js';
import { hostsIn, retriesIn } from './chart.js';
import { editLines } from './edits.js';
import { changeBlocks, decisionBlocks, troubleBlocks } from './run-blocks.js';
import { STYLE } from './style.js';
import { Chart } from './timeline.js';

const MOST_EDITS = 200;
const ELSEWHERE =
  "This is what the cluster remembers. The run's steps, failures and diffs are in its Temporal history, which is on another server or has expired.";

export const titleOf = ({ cluster, workflow, number }: RunReport): string =>
  `${cluster}: ${commandOf(workflow)}${number ? `, run ${number}` : ''}`;

function outcomeLines({ timeline, past, isUndoneLater, lacksRecord, number, outcome }: RunReport): string[] {
  if (!timeline)
    return [...describeKept(past ?? {}), ...(past?.unfinished ? describeUnfinished(past.unfinished) : []), ELSEWHERE];
  const { summary, stop, missing, failure = '' } = timeline;
  const mayBeUndone = lacksRecord && number && outcome !== 'running' && outcome !== 'rolled-back';
  return [
    isUndoneLater ? 'A later rollback has undone this run, back to its last commit point if it had one.' : '',
    (summary && describeOutcome(summary)) || failure,
    ...(stop ? ['The run was terminated where it stood.', ...describeStop(stop)] : []),
    ...(summary?.warnings ?? []).map((warning) => `Warning: ${warning}`),
    missing > 0 ? `This page is incomplete: Temporal no longer has ${counted(missing, 'part')} of the history.` : '',
    mayBeUndone ? "The cluster's record was not read, so it is not known whether a later run has undone this one." : '',
  ].filter(Boolean);
}

function factsOf({ timeline, past, outcome }: RunReport): Parameters<typeof Facts>[0]['facts'] {
  const from = timeline?.from ?? Date.parse(past?.startedAt ?? '');
  const to = timeline?.to ?? (past?.finishedAt && Date.parse(past.finishedAt));
  return [
    ['By', (timeline?.summary ?? past)?.by ?? 'unknown'],
    ['Started', describeTime(new Date(from).toISOString())],
    [outcome === 'running' ? 'So far' : 'Took', to ? lasting(to - from) : undefined],
    ['Hosts', timeline && hostsIn(timeline.spans).length],
    ['Retries', timeline && retriesIn(timeline.spans)],
    ['Note', past?.note ?? timeline?.note],
  ];
}

/** `file` is the cluster file's path, for the commands that it names. */
export const Run: FC<PropsWithChildren<{ report: RunReport; file?: string | undefined; isBrief?: boolean }>> = ({
  report,
  file,
  isBrief = false,
  children,
}) => {
  const { timeline, past, outcome } = report;
  const told = outcomeLines(report).join('\n');
  const edits = past ? editLines(past, MOST_EDITS) : [];
  return (
    <>
      <h1>
        {harmless(titleOf(report))} <Badge state={(outcome === 'running' && timeline?.summary?.state) || outcome} />
      </h1>
      <Facts facts={factsOf(report)} />
      {children}
      {told && <pre id="outcome">{harmless(naming(file, told))}</pre>}
      {timeline && <Chart timeline={timeline} isBrief={isBrief} />}
      <section id="approvals">
        <h2>Approvals</h2>
        <Blocks blocks={decisionBlocks(report)} none="Nobody was asked." />
      </section>
      {timeline && (
        <>
          <section id="retries">
            <h2>Retries and failures</h2>
            <Blocks
              blocks={troubleBlocks(timeline.spans).map((block) => ({ ...block, text: naming(file, block.text) }))}
              none="None."
            />
          </section>
          <section id="changes">
            <h2>Changes</h2>
            <Blocks
              blocks={changeBlocks(timeline.spans)}
              none="No step reported a change of files, services or objects."
            />
          </section>
        </>
      )}
      {edits.length > 0 && (
        <section id="edits">
          <h2>Edits to the cluster file</h2>
          <div class="block">
            <Lines text={edits.join('\n')} />
          </div>
        </section>
      )}
    </>
  );
};

/** One HTML page that needs nothing else. Its policy forbids scripts and requests. */
export function reportPage(report: RunReport, file?: string): string {
  const page = (
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>{harmless(titleOf(report))}</title>
        <style>{raw(STYLE)}</style>
      </head>
      <body>
        <Run report={report} file={file} />
        <footer>Written by Slipway, of the run that Temporal calls {report.runId}.</footer>
      </body>
    </html>
  );
  return `<!doctype html>${String(page)}`;
}
