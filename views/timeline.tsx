import type { FC } from 'hono/jsx';
import type { Timeline } from '../client/timeline.js';
import { chartOf, type Row } from './chart.js';

const Rows: FC<{ rows: Row[] }> = ({ rows }) => (
  <>
    {rows.map(({ label, bars, note, kind }) => (
      <div class={`row ${kind}`}>
        <span title={label}>{label}</span>
        <div class="track">
          {bars.map(({ left, width, hue, kind, title }) => (
            <i class={kind} style={`left:${left}%;width:${width}%;--hue:${hue}`} title={title} />
          ))}
        </div>
        <span title={note}>{note}</span>
      </div>
    ))}
  </>
);

/** With `isBrief`, the hosts that would be folded away are left out. */
export const Chart: FC<{ timeline: Timeline; isBrief: boolean }> = ({ timeline, isBrief }) => {
  const { ticks, isShrunk, steps, hosts, moreHosts } = chartOf(timeline);
  return (
    <section id="timeline">
      <h2>Timeline {isShrunk && <span class="faint">Long waits are drawn shorter.</span>}</h2>
      <div class="row">
        <span />
        <div class="ticks">
          {ticks.map((tick) => (
            <span>{tick}</span>
          ))}
        </div>
        <span />
      </div>
      <div id="steps">
        <Rows rows={steps} />
      </div>
      <h3>By host</h3>
      <div id="hosts">
        <Rows rows={hosts} />
        {moreHosts.length > 0 &&
          (isBrief ? (
            <p class="faint">The report has {moreHosts.length} more.</p>
          ) : (
            <details>
              <summary>{moreHosts.length} more</summary>
              <Rows rows={moreHosts} />
            </details>
          ))}
      </div>
    </section>
  );
};
