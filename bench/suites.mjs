// Every row that the benchmark measures.
//
// A row has a `name`, the workload to `run` and its `params`. `on` narrows the suite's backends, and `with` names the
// contenders, which otherwise are all that have the feature in `params.needs`. `goal` is the ratio aimed at, to the
// fastest peer or to the one that `against` names. `share` compares the row with another row of the same contender.
import * as basic from './workloads/basic.mjs';
import * as features from './workloads/features.mjs';
import { idle } from './workloads/idle.mjs';
import * as load from './workloads/load.mjs';
import * as processes from './workloads/processes.mjs';

const row = (name, run, params, more) => ({
  name,
  run,
  params: { bytes: 200, callers: 64, concurrency: 64, ...params },
  ...more,
});
const goals = (redis, postgres, memory) => ({
  goal: { redis, postgres, memory },
  ...(!memory && { on: ['redis', 'postgres'] }),
});

const KIB = 1024;
const ALL = ['redis', 'postgres', 'kestrel', 'memory'];
const SERVERS = { on: ['redis', 'postgres', 'kestrel'] };
const NOT_KESTREL = { on: ['redis', 'postgres', 'memory'] };
const POSTGRES = { on: ['postgres'] };
const ALONE = { with: ['Ackord'] };

const main = [
  row('drain', basic.drain, {}, goals(6, 3, 0.5)),
  row('drain, 1 KiB', basic.drain, { bytes: KIB }, goals(4, 2.5)),
  row('drain 5 ms', basic.drain, { handlerMs: 5, concurrency: 500, least: 500 }, goals(2.5, 1.7)),
  row('flood', basic.flood, {}, goals(5, 25, 0.8)),
  row('send', basic.send, {}, goals(2, 30)),
  row('bulk', basic.bulk, { least: 1000 }, goals(2, 2.5)),
  row('serial', basic.send, { callers: 1, least: 50 }, goals(1, 1.5)),
  row('latency', basic.latency, { mostlyIdle: true, least: 20 }, { ...goals(1, 1.3), unit: 'ms' }),
];

const GROUPS = { needs: 'group', count: 100_000, warmUp: 1000, timeLimit: 1.5 };
const grouped = (share) => ({ goal: 2, share, quick: { count: 5000, timeLimit: 0.3 } });
const THIRD_OF_DRAIN = { of: 'plain drain', goal: 0.33 };

const feature = [
  row('plain drain', basic.drain, {}, ALONE),
  row('priority', features.priority, { needs: 'priority' }, { goal: 2, against: 'BullMQ' }),
  row('deduplication', features.deduplication, { needs: 'unique' }, { goal: 2, against: 'BullMQ' }),
  row('rate limit', basic.drain, { needs: 'rateLimit', perSecond: 1_000_000 }, { goal: 2 }),
  row('batch handler', features.batches, { needs: 'batch', batchSize: 100, concurrency: 10, least: 1000 }, { goal: 2 }),
  row(
    'transactional send',
    features.transactionalSend,
    { needs: 'transaction' },
    { ...POSTGRES, goal: 1.5, against: 'pg-boss' },
  ),
  row(
    'transactional handler',
    features.transactionalDrain,
    { needs: 'transactionalHandler', concurrency: 8, least: 50 },
    { ...POSTGRES, goal: 2 },
  ),
  row('100 groups', features.groups, { ...GROUPS, groups: 100 }, grouped(THIRD_OF_DRAIN)),
  row('100,000 groups', features.groups, { ...GROUPS, groups: 100_000 }, grouped({ of: '100 groups', goal: 1 })),
  row(
    '100 groups behind a giant',
    features.groups,
    { ...GROUPS, groups: 100, count: 125_000, giantShare: 0.8 },
    grouped({ of: '100 groups' }),
  ),
];

const ofDrain = { share: { of: 'plain drain' } };
const ofFlood = { share: { of: 'plain flood' } };
const large = (bytes) => ({ bytes, least: 8, most: 2 ** 28 / bytes });
const COMMAND = { needs: 'ackord', count: 50_000 };

const wide = [
  row('plain drain', basic.drain, {}, ALONE),
  row('plain flood', basic.flood, {}, ALONE),
  row('drain, 20 bytes', basic.drain, { bytes: 20 }),
  row('drain, 64 KiB', basic.drain, large(64 * KIB)),
  row('drain, 1 MiB', basic.drain, large(KIB * KIB)),
  row('send, 64 KiB', basic.send, large(64 * KIB), SERVERS),
  row('drain, concurrency 1', basic.drain, { concurrency: 1 }),
  row('drain, concurrency 10', basic.drain, { concurrency: 10 }),
  row('drain, 4 processes', processes.drainElsewhere, { processes: 4, least: 500 }, SERVERS),
  row('drain, store 1 ms away', basic.drain, { distanceMs: 1 }, SERVERS),
  row('send, store 1 ms away', basic.send, { distanceMs: 1 }, SERVERS),
  row('delayed bulk', features.delayedBulk, { needs: 'delay', least: 1000 }),
  row('delayed drain', features.delayedDrain, { needs: 'delay', least: 1000 }, ofDrain),
  row('retries', features.retries, { needs: 'retry' }, ofDrain),
  row('dead letters', features.deadLetters, { needs: 'dead', step: 'die' }, ofDrain),
  row('redrive', features.deadLetters, { needs: 'dead', step: 'redrive', count: 5000, warmUp: 200 }),
  row('topic', features.topic, { needs: 'topic' }),
  row(
    'process isolation',
    basic.drain,
    { needs: 'isolation', concurrency: 4, count: 30_000, timeLimit: 2 },
    { quick: { count: 1000 } },
  ),
  row('flood, schema', basic.flood, { needs: 'ackord', through: 'schema' }, ofFlood),
  row('flood, telemetry', basic.flood, { needs: 'ackord', through: 'telemetry' }, ofFlood),
  row('drain, inversify', basic.drain, { needs: 'ackord', through: 'inversify' }, ofDrain),
  row(
    'drain, inversify per message',
    basic.drain,
    { needs: 'ackord', through: 'inversify', perMessage: true },
    ofDrain,
  ),
  row('ackord send --file', processes.commandSend, COMMAND, { ...SERVERS, quick: { count: 2000 } }),
  row('ackord move', processes.commandMove, COMMAND, { ...SERVERS, quick: { count: 2000 } }),
];

const BACKLOG = { processes: 1, warmUp: 30_000, timeLimit: 10, timesStats: true };
const backlog = (name, params, more) =>
  row(
    name,
    processes.drainElsewhere,
    { ...BACKLOG, ...params },
    { ...ALONE, ...more, quick: { count: params.count / 50, warmUp: 500 } },
  );

const scale = [
  backlog('backlog of 100,000', { count: 100_000 }),
  backlog(
    'backlog of a million, a million delayed',
    { count: 1_000_000, delayedShare: 1 },
    { share: { of: 'backlog of 100,000', goal: 0.8 } },
  ),
  backlog(
    "backlog of a million, on npm's Node",
    { count: 1_000_000, node: process.env.ACKORD_BENCH_NPM_NODE },
    SERVERS,
  ),
  row(
    '100 idle queues',
    idle,
    { needs: 'idle', mostlyIdle: true, concurrency: 10, count: 100, settleMs: 1500, watchMs: 5000 },
    { ...SERVERS, unit: 'calls/s', quick: { count: 10, settleMs: 100, watchMs: 1000 } },
  ),
  row('start to first send', processes.firstSend, { count: 3, callers: 1 }, { unit: 'ms', quick: { count: 1 } }),
];

const adapter = (goal) => ({ with: ['Ackord', 'sockets'], goal });
const server = (goal) => ({ with: ['sockets', 'sockets, other server'], on: ['kestrel-nosync'], goal });

const kestrel = [
  row('send', basic.send, { bytes: KIB }, adapter(2)),
  row('drain', basic.drain, { bytes: KIB }, adapter(0.8)),
  row('set, 100 connections', basic.send, { bytes: KIB, callers: 100 }, server(1)),
  row('get, 100 connections', basic.drain, { bytes: KIB, concurrency: 100 }, server(1)),
  row('set, pipelined', basic.bulk, { bytes: KIB, least: 1000 }, server(2)),
  row('get, pipelined', basic.drain, { bytes: KIB, concurrency: 1, pipeline: 100, least: 1000 }, server(2)),
];

/** The parameters are the defaults of Kestrel's own programs, but for the kills, and for packing's 100 cycles. */
const loadTest = (name, run, params, quick) =>
  row(name, run, { needs: 'reader', bytes: KIB, callers: 1, readers: 1, getOptions: '', ...params }, { quick });

const loadTests = [
  loadTest('put-many', load.putMany, { count: 10_000, callers: 100, readers: 10 }, { count: 300 }),
  loadTest(
    'many-clients',
    load.manyClients,
    { count: 100, bytes: 751, readers: 100, pauseMs: 100, killShare: 0.1, getOptions: '/t=1000/open' },
    { count: 20, readers: 10, pauseMs: 2 },
  ),
  loadTest('flood', load.flood, { count: 10_000 }, { count: 100 }),
  loadTest(
    'packing',
    load.packing,
    { count: 25_000, cycles: 1, pauseMs: 1000, getOptions: '/t=1000' },
    { count: 40, cycles: 2, pauseMs: 1 },
  ),
  loadTest(
    'leaky-reader',
    load.leakyReader,
    { count: 1000, bytes: 8, dropShare: 0.01, abandonMs: 5000, getOptions: '/t=100/open' },
    { count: 200, abandonMs: 300 },
  ),
];

/** To save time. In the main suite's drains, the other peers are many times faster than BullMQ on PostgreSQL. */
const slowestOnPostgres = (contender, backend, { name }) =>
  contender === 'BullMQ' && backend === 'postgres' && /drain|retries/.test(name);

/** `seconds` is how long a measured round should last, and `runs` how many processes give a median. */
export const suites = {
  main: { rows: main, backends: ['redis', 'postgres', 'memory'], seconds: 1, runs: 3 },
  features: { rows: feature, backends: NOT_KESTREL.on, seconds: 0.7, runs: 3 },
  wide: { rows: wide, backends: ALL, seconds: 0.4, runs: 1, omit: slowestOnPostgres },
  scale: { rows: scale, backends: ALL, seconds: 1, runs: 1 },
  kestrel: { rows: kestrel, backends: ['kestrel', 'kestrel-nosync'], seconds: 0.5, runs: 3 },
  load: { rows: loadTests, backends: ALL, seconds: 1, runs: 1, compares: false },
};
