import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { contenders } from './contenders/index.mjs';
import { startChild } from './harness/child.mjs';
import { plan } from './harness/plan.mjs';
import { startRelay } from './harness/relay.mjs';
import { startStore } from './harness/stores.mjs';
import { parseOptions, USAGE } from './options.mjs';
import { describeMachine, record } from './report/page.mjs';
import { describeRun, suiteTables } from './report/tables.mjs';

let options;
let rows;
try {
  options = parseOptions(process.argv.slice(2));
  rows = plan(options);
} catch (error) {
  console.error(`${error.message}\n\n${USAGE}`);
  process.exit(2);
}
if (options.help) {
  console.log(USAGE);
  process.exit(0);
}

const profileFolder = options.profile && join(import.meta.dirname, '.cache/profiles');
if (profileFolder) mkdirSync(profileFolder, { recursive: true });
/** A trial that hangs must not cost the rest of the run. Sizes that the caller chose get no limit. */
const timeout = Object.keys(options.set).length > 0 || options.seconds ? undefined : 240_000;

async function runTrial(row, contender, store, earlier) {
  const isOther = contenders[contender].usesOtherServer;
  const url = isOther ? `kestrel://${options.kestrel}` : await store.fresh();
  const relay = row.params.distanceMs && (await startRelay(url, { delayMs: row.params.distanceMs }));
  const label = `${row.backend} ${row.workload} ${contender}`.replace(/\W+/g, '-');
  const trial = {
    ...row,
    contender,
    url: relay?.url ?? url,
    serverPid: isOther ? undefined : store.pid,
    knownRate: earlier?.count / earlier?.seconds || undefined,
    profile: profileFolder && join(profileFolder, `${label}.cpuprofile`),
  };
  const child = startChild(new URL('./harness/trial.mjs', import.meta.url), trial, { timeout });
  const result = await child.next().catch((error) => ({ failure: error.message }));
  await child.ended;
  relay?.close();
  return result;
}

/** Contenders take turns, and a different one goes first in each run. */
async function runRow(row, store) {
  const results = Object.fromEntries(row.contenders.map((name) => [name, []]));
  for (let run = 0; run < row.runs; run++) {
    for (const index of row.contenders.keys()) {
      const contender = row.contenders[(index + run) % row.contenders.length];
      const result = await runTrial(row, contender, store, results[contender].at(-1));
      results[contender].push(result);
      if (result.failure) process.exitCode = 1;
      console.error(describeRun(row, contender, result));
    }
  }
  return { suite: row.suite, backend: row.backend, workload: row.workload, results };
}

for (const [suite, suiteRows] of Map.groupBy(rows, (row) => row.suite)) {
  const started = performance.now();
  const measured = [];
  for (const [backend, backendRows] of Map.groupBy(suiteRows, (row) => row.backend)) {
    const store = await startStore[backend]({ profileFolder });
    try {
      for (const row of backendRows) {
        measured.push({ ...(await runRow(row, store)), machine: describeMachine(), server: store.version });
      }
    } finally {
      await store.stop();
    }
  }
  console.error(`The ${suite} suite took ${Math.round((performance.now() - started) / 1000)} s.`);
  console.log(`\n## ${suite}\n\n${suiteTables(measured)}\n`);
  if (options.write) record(measured);
}
