/** Of the report and the console alike. */
export const STYLE = `
:root { color-scheme: light dark; --text: #1c2330; --faint: #5d6778; --page: #fff; --panel: #f5f6f8; --rule: #dfe2e8;
  --good: #17753a; --bad: #c42b2b; --warn: #9a5b00; --amber: #f0a020; --link: #0b5cad }
@media (prefers-color-scheme: dark) {
  :root { --text: #e3e6ec; --faint: #9aa3b2; --page: #14171d; --panel: #1e222b; --rule: #333947;
    --good: #5fcb85; --bad: #ff7b72; --warn: #f0b34e; --link: #79b8ff }
}
* { box-sizing: border-box }
body { max-width: 72rem; margin: 0 auto; padding: 1.5rem 2rem; font: 15px/1.45 system-ui, sans-serif;
  color: var(--text); background: var(--page); overflow-wrap: anywhere; print-color-adjust: exact }
h1 { margin: 0; font-size: 1.6rem }
h2 { margin: 1.5rem 0 .5rem; font-size: 1.1rem }
h3 { margin: .8rem 0 .2rem; font-size: .8rem; color: var(--faint) }
.state { margin-left: .5rem; padding: .1rem .7rem; border: 1.5px solid; border-radius: 1rem; font-size: .9rem;
  vertical-align: middle; white-space: nowrap; color: var(--warn) }
.state.succeeded { color: var(--good) }
.state.failed, .state.abandoned, .state.unfinished, .state.partly-rolled-back { color: var(--bad) }
dl { display: flex; flex-wrap: wrap; gap: .5rem 2.5rem; margin: .8rem 0 }
dt, footer, .faint { color: var(--faint); font-size: .8rem; font-weight: 400 }
dd { margin: 0; font-weight: 600 }
pre { margin: 0; padding: .5rem .8rem; font: 12.5px/1.5 ui-monospace, monospace; white-space: pre-wrap }
pre span { display: block; min-height: 1.5em }
#outcome { background: var(--panel); border-radius: 6px }
.added { color: var(--good); background: #2ea04320 }
.removed { color: var(--bad); background: #f8514920 }
.row { display: grid; grid-template-columns: 11rem 1fr 14rem; gap: .8rem; align-items: center; font-size: .82rem }
.row:hover { background: var(--panel) }
.row > span { overflow: hidden; white-space: nowrap; text-overflow: ellipsis }
.row > :last-child { color: var(--faint) }
.row.failed > span { color: var(--bad) }
.row.retried > span { color: var(--warn) }
.ticks { display: flex; justify-content: space-between; color: var(--faint) }
.ticks span { display: flex; justify-content: center; width: 0; white-space: nowrap }
.ticks span:first-child { justify-content: flex-start }
.ticks span:last-child { justify-content: flex-end }
.track { position: relative; height: 20px; border-right: 1px solid var(--rule);
  background: linear-gradient(to right, var(--rule) 1px, transparent 1px) 0 0 / 25% 100% }
i { position: absolute; top: 4px; height: 12px; min-width: 2px; border-radius: 2px; background: hsl(var(--hue) 50% 52%) }
i.retried { background: var(--amber) }
i.failed { background: var(--bad) }
i.unfinished { opacity: .45 }
i.wait { background: repeating-linear-gradient(135deg, var(--faint) 0 2px, var(--rule) 2px 5px) }
summary { cursor: pointer }
.block { margin: .4rem 0; border-left: 3px solid var(--rule); border-radius: 0 6px 6px 0; background: var(--panel) }
.block > summary { padding: .35rem .8rem; font-weight: 600 }
.block > summary .faint { margin-left: .5rem }
.block > summary + pre { padding-top: 0 }
.block > p { max-height: 4.5em; overflow: auto; margin: 0; padding: 0 .8rem .5rem }
.block.approved { border-color: var(--good) }
.block.failed, .block.failed-undone, .block.undoing-failed, .block.rejected { border-color: var(--bad) }
.block.undoing { border-color: var(--link) }
.block.undone > pre, .block.failed-undone > pre { opacity: .75 }
.mark { margin-left: .3rem; padding: 0 .5rem; border: 1px solid; border-radius: 1rem; font-size: .78rem; color: var(--faint) }
.failed .mark, .failed-undone .mark, .undoing-failed .mark { color: var(--bad) }
.undoing .mark { color: var(--link) }
.block.retried, .block.wait { border-color: var(--amber) }
footer { margin-top: 1.5rem }
@media (max-width: 50rem) {
  body { padding: 1rem }
  h1 { font-size: 1.3rem }
  dl { gap: .5rem 1.5rem }
  .row { grid-template-columns: 6.5rem 1fr; gap: 0 .6rem }
  .row > :last-child { grid-column: 2; font-size: .72rem }
  .ticks span:nth-child(even) { display: none }
}
`;
