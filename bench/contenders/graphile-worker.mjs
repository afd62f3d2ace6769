import { Logger, makeWorkerUtils, runTaskList } from 'graphile-worker';
import pg from 'pg';
import { crashOnError, POOL_SIZE } from './shared.mjs';

export async function open({ url, params }) {
  const pgPool = crashOnError(new pg.Pool({ connectionString: url, max: POOL_SIZE })).on('connect', crashOnError);
  const logger = new Logger(() => (level, message) => level === 'error' && console.error(message));
  const utils = await makeWorkerUtils({ pgPool, logger });
  await utils.migrate();
  const worker = {
    concurrentJobs: params.concurrency,
    localQueue: { size: 2000 },
    completeJobBatchDelay: 0,
    failJobBatchDelay: 0,
  };
  const specOf = (options) =>
    options && {
      priority: options.priority,
      ...(options.delay && { runAt: new Date(Date.now() + options.delay) }),
      ...(options.key && { jobKey: options.key, jobKeyMode: 'unsafe_dedupe' }),
    };

  // One pool of workers serves all the consumers that are started together, as it would in an application.
  let tasks = {};
  let pool;
  async function stop() {
    const stopping = pool;
    [tasks, pool] = [{}, undefined];
    await stopping?.gracefulShutdown();
    await stopping?.promise;
  }

  return {
    async queue(identifier) {
      return {
        send: (body, options) =>
          options?.transaction
            ? options.transaction.query('select 1 from graphile_worker.add_job($1, $2)', [identifier, body])
            : utils.addJob(identifier, body, specOf(options)),
        sendBatch: (bodies, optionsOf) =>
          utils.addJobs(bodies.map((payload) => ({ identifier, payload, ...specOf(optionsOf?.(payload)) }))),
        async consumer(handler) {
          tasks[identifier] = (payload) => handler(payload);
          return {
            start() {
              pool ??= runTaskList({ logger, noHandleSignals: true, preset: { worker } }, tasks, pgPool);
            },
            stop,
          };
        },
        async size() {
          const count = 'select count(*)::int from graphile_worker.jobs where task_identifier = $1';
          return (await pgPool.query(count, [identifier])).rows[0].count;
        },
      };
    },
    async close() {
      await utils.release();
      await pgPool.end();
    },
  };
}
