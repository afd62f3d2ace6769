import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, machine, totalmem, type } from 'node:os';
import { suites } from '../suites.mjs';
import { drawChart } from './chart.mjs';
import { suiteTables } from './tables.mjs';

export function describeMachine() {
  const hardware = `${availableParallelism()} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  const { node } = process.versions;
  const npmNode = process.env.ACKORD_BENCH_NPM_NODE_VERSION ?? node;
  const nodes = npmNode === node ? `Node ${node}` : `Node ${node}, and ${npmNode} for npm`;
  return `${new Date().toISOString().slice(0, 10)}; ${hardware}; ${type()} ${machine()}; ${nodes}`;
}

/** Replaces what stands between `<!-- bench:name -->` and `<!-- /bench:name -->`. */
export function rewrite(page, name, content) {
  const [open, close] = [`<!-- bench:${name} -->`, `<!-- /bench:${name} -->`];
  const [start, end] = [page.indexOf(open), page.indexOf(close)];
  if (start < 0 || end < start) throw new Error(`The page has no ${open} followed by ${close}`);
  return `${page.slice(0, start)}${open}\n${content}\n${page.slice(end)}`;
}

/** The rows of both lists in the suites' order, with a newer row in place of an older one. */
function merge(older, newer) {
  const byKey = new Map([...older, ...newer].map((row) => [`${row.suite}/${row.backend}/${row.workload}`, row]));
  return Object.entries(suites).flatMap(([suite, { backends, rows }]) =>
    backends.flatMap((backend) => rows.flatMap(({ name }) => byKey.get(`${suite}/${backend}/${name}`) ?? [])),
  );
}

/** Adds measured rows to the recorded ones, and rewrites the performance page and its chart from them all. */
export function record(measured, root = new URL('../../', import.meta.url)) {
  const [results, page, chart] = ['bench/results.json', 'docs/performance.md', 'docs/performance.svg'].map(
    (path) => new URL(path, root),
  );
  const rows = merge(existsSync(results) ? JSON.parse(readFileSync(results, 'utf8')) : [], measured);
  const round = (_, value) =>
    typeof value === 'number' && !Number.isInteger(value) ? Number(value.toPrecision(5)) : value;
  writeFileSync(results, `[\n${rows.map((row) => JSON.stringify(row, round)).join(',\n')}\n]\n`);

  let text = readFileSync(page, 'utf8');
  for (const suite of new Set(rows.map((row) => row.suite))) {
    const own = rows.filter((row) => row.suite === suite);
    const distinct = (of) => [...new Set(own.map(of))].filter(Boolean);
    const runs = distinct((row) => Object.values(row.results)[0].length).join(' or ');
    const setting = [...distinct((row) => row.machine), ...distinct((row) => row.server)].join('; ');
    const parts = [suiteTables(own, { fold: true }), `Measured on ${setting}. Runs for each figure: ${runs}.`];
    if (suite === 'main') {
      writeFileSync(chart, drawChart(own));
      parts.unshift('![Messages a second for Ackord and its peers, by workload and backend](performance.svg)');
    }
    text = rewrite(text, suite, parts.join('\n\n'));
  }
  writeFileSync(page, text);
}
