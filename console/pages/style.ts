import { STYLE } from '../../views/style.js';

export const CONSOLE_STYLE = `${STYLE}
body { padding-top: 0 }
header { display: flex; flex-wrap: wrap; gap: .2rem 1rem; align-items: center; margin-bottom: 1rem; padding: .7rem 0;
  border-bottom: 1px solid var(--rule) }
header nav { margin-right: auto; font-weight: 600 }
a { color: var(--link) }
:focus-visible { outline: 2px solid var(--link); outline-offset: 2px }
.state { font-size: .8rem; font-weight: 600 }
.state.idle, .state.rolled-back, .state.cancelled { color: var(--faint) }
.state.terminated { color: var(--bad) }
.notice { margin: .6rem 0; padding: .5rem .8rem; border-radius: 6px; background: #f0a02026; white-space: pre-wrap }
#link { position: sticky; top: 0; z-index: 2; border: 1px solid var(--amber); background: var(--page) }
#link:empty { margin: 0; padding: 0; border: 0 }
.stale main { opacity: .6 }
.panel { margin: .7rem 0; padding: .8rem 1rem; border: 1px solid var(--rule); border-radius: 8px }
.panel.warn { border-color: var(--amber); border-left-width: 5px }
.panel.bad { border-color: var(--bad); border-left-width: 5px }
.panel > h2 { margin-top: 0 }
.panel > a { font-weight: 600 }
.panel > p { margin: .3rem 0 }
#gate { scroll-margin-top: 20rem }
.cards { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)); gap: 0 1rem }
.cards dl { column-gap: 1.5rem }
.effects { display: grid; grid-template-columns: repeat(auto-fit, minmax(14rem, 1fr)); gap: .6rem; margin: .6rem 0 }
.effect { padding: .5rem .8rem; border-radius: 6px; background: var(--panel) }
.effect h3, .effect p, .effect ul { margin: 0; padding: 0; list-style: none }
.effect li { font-weight: 600 }
.effect li + li { margin-top: .3rem; padding-top: .3rem; border-top: 1px solid #8884 }
.effect.warn { background: #f0a02026 }
.effect.warn h3 { color: var(--warn) }
.effect.bad { background: #f8514920 }
.effect.bad h3 { color: var(--bad) }
.decide, .steer { display: flex; flex-wrap: wrap; gap: .5rem; align-items: center; padding: .6rem 0 }
.decide { position: sticky; bottom: 0; background: var(--page) }
.decide > p { flex-basis: 100%; margin: 0 }
label { display: flex; flex: 1 1 18rem; gap: .5rem; align-items: center; white-space: nowrap }
input { flex: 1; min-width: 0; min-height: 2.6rem; padding: 0 .6rem; border: 1px solid var(--faint); border-radius: 6px;
  font: inherit; font-size: 1rem; color: inherit; background: none }
button, .button { min-height: 2.6rem; padding: .55rem 1.1rem; border: 1px solid var(--faint); border-radius: 6px;
  font: inherit; font-weight: 600; color: inherit; background: var(--panel); text-decoration: none; cursor: pointer }
button.primary { border-color: #17753a; color: #fff; background: #17753a }
button.danger { border-color: #c42b2b; color: #fff; background: #c42b2b }
button.plain { min-height: 0; padding: .2rem 0; border: 0; font-size: .8rem; color: var(--link); background: none }
button:disabled, [inert] { opacity: .45; cursor: not-allowed }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-size: .85rem; overflow-wrap: normal }
th, td { padding: .25rem .7rem .25rem 0; border-bottom: 1px solid var(--rule); text-align: left }
thead th { font-weight: 400; color: var(--faint); white-space: nowrap }
tbody th { position: sticky; left: 0; min-width: 4rem; max-width: 14rem; background: var(--page) }
#host-list { width: 100% }
#host-list td:not(:nth-child(3)) { white-space: nowrap }
#grid td, #grid thead th { text-align: center }
td.done { color: var(--good) }
td.running { color: var(--warn) }
td.failed, tr.failed { color: var(--bad) }
#notes { margin: .4rem 0; padding: 0; list-style: none; color: var(--warn) }
#history ul { padding: 0; list-style: none }
#history li { padding: .45rem 0; border-bottom: 1px solid var(--rule) }
#history p { margin: 0 }
@media (max-width: 50rem) { .decide button, .steer button, .steer .button { flex: 1 1 40%; text-align: center } }
`;
