import type { FC } from 'hono/jsx';
import type { RunStatus } from '../../client/index.js';
import { harmless } from '../../client/text.js';
import type { WatchedRun } from '../../client/watched.js';
import { tally } from '../../policy/group.js';
import { pathOfRun } from '../../schemas/protocol/notice.js';
import { Run } from '../../views/report.js';
import type { Env } from '../visitor.js';
import { Controls, GatePanel } from './gate.js';
import { Grid } from './grid.js';
import { NoDefault, Notice } from './layout.js';

const MOST_NOTES = 10;

const notesOf = ({ notes }: RunStatus): string[] =>
  tally(notes.map(({ host = 'cluster', text }) => ({ place: host, text }))).slice(0, MOST_NOTES);

/** `trouble` says why Temporal could not be asked. */
export const RunPage: FC<Env['Variables'] & { run: WatchedRun; file: string; trouble: string | undefined }> = ({
  run: { report, open, progress },
  file,
  trouble,
  visitor,
  base,
}) => {
  const path = base + pathOfRun(report.cluster, report.runId);
  const summary = open?.summary;
  return (
    <>
      <Run report={report} file={file} isBrief>
        <Notice text={trouble && `${trouble} This is the run as it was last seen.`} />
        {summary?.gate && <GatePanel gate={summary.gate} summary={summary} visitor={visitor} path={path} />}
        {summary && (
          <section id="progress">
            <h2>Hosts {summary.step && <span class="faint">now at {summary.step}</span>}</h2>
            <Notice text={trouble ? undefined : progress.error} />
            {progress.value && <Grid steps={progress.value.steps} />}
            <ul id="notes">
              {notesOf(open).map((line) => (
                <li>{harmless(line)}</li>
              ))}
            </ul>
          </section>
        )}
        {summary && <Controls summary={summary} visitor={visitor} path={path} />}
        {open && !summary && <Notice text="No Temporal worker has taken the run yet." />}
        {open && !summary && visitor.role === 'operator' && (
          <form method="post">
            <NoDefault />
            <button formaction={`${path}/cancel`}>Cancel the run</button>
          </form>
        )}
      </Run>
      <footer>
        <a href={`${path}/report`} download>
          Save the report
        </a>{' '}
        of the run that Temporal calls {report.runId}.
      </footer>
    </>
  );
};
