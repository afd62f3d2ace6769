import { median } from '../harness/meter.mjs';
import { suites } from '../suites.mjs';

export const BACKEND_NAMES = {
  redis: 'Redis',
  postgres: 'PostgreSQL',
  memory: 'Memory',
  kestrel: 'Kestrel',
  'kestrel-nosync': 'Kestrel, no fsync',
};

export const definitionOf = ({ suite, workload }) => suites[suite].rows.find(({ name }) => name === workload);

/** The medians of a contender's runs. If one failed, it has none. */
function mediansOf(runs) {
  if (runs.some((run) => run.failure)) return { failed: true };
  const of = (figure) => median(runs.map((run) => run[figure] ?? Number.NaN));
  return Object.fromEntries(Object.keys(runs[0]).map((figure) => [figure, of(figure)]));
}

/**
 * Adds to each measured row its `medians` by contender, its `ratio` to the `peer` that it is held against, its `goal`,
 * and its `share` of another row. A ratio above 1 is a lead: a row with a `unit` is a cost, so there it is inverted.
 */
export function summarize(measured) {
  const rows = measured.map((row) => {
    const { unit, goal, against, with: named } = definitionOf(row);
    const medians = Object.fromEntries(Object.entries(row.results).map(([name, runs]) => [name, mediansOf(runs)]));
    const subject = named?.[0] ?? 'Ackord';
    const leadOver = (peer) => (medians[subject]?.value / medians[peer].value) ** (unit ? -1 : 1);
    const compares = suites[row.suite].compares ?? true;
    const [peer] = Object.keys(medians)
      .filter((name) => compares && name !== subject && name === (against ?? name) && Number.isFinite(leadOver(name)))
      .sort((a, b) => leadOver(a) - leadOver(b));
    const ratio = peer && leadOver(peer);
    return { ...row, unit, medians, subject, peer, ratio, goal: typeof goal === 'object' ? goal[row.backend] : goal };
  });
  const ownValue = (row) => row?.medians[row.subject]?.value;
  return rows.map((row) => {
    const { share } = definitionOf(row);
    const base = rows.find(
      (other) => other.suite === row.suite && other.backend === row.backend && other.workload === share?.of,
    );
    const value = ownValue(row) / ownValue(base);
    return value ? { ...row, share: { ...share, value } } : row;
  });
}

/** A number to three significant digits. */
export const figure = (value) =>
  Number.isFinite(value) ? value.toLocaleString('en', { maximumSignificantDigits: 3 }) : '–';

/** A ratio, never rounded up to a goal that it missed. */
export function times(ratio) {
  const scale = ratio >= 10 ? 1 : ratio >= 1 ? 10 : 100;
  return `${Math.floor(ratio * scale + 1e-9) / scale}×`;
}
