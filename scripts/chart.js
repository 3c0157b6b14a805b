// Draws benchmark ratios beside their targets: node scripts/chart.js RESULTS.json… > docs/images/performance.svg
import fs from 'node:fs';

const [WIDTH, ROW, TOP, LEFT, RIGHT] = [900, 40, 36, 430, 850];
const TICKS = [0.25, 0.5, 1, 2, 4, 8];
const COLOURS = { met: '#2a7f62', missed: '#b5412f', grid: '#d5d9de', text: '#1f2328', faint: '#656d76' };

const escape = (text) => text.replace(/[<&]/g, (character) => `&#${character.charCodeAt(0)};`);
const text = (x, y, content, attributes = '') =>
  `<text x="${x}" y="${y}" ${attributes}>${escape(content)}</text>`;

/** Ratios go on a log scale, where twice as good and half as good are equally far from 1. */
function xOf(ratio) {
  const [least, most] = [TICKS[0] / 1.5, TICKS.at(-1) * 1.5];
  const share = Math.log(Math.min(Math.max(ratio, least), most) / least) / Math.log(most / least);
  return Math.round(LEFT + share * (RIGHT - LEFT));
}

function row({ work, peer, ratio, target, met }, position) {
  const y = TOP + position * ROW + ROW / 2;
  const colour = met ? COLOURS.met : COLOURS.missed;
  return [
    text(12, y - 2, work),
    text(12, y + 12, `against ${peer.name}`, `font-size="11" fill="${COLOURS.faint}"`),
    `<path d="M${xOf(target)} ${y}H${xOf(ratio)}" stroke="${colour}" stroke-width="3"/>`,
    `<path d="M${xOf(target)} ${y - 9}v18" stroke="${COLOURS.text}" stroke-width="2"/>`,
    `<circle cx="${xOf(ratio)}" cy="${y}" r="6" fill="${colour}"/>`,
    text(
      xOf(Math.max(ratio, target)) + 12,
      y + 4,
      `${ratio.toFixed(2)}${met ? '' : ', missed'}`,
      `fill="${colour}"`,
    ),
  ];
}

const results = process.argv
  .slice(2)
  .flatMap((file) => JSON.parse(fs.readFileSync(file, 'utf8')).results)
  .filter(({ peer, target }) => peer && target);
const bottom = TOP + results.length * ROW;
const grid = TICKS.flatMap((tick) => [
  `<path d="M${xOf(tick)} ${TOP}V${bottom}" stroke="${tick === 1 ? COLOURS.faint : COLOURS.grid}"/>`,
  text(xOf(tick), TOP - 10, `${tick}×`, `text-anchor="middle" fill="${COLOURS.faint}"`),
]);
const lines = [
  `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${bottom + 12}" font-family="sans-serif" font-size="13" fill="${COLOURS.text}">`,
  '<rect width="100%" height="100%" fill="white"/>',
  text(12, TOP - 10, 'Times as good as the peer: ● measured, | target', 'font-weight="bold"'),
  ...grid,
  ...results.flatMap(row),
  '</svg>',
];
console.log(lines.join('\n'));
