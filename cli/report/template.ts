// Mustache templates. Only {{name}} is used, which escapes; the page's policy forbids scripts and requests as well.

const STYLE = `
:root { color-scheme: light dark; --text: #1c2330; --faint: #5d6778; --page: #fff; --panel: #f5f6f8; --rule: #dfe2e8;
  --good: #17753a; --bad: #c42b2b; --warn: #9a5b00; --amber: #f0a020 }
@media (prefers-color-scheme: dark) {
  :root { --text: #e3e6ec; --faint: #9aa3b2; --page: #14171d; --panel: #1e222b; --rule: #333947;
    --good: #5fcb85; --bad: #ff7b72; --warn: #f0b34e }
}
* { box-sizing: border-box }
body { max-width: 72rem; margin: 0 auto; padding: 1.5rem 2rem; font: 15px/1.45 system-ui, sans-serif;
  color: var(--text); background: var(--page); overflow-wrap: anywhere; print-color-adjust: exact }
h1 { margin: 0; font-size: 1.6rem }
h2 { margin: 1.5rem 0 .5rem; font-size: 1.1rem }
h3 { margin: .8rem 0 .2rem; font-size: .8rem; color: var(--faint) }
.state { margin-left: .5rem; padding: .1rem .7rem; border: 1.5px solid; border-radius: 1rem; font-size: .9rem;
  vertical-align: middle; color: var(--warn) }
.state.succeeded { color: var(--good) }
.state.failed, .state.abandoned, .state.unfinished, .state.partly-rolled-back { color: var(--bad) }
dl { display: flex; flex-wrap: wrap; gap: .5rem 2.5rem; margin: .8rem 0 }
dt, footer, .faint { color: var(--faint); font-size: .8rem; font-weight: 400 }
dd { margin: 0; font-weight: 600 }
pre { margin: 0; padding: .5rem .8rem; font: 12.5px/1.5 ui-monospace, monospace; white-space: pre-wrap }
pre span { display: block }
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
.block > pre { padding-top: 0 }
.block > p { max-height: 4.5em; overflow: auto; margin: 0; padding: 0 .8rem .5rem }
.block.approved { border-color: var(--good) }
.block.failed, .block.rejected { border-color: var(--bad) }
.block.retried, .block.wait { border-color: var(--amber) }
footer { margin-top: 1.5rem }
@media (max-width: 50rem) { body { padding: 1rem } .row { grid-template-columns: 6rem 1fr 6rem } }
`;

export const PAGE = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{{title}}</title>
<style>${STYLE}</style>
<h1>{{title}} <span class="state {{state}}">{{state}}</span></h1>
<dl>{{#facts}}<div><dt>{{name}}</dt><dd>{{value}}</dd></div>{{/facts}}</dl>
{{#outcome}}<pre id="outcome">{{outcome}}</pre>{{/outcome}}
{{#chart}}
<section id="timeline">
<h2>Timeline {{#isShrunk}}<span class="faint">Long waits are drawn shorter.</span>{{/isShrunk}}</h2>
<div class="row"><span></span><div class="ticks">{{#ticks}}<span>{{.}}</span>{{/ticks}}</div><span></span></div>
<div id="steps">{{#steps}}{{>row}}{{/steps}}</div>
<h3>By host</h3>
<div id="hosts">
{{#hosts}}{{>row}}{{/hosts}}
{{#moreHosts.length}}
<details><summary>{{moreHosts.length}} more</summary>{{#moreHosts}}{{>row}}{{/moreHosts}}</details>
{{/moreHosts.length}}
</div>
</section>
{{/chart}}
{{#sections}}
<section id="{{id}}">
<h2>{{name}}</h2>
{{#blocks}}{{>block}}{{/blocks}}
{{^blocks}}<p class="faint">{{none}}</p>{{/blocks}}
{{#rest.length}}<details><summary>{{rest.length}} more</summary>{{#rest}}{{>block}}{{/rest}}</details>{{/rest.length}}
</section>
{{/sections}}
<footer>Written by Slipway from Temporal's history of the run {{runId}}.</footer>
</html>
`;

export const PARTIALS = {
  row: `<div class="row {{kind}}"><span title="{{label}}">{{label}}</span><div class="track">
{{#bars}}<i class="{{kind}}" style="left:{{left}}%;width:{{width}}%;--hue:{{hue}}" title="{{title}}"></i>{{/bars}}
</div><span title="{{note}}">{{note}}</span></div>
`,
  block: `<details class="block {{kind}}"{{#open}} open{{/open}}>
<summary>{{title}} <span class="faint">{{aside}}</span></summary>
{{#lines.length}}<pre>{{#lines}}<span class="{{kind}}">{{text}}</span>{{/lines}}</pre>{{/lines.length}}
{{#everyPlace}}<p class="faint">On {{everyPlace}}</p>{{/everyPlace}}
</details>
`,
};
