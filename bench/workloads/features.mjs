import assert from 'node:assert/strict';
import { Tally } from '../harness/tally.mjs';
import { bulk, drain } from './basic.mjs';
import {
  analyze,
  connectPostgres,
  consumeAll,
  consumerOf,
  expectSize,
  fill,
  inAnHour,
  inParallel,
  runSql,
} from './steps.mjs';

export const priority = (context) => drain({ ...context, optionsOf: ({ n }) => ({ priority: 1 + (n % 10) }) });

export const delayedBulk = (context) => bulk({ ...context, optionsOf: inAnHour });

/** Drains messages that were delayed, and have all fallen due. */
export const delayedDrain = (context) => drain({ ...context, optionsOf: () => ({ delay: 200 }), settleMs: 250 });

/** One message in ten fails its first attempt, and is retried without backoff. */
export function retries(context) {
  const failed = new Set();
  const handlerOf =
    (tally) =>
    async ({ n }) => {
      if (n % 10 !== 0 || failed.has(n)) return tally.add(n);
      failed.add(n);
      throw new Error('the first attempt fails');
    };
  return drain({ ...context, handlerOf });
}

export function batches(context) {
  const handlerOf = (tally) => async (bodies) => {
    assert.ok(bodies.length <= context.batchSize, `a batch had ${bodies.length} messages`);
    for (const { n } of bodies) tally.add(n);
  };
  return drain({ ...context, handlerOf });
}

/** Every message fails and becomes a dead letter; all are redriven; then they succeed. `step` says which is timed. */
export async function deadLetters(context) {
  const { sender, name, count, timed, trial, step } = context;
  const queue = await sender.queue(name);
  await fill(queue, context);
  await analyze(trial);
  const failures = new Tally(count);
  const failing = await consumerOf(context, async ({ n }) => {
    failures.add(n);
    throw new Error('this message always fails');
  });
  const run = (which, work) => (which === step ? timed(work) : work());
  const dying = await run('die', () => consumeAll(failing, failures));
  failures.verify(await queue.size());
  await analyze(trial);
  const redriving = await run('redrive', () => queue.redrive());
  await expectSize(queue, count);
  return { ...(step === 'redrive' ? redriving : dying), count };
}

/** Callers send every key twice, and only the first is kept. */
export async function deduplication({ sender, name, count, callers, bodyOf, timed }) {
  const queue = await sender.queue(name);
  const time = await timed(() =>
    inParallel(callers, count, (n) => queue.send(bodyOf(n), { key: `${name}_${n >> 1}` })),
  );
  await expectSize(queue, Math.ceil(count / 2));
  return { ...time, count };
}

/**
 * Drains messages that take turns among `groups`, and checks each group's order. The first `giantShare` of them are in
 * one more group, and then the run ends with the last of the others.
 */
export async function groups(context) {
  const { count, groups: groupCount, giantShare = 0 } = context;
  const giant = Math.floor(count * giantShare);
  const groupOf = (n) => (n < giant ? groupCount : n % groupCount);
  const latest = new Int32Array(groupCount + 1).fill(-1);
  let overtaken = 0;
  let others = count - giant;
  const handlerOf =
    (tally) =>
    async ({ n }) => {
      if (n < latest[groupOf(n)]) overtaken++;
      latest[groupOf(n)] = n;
      tally.add(n);
      if (n >= giant && --others === 0) tally.giveUp();
    };
  const result = await drain({ ...context, handlerOf, optionsOf: ({ n }) => ({ group: `group${groupOf(n)}` }) });
  assert.equal(overtaken, 0, `${overtaken} messages were overtaken within their group`);
  return result;
}

/** Callers each await single publishes to a topic that three queues take. */
export async function topic({ sender, name, count, callers, bodyOf, timed }) {
  const names = ['a', 'b', 'c'].map((suffix) => `${name}_${suffix}`);
  const queues = [];
  for (const each of names) queues.push(await sender.queue(each));
  const { publish, close } = await sender.topic(name, names);
  const time = await timed(() => inParallel(callers, count, (n) => publish(bodyOf(n))));
  await close();
  for (const queue of queues) await expectSize(queue, count);
  return { ...time, count };
}

/** Gives `workload` the statement that inserts a row, and checks that there is one row for each message afterwards. */
async function withTable({ name, trial }, workload) {
  await runSql(trial.url, `create table ${name} (n int primary key)`);
  const result = await workload(`insert into ${name} values ($1)`);
  const { rows } = await runSql(trial.url, `select count(*)::int from ${name}`);
  assert.equal(rows[0].count, result.count, `${result.count} messages wrote ${rows[0].count} rows`);
  return result;
}

/** Connections that each commit a row and a message together. */
export const transactionalSend = (context) =>
  withTable(context, async (insert) => {
    const { sender, name, count, callers, bodyOf, timed, trial } = context;
    const queue = await sender.queue(name);
    const connections = await connectPostgres(trial.url, callers);
    const commitOne = async (n, transaction) => {
      await transaction.query('begin');
      await transaction.query(insert, [n]);
      await queue.send(bodyOf(n), { transaction });
      await transaction.query('commit');
    };
    // A new connection spends its first statements loading catalogs and plans.
    await Promise.all(
      connections.map(async (transaction) => {
        await transaction.query('begin');
        await transaction.query(insert.replace('$1', 'pg_backend_pid()'));
        await queue.send(bodyOf(0), { transaction });
        await transaction.query('rollback');
      }),
    );
    const time = await timed(() => inParallel(callers, count, (n, caller) => commitOne(n, connections[caller])));
    await Promise.all(connections.map((connection) => connection.end()));
    await expectSize(queue, count);
    return { ...time, count };
  });

/** Drains with a handler whose row commits with its message's ack. */
export const transactionalDrain = (context) =>
  withTable(context, (insert) => {
    const handlerOf =
      (tally) =>
      async ({ n }, query) => {
        await query(insert, [n]);
        tally.add(n);
      };
    return drain({ ...context, handlerOf });
  });
