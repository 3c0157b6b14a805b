export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f4f6f9; --card: #fff; --line: #e1e5eb; --text: #1b2430; --quiet: #5b6675; --accent: #1f5fc4;
  --good: #136c35; --warning: #8a5400; --bad: #b3261e;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #10141a; --card: #1a2029; --line: #2e3744; --text: #e6eaf0; --quiet: #9aa6b6; --accent: #7fb0ff;
    --good: #62d391; --warning: #f0b84d; --bad: #ff8f87;
  }
}
body { max-width: 76rem; margin: 0 auto; padding: 1.5rem; background: var(--page); color: var(--text); font: 14px/1.45 system-ui, sans-serif; }
header { display: flex; flex-wrap: wrap; gap: .5rem 1.25rem; align-items: baseline; }
h1 { margin: 0 auto 0 0; font-size: 1.5rem; overflow-wrap: anywhere; }
h2 { margin: 0 0 .5rem; font-size: 1.05rem; }
a { color: var(--accent); }
small, time, th, p { color: var(--quiet); font-weight: normal; }
small { margin-left: .5rem; font-size: .85rem; }
section { margin-top: 1rem; padding: 1rem 1.25rem .75rem; overflow-x: auto; background: var(--card); border: 1px solid var(--line); border-radius: .5rem; }
p { margin: .25rem 0; overflow-wrap: anywhere; }
ul { margin: 0 0 .25rem; padding-left: 1.1rem; }
li { padding: .15rem 0; }
main > p { margin-top: 1rem; }
#stale { font-weight: 600; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
input, button { font: inherit; color: inherit; }
form input, button { padding: .3rem .6rem; background: var(--card); border: 1px solid var(--quiet); border-radius: .3rem; }
form input { width: 11rem; margin-left: .25rem; }
nav { display: flex; flex-wrap: wrap; gap: .4rem; align-items: baseline; margin: .25rem 0 .5rem; }
nav a { padding: .2rem .7rem; border: 1px solid var(--line); border-radius: 1rem; text-decoration: none; }
nav a:hover, nav a[aria-current="true"] { border-color: currentColor; }
nav a[aria-current="true"] { font-weight: 600; }
nav span { margin-right: .5rem; color: var(--quiet); }
nav.pages { margin-top: .5rem; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .4rem 1rem .4rem 0; text-align: left; vertical-align: top; unicode-bidi: plaintext; }
th { font-size: .8rem; white-space: nowrap; }
td { border-top: 1px solid var(--line); white-space: nowrap; }
td:first-child { font-weight: 600; }
td.long { min-width: 12rem; white-space: normal; overflow-wrap: anywhere; }
progress { width: 8rem; height: .55rem; margin-right: .6rem; vertical-align: baseline; overflow: hidden; appearance: none; border: 0; border-radius: .3rem; background: var(--line); color: var(--accent); }
progress::-webkit-progress-bar { background: var(--line); }
progress::-webkit-progress-value { background: currentColor; }
progress::-moz-progress-bar { background: currentColor; }
.good, .good progress { color: var(--good); }
.warning, .warning progress { color: var(--warning); }
.bad, .bad progress { color: var(--bad); }
td.good, td.warning, td.bad, li span { font-weight: 600; }
@media (max-width: 44rem) {
  body { padding: .75rem; font-size: 16px; }
  section { padding: .75rem; }
  nav a { padding: .45rem .8rem; }
  thead { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }
  table, thead, tbody, tr { display: block; }
  tbody tr { padding: .5rem 0; border-top: 1px solid var(--line); }
  td, td.long { display: grid; grid-template-columns: 5.5rem minmax(0, 1fr); min-width: 0; padding: .1rem 0; border: 0; white-space: normal; overflow-wrap: anywhere; }
  td::before { content: attr(data-label) / ""; color: var(--quiet); font-size: .85rem; font-weight: normal; }
  td:empty { display: none; }
  progress { width: 5rem; }
}
`;
