import { contenders } from '../contenders/index.mjs';
import { suites } from '../suites.mjs';

const simplify = (name) => name.toLowerCase().replace(/[^a-z0-9*]+/g, '');

/** A test for names. A filter ignores case and punctuation, may hold `*`, and must match one of the `known` names. */
function filter(kind, wanted, known) {
  if (!wanted) return () => true;
  const patterns = wanted.map((text) => {
    const pattern = new RegExp(`^${simplify(text).replaceAll('*', '.*')}$`);
    if (known.some((name) => pattern.test(simplify(name)))) return pattern;
    throw new Error(`No ${kind} is called "${text}". There are: ${[...new Set(known)].join(' | ')}`);
  });
  return (name) => patterns.some((pattern) => pattern.test(simplify(name)));
}

function takesPart(name, row, backend) {
  const { backends, features, onlyFor } = contenders[name];
  const { needs } = row.params;
  if (!backends.includes(backend)) return false;
  if (row.with) return row.with.includes(name);
  return needs ? features.includes(needs) : !onlyFor;
}

/** The rows that the options ask for, one for each backend, with their contenders and sizes. */
export function plan(options) {
  const isSuite = filter(
    'suite',
    options.suite?.includes('all') ? undefined : (options.suite ?? ['main']),
    Object.keys(suites),
  );
  const chosen = Object.entries(suites).filter(([name]) => isSuite(name));
  const isBackend = filter(
    'backend',
    options.backend,
    chosen.flatMap(([, suite]) => suite.backends),
  );
  const isWorkload = filter(
    'workload',
    options.workload,
    chosen.flatMap(([, { rows }]) => rows.map((row) => row.name)),
  );
  const definitions = chosen.flatMap(([, { rows }]) => rows).filter((row) => isWorkload(row.name));
  const isContender = filter('contender', options.contender, Object.keys(contenders));
  const canRun = (name) => isContender(name) && (options.kestrel || !contenders[name].usesOtherServer);

  const rows = chosen
    .flatMap(([suiteName, suite]) =>
      suite.backends.filter(isBackend).flatMap((backend) =>
        suite.rows
          .filter((row) => isWorkload(row.name) && (row.on ?? suite.backends).includes(backend))
          .map((row) => ({
            suite: suiteName,
            workload: row.name,
            backend,
            contenders: Object.keys(contenders).filter(
              (name) => canRun(name) && takesPart(name, row, backend) && !suite.omit?.(name, backend, row),
            ),
            params: { ...row.params, ...(options.quick && row.quick), ...options.set },
            seconds: options.seconds ?? (options.quick ? 0.25 : suite.seconds),
            runs: options.runs ?? (options.quick ? 1 : suite.runs),
          })),
      ),
    )
    .filter((row) => row.contenders.length > 0);
  if (rows.length === 0) throw new Error('No row matches all of these filters.');
  const unknown = Object.keys(options.set).find(
    (name) => name !== 'count' && !definitions.some((row) => name in row.params),
  );
  if (unknown) throw new Error(`No chosen workload has a parameter "${unknown}".`);
  return rows;
}
