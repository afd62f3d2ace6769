import { BACKEND_NAMES, figure, summarize, times } from './summary.mjs';

const PANEL = { width: 440, names: 112, bars: 250, top: 62, gap: 14 };
const LINE = 17;

// The chart paints its own background, as a page's theme need not be the one that an image is told of.
const STYLE = `
  svg { --paper: #ffffff; --ink: #1f2328; --faint: #59636e; --ours: #0969da; --theirs: #9aa4af; }
  @media (prefers-color-scheme: dark) {
    svg { --paper: #0d1117; --ink: #e6edf3; --faint: #a2abb5; --ours: #4493f8; --theirs: #59636e; }
  }
  text { font: 12px system-ui, sans-serif; fill: var(--faint); }
  .paper { fill: var(--paper); }
  .backend { font-size: 18px; font-weight: 600; fill: var(--ink); }
  .workload { font-size: 13px; font-weight: 600; fill: var(--ink); }
  .ours text { fill: var(--ink); }
  .ours rect { fill: var(--ours); }
  .theirs rect { fill: var(--theirs); }`;

const text = (x, y, content, attributes = '') => `<text x="${x}" y="${y}" ${attributes}>${content}</text>`;

/** A workload's title and ratio, then a bar for each contender. Bars start at zero, and the longest fills the width. */
function drawWorkload(row, y) {
  const measured = Object.entries(row.medians).filter(([, { failed }]) => !failed);
  const longest = Math.max(...measured.map(([, { value }]) => value));
  const bars = measured.map(([name, { value }], index) => {
    const top = y + 6 + index * LINE;
    const width = Math.max(1, Math.round((value / longest) * PANEL.bars));
    const bar = `<rect x="${PANEL.names}" y="${top + 1}" width="${width}" height="${LINE - 4}" rx="2"/>`;
    const labels = text(0, top + 12, name) + text(PANEL.names + width + 6, top + 12, figure(value));
    return `<g class="${name === row.subject ? 'ours' : 'theirs'}">${bar}${labels}</g>`;
  });
  const title = row.unit ? `${row.workload} (${row.unit}, shorter is better)` : row.workload;
  const ratio = row.ratio ? text(PANEL.width - 30, y, `${times(row.ratio)} ${row.peer}`, 'text-anchor="end"') : '';
  return [text(0, y, title, 'class="workload"'), ratio, ...bars].join('\n');
}

/** The main suite as an SVG picture: a panel for each backend that has a server. */
export function drawChart(measured) {
  const rows = summarize(measured).filter((row) => row.backend !== 'memory');
  const backends = [...new Set(rows.map((row) => row.backend))];
  const workloads = [...new Set(rows.map((row) => row.workload))];
  const step = (1 + Math.max(0, ...rows.map((row) => Object.keys(row.medians).length))) * LINE + PANEL.gap;
  const panels = backends.map((backend, index) => {
    const parts = rows
      .filter((row) => row.backend === backend)
      .map((row) => drawWorkload(row, PANEL.top + workloads.indexOf(row.workload) * step));
    const title = text(0, 32, BACKEND_NAMES[backend], 'class="backend"');
    const unit = text(PANEL.width - 30, 32, 'messages a second', 'text-anchor="end"');
    return `<g transform="translate(${24 + index * PANEL.width})">\n${[title, unit, ...parts].join('\n')}\n</g>`;
  });
  const [width, height] = [18 + backends.length * PANEL.width, PANEL.top + workloads.length * step - PANEL.gap];
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img">
<title>Messages a second for Ackord and its peers, by workload and backend</title>
<style>${STYLE}
</style>
<rect class="paper" width="${width}" height="${height}" rx="8"/>
${panels.join('\n')}
</svg>
`;
}
