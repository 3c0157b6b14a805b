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
header { display: flex; flex-wrap: wrap; gap: .25rem 1.25rem; align-items: baseline; }
h1 { margin: 0 auto 0 0; font-size: 1.5rem; }
h2 { margin: 0 0 .5rem; font-size: 1.05rem; }
a { color: var(--accent); }
small, time, th, p { color: var(--quiet); font-weight: normal; }
small { margin-left: .5rem; font-size: .85rem; }
section { margin-top: 1rem; padding: 1rem 1.25rem .75rem; overflow-x: auto; background: var(--card); border: 1px solid var(--line); border-radius: .5rem; }
p { margin: .25rem 0; overflow-wrap: anywhere; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .4rem 1rem .4rem 0; text-align: left; vertical-align: top; unicode-bidi: plaintext; }
th { font-size: .8rem; white-space: nowrap; }
td { border-top: 1px solid var(--line); white-space: nowrap; }
td:first-child { font-weight: 600; }
td.long { min-width: 14rem; white-space: normal; overflow-wrap: anywhere; }
progress { width: 8rem; height: .55rem; margin-right: .6rem; vertical-align: baseline; overflow: hidden; appearance: none; border: 0; border-radius: .3rem; background: var(--line); color: var(--accent); }
progress::-webkit-progress-bar { background: var(--line); }
progress::-webkit-progress-value { background: currentColor; }
progress::-moz-progress-bar { background: currentColor; }
.good, .good progress { color: var(--good); }
.warning, .warning progress { color: var(--warning); }
.bad, .bad progress { color: var(--bad); }
td.good, td.warning, td.bad { font-weight: 600; }
`;
