import fastq from 'fastq';
import { PgBoss } from 'pg-boss';
import { crashOnError, POOL_SIZE } from './shared.mjs';

const POLICIES = { unique: 'exclusive', group: 'key_strict_fifo' };

let lastId = 0;
/** It orders a key's jobs from one insert by id, which is random unless given. */
const ascendingId = () => `00000000-0000-4000-8000-${String(++lastId).padStart(12, '0')}`;

export async function open({ url, params }) {
  const { concurrency, needs, mostlyIdle = false } = params;
  const boss = crashOnError(new PgBoss({ connectionString: url, max: POOL_SIZE, useListenNotify: mostlyIdle }));
  await boss.start();
  const db = boss.getDb();

  const jobOptions = (options) =>
    options && {
      ...(options.group && { id: ascendingId() }),
      ...(options.priority && { priority: options.priority }),
      ...(options.delay && { startAfter: new Date(Date.now() + options.delay) }),
      ...((options.key ?? options.group) && { singletonKey: options.key ?? options.group }),
      ...(options.transaction && { db: { executeSql: (text, values) => options.transaction.query(text, values) } }),
    };

  /** How many workers fetch, with which options, and what each does with a batch. */
  function plan(handler) {
    if (needs === 'batch') {
      return [concurrency, { batchSize: params.batchSize }, (jobs) => handler(jobs.map(({ data }) => data))];
    }
    if (needs === 'transactionalHandler') {
      return [
        concurrency,
        { transactional: true },
        ([job], tx) => handler(job.data, (...query) => tx.executeSql(...query)),
      ];
    }
    // It hands over whole batches, so the workload's concurrency is kept here.
    const lanes = fastq.promise(handler, concurrency);
    const workers = mostlyIdle ? 1 : 2;
    if (needs === 'retry' || needs === 'dead') {
      const resultOf = ({ id, data }) =>
        lanes.push(data).then(
          () => ({ id, status: 'completed' }),
          (output) => ({ id, status: 'failed', output }),
        );
      return [workers, { batchSize: 2000, perJobResults: true }, (jobs) => Promise.all(jobs.map(resultOf))];
    }
    return [
      workers,
      { batchSize: 2000 },
      async (jobs) => void (await Promise.all(jobs.map(({ data }) => lanes.push(data)))),
    ];
  }

  async function consumer(name, handler) {
    const [workers, options, onBatch] = plan(handler);
    // After a short batch a worker sleeps until its next poll. Where finishing a batch makes more work, it is woken.
    const eager = ['group', 'retry', 'transactionalHandler'].includes(needs);
    const polling = { burstWhenBatchFull: true, ...(!mostlyIdle && { pollingIntervalSeconds: 0.5 }) };
    const ids = [];
    const work = async (index) => {
      ids[index] = await boss.work(name, { ...options, ...polling }, (jobs, tx) => {
        if (eager) boss.notifyWorker(ids[index]);
        return onBatch(jobs, tx);
      });
    };
    return {
      start: () => Promise.all(Array.from({ length: workers }, (_, index) => work(index))),
      wake() {
        for (const id of ids) boss.notifyWorker(id);
      },
      stop: () => boss.offWork(name, { wait: true }),
    };
  }

  return {
    async queue(name) {
      const dead = `${name}_dead`;
      if (needs === 'dead') await boss.createQueue(dead);
      await boss.createQueue(name, {
        policy: POLICIES[needs] ?? 'standard',
        notify: mostlyIdle,
        ...(needs === 'dead' && { retryLimit: 0, deadLetter: dead }),
      });
      return {
        send: (body, options) => boss.send(name, body, jobOptions(options)),
        sendBatch: (bodies, optionsOf) =>
          boss.insert(
            name,
            bodies.map((data) => ({ data, ...jobOptions(optionsOf?.(data)) })),
          ),
        consumer: (handler) => consumer(name, handler),
        redrive: () => boss.redrive(dead, { limit: 2 ** 30 }),
        async size() {
          const count = "select count(*)::int from pgboss.job where name = $1 and state <= 'active'";
          return (await db.executeSql(count, [name])).rows[0].count;
        },
      };
    },
    async topic(name, queues) {
      for (const queue of queues) await boss.subscribe(name, queue);
      return { publish: (body) => boss.publish(name, body), close() {} };
    },
    close: () => boss.stop(),
  };
}
