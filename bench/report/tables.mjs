import { BACKEND_NAMES, definitionOf, figure, summarize, times } from './summary.mjs';

/** A Markdown table that also lines up as plain text. Columns with nothing in them are left out. */
function table(rows, columns) {
  const filled = Object.entries(columns)
    .map(([title, cellOf]) => [title, ...rows.map((row) => cellOf(row) || '')])
    .filter((cells) => cells.slice(1).some(Boolean));
  const padded = filled.map((cells, index) => {
    const width = Math.max(...cells.map((cell) => cell.length), 3);
    const [title, ...rest] = cells.map((cell) => (index === 0 ? cell.padEnd(width) : cell.padStart(width)));
    return [title, index === 0 ? '-'.repeat(width) : `${'-'.repeat(width - 1)}:`, ...rest];
  });
  return padded[0].map((_, line) => `| ${padded.map((cells) => cells[line]).join(' | ')} |`).join('\n');
}

const verdict = (ratio, goal) => ratio && goal && `${goal}×, ${ratio >= goal ? 'met' : '**missed**'}`;
const label = ({ workload, unit }) => (unit ? `${workload}, ${unit}` : workload);

/** A column for each contender, whose cells show its medians. */
function contenderColumns(rows, show) {
  const names = new Set(rows.flatMap((row) => Object.keys(row.medians)));
  const cell = (medians) => medians && (medians.failed ? 'failed' : show(medians));
  return Object.fromEntries([...names].map((name) => [name, (row) => cell(row.medians[name])]));
}

function rateTable(backend, rows) {
  const own = (row) => row.medians[row.subject];
  const backlog = (show) => (row) => own(row)?.statsMs && figure(show(own(row)));
  return table(rows, {
    [BACKEND_NAMES[backend]]: label,
    ...contenderColumns(rows, ({ value }) => figure(value)),
    Ratio: (row) => row.peer && (definitionOf(row).against ? `${times(row.ratio)} ${row.peer}` : times(row.ratio)),
    Goal: (row) => verdict(row.ratio, row.goal),
    'Against itself': ({ share }) => share && `${times(share.value)} ${share.of}`,
    'Its goal': ({ share }) => verdict(share?.value, share?.goal),
    [backend === 'memory' ? 'Consumer and store, MB' : 'Consumer, MB']: backlog(({ peakMb }) => peakMb),
    '`stats`, ms': backlog(({ statsMs }) => statsMs),
  });
}

const costs = ({ clientUs, serverUs, peakMb }) => [clientUs, serverUs, peakMb].map(figure).join(' / ');

/** One suite's rates and costs, a table for each backend. `fold` hides the costs until a reader opens them. */
export function suiteTables(measured, { fold } = {}) {
  const rows = summarize(measured);
  const backends = [...new Set(rows.map((row) => row.backend))];
  const tables = (draw) =>
    backends.map((backend) =>
      draw(
        backend,
        rows.filter((row) => row.backend === backend),
      ),
    );
  const costTable = (backend, some) =>
    table(some, { [BACKEND_NAMES[backend]]: (row) => row.workload, ...contenderColumns(some, costs) });
  const title = 'Costs: client CPU µs a message / server CPU µs a message / peak MB';
  const [before, ...after] = fold ? [`<details><summary>${title}</summary>`, '</details>'] : [title];
  return [...tables(rateTable), before, ...tables(costTable), ...after].join('\n\n');
}

/** One line of progress. */
export function describeRun(row, contender, result) {
  const what = `${row.backend} | ${row.workload} | ${contender}:`.padEnd(56);
  if (result.failure) return `${what} FAILED (${result.failure})`;
  const { value, count, seconds, clientUs, serverUs, peakMb } = result;
  const unit = definitionOf(row).unit ?? 'a second';
  const cpu = `client ${figure(clientUs)} µs, server ${figure(serverUs)} µs, ${figure(peakMb)} MB`;
  return `${what} ${figure(value).padStart(9)} ${unit} (${count} in ${figure(seconds)} s; ${cpu})`;
}
