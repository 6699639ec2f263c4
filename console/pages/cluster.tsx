import type { FC } from 'hono/jsx';
import type { PastRun } from '../../client/history.js';
import type { Seen } from '../../client/reading.js';
import { describeServices, type ClusterStatus, type HostStatus } from '../../client/status.js';
import { harmless } from '../../client/text.js';
import { commandOf } from '../../policy/kinds.js';
import { describeKept } from '../../policy/outcome.js';
import { describeTime } from '../../policy/wording.js';
import { pathOfRun } from '../../schemas/protocol/notice.js';
import { Badge, Facts } from '../../views/blocks.js';
import { editLines } from '../../views/edits.js';
import type { Env } from '../visitor.js';
import { ago, type Glance } from './glance.js';
import { Notice } from './layout.js';
import { LatestRun, Needs } from './overview.js';
import { PLANS } from './plan.js';

const MOST_HOSTS = 50;
const MOST_EDITS = 3;

const ails = ({ ready, unhealthy, error }: HostStatus): boolean => !ready || unhealthy.length > 0 || !!error;

const Hosts: FC<ClusterStatus> = ({ hosts, built }) => (
  <div class="scroll" tabindex={0} role="region" aria-label="Hosts">
    <table id="host-list">
      <thead>
        <tr>
          {['Host', 'Node', 'Services', 'Role', 'Version', 'Address'].map((name) => (
            <th scope="col">{name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {hosts
          .toSorted((a, b) => Number(ails(b)) - Number(ails(a)))
          .slice(0, MOST_HOSTS)
          .map((host) => (
            <tr class={(built ? ails(host) : host.error) ? 'failed' : undefined}>
              <th scope="row">{host.name}</th>
              <td>{host.ready === undefined ? '-' : host.ready ? 'Ready' : 'NotReady'}</td>
              <td>{harmless(describeServices(host, built))}</td>
              <td>{host.role}</td>
              <td>{host.version ?? '-'}</td>
              <td>{host.address}</td>
            </tr>
          ))}
      </tbody>
    </table>
    {hosts.length > MOST_HOSTS && (
      <p class="faint">There are {hosts.length - MOST_HOSTS} more. Those in trouble come first.</p>
    )}
  </div>
);

const Past: FC<{ run: PastRun; path: string }> = ({ run, path }) => (
  <li>
    <a href={path}>
      Run {run.number}: {commandOf(run.workflow)}
    </a>{' '}
    <Badge state={run.outcome} />{' '}
    <span class="faint">
      by {harmless(run.by)} at {describeTime(run.startedAt)}
    </span>
    {[
      ...describeKept(run),
      ...(run.note ? [`Note: ${run.note}`] : []),
      ...editLines(run, MOST_EDITS),
      ...run.decisions.map(
        ({ by, verdict, gate, reason }) => `${by} ${verdict} ${gate ?? 'it'}${reason ? `: ${reason}` : ''}`,
      ),
    ].map((line) => (
      <p class="faint">{harmless(line)}</p>
    ))}
  </li>
);

export const ClusterPage: FC<Env['Variables'] & { glance: Glance; history: Seen<{ runs: PastRun[] }> }> = ({
  glance,
  history,
  visitor,
  base,
}) => {
  const { name, health, facts, needs, status } = glance;
  return (
    <>
      <h1>
        {name} <Badge {...health} />
      </h1>
      <Facts facts={facts} />
      <Needs needs={needs} base={base} />
      <LatestRun glance={glance} base={base} />
      {visitor.role === 'operator' && (
        <nav class="steer" aria-label="Plans">
          {[...PLANS.keys()].map((command) => (
            <a class="button" data-slow href={`${base}/clusters/${name}/plan/${command}`}>
              Plan {command}
            </a>
          ))}
        </nav>
      )}
      {status.value && (
        <section>
          <h2>
            Hosts <span class="faint">read {ago(status.at ?? 0)}</span>
          </h2>
          <Hosts {...status.value} />
          {status.value.unchecked.map((line) => (
            <p class="faint">Not checked: {harmless(line)}.</p>
          ))}
          {status.value.warnings.map((line) => (
            <Notice text={line} />
          ))}
        </section>
      )}
      <section id="history">
        <h2>History</h2>
        <Notice text={history.error} />
        <ul>
          {history.value?.runs.toReversed().map((run) => (
            <Past run={run} path={base + pathOfRun(name, run.number)} />
          ))}
        </ul>
        {!history.value && !history.error && <p class="faint">Reading it from the hosts.</p>}
        {history.value?.runs.length === 0 && <p class="faint">The cluster remembers no run.</p>}
      </section>
    </>
  );
};
