// An open run's hosts by its steps.
import type { FC } from 'hono/jsx';
import { grouped } from '../../policy/group.js';
import { listNames } from '../../policy/outcome.js';
import type { HostState, StepProgress } from '../../schemas/protocol/run.js';

const MARKS: Record<HostState, string> = { failed: '✗', running: '●', waiting: '·', done: '✓' };
const URGENCY = Object.keys(MARKS);
const MOST_ROWS = 30;

interface Row {
  hosts: string[];
  states: (HostState | undefined)[];
}

/** In a large cluster, the hosts that have come equally far share a row, and those in trouble come first. */
function rowsOf(steps: StepProgress[]): Row[] {
  const names = [...new Set(steps.flatMap(({ hosts }) => Object.keys(hosts)))];
  const statesOf = (name: string): Row['states'] =>
    steps.map(({ hosts }) => (Object.hasOwn(hosts, name) ? hosts[name] : undefined));
  if (names.length <= MOST_ROWS) return names.map((name) => ({ hosts: [name], states: statesOf(name) }));
  const urgency = ({ states }: Row): number => URGENCY.findIndex((state) => states.includes(state as HostState));
  return [...grouped(names, (name) => statesOf(name).join()).values()]
    .map((hosts) => ({ hosts, states: statesOf(hosts[0] ?? '') }))
    .sort((a, b) => urgency(a) - urgency(b));
}

export const Grid: FC<{ steps: StepProgress[] }> = ({ steps }) => (
  <div class="scroll" tabindex={0} role="region" aria-label="Hosts by steps">
    <table id="grid">
      <thead>
        <tr>
          <td />
          {steps.map(({ name }) => (
            <th scope="col">{name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rowsOf(steps).map(({ hosts, states }) => (
          <tr>
            <th scope="row" title={hosts.length > 1 ? hosts.join(', ') : undefined}>
              {listNames(hosts)}
            </th>
            {states.map((state) => (
              <td class={state}>
                {state && (
                  <span role="img" aria-label={state} title={state}>
                    {MARKS[state]}
                  </span>
                )}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  </div>
);
