import { AckordError, type Context, defineMessage, PermanentError, type Transaction, untyped } from '@ackord/core';
import { casesOf } from '../case.ts';
import { equal, fails, labels, onceEach } from '../harness/checks.ts';
import { Gate } from '../harness/inbox.ts';
import { join, type Peer } from '../harness/peer.ts';
import { bodies } from '../harness/store.ts';
import { QUEUE, type Trial } from '../harness/trial.ts';

const Payment = defineMessage<string>('payment');

/** A table of the application's own, dropped when the case ends. */
async function openLedger(t: Trial) {
  const app = await t.openConnection();
  await app.query(`CREATE TABLE ${t.namespace} (body text)`);
  t.onEnd(() => app.query(`DROP TABLE ${t.namespace}`));
  return {
    write: (transaction: Transaction, body: string) =>
      transaction.query(`INSERT INTO ${t.namespace} VALUES ('${body}')`),
    read: async () => bodies<string>((await app.query(`SELECT body FROM ${t.namespace}`)).rows),
  };
}

type Ledger = Awaited<ReturnType<typeof openLedger>>;

/** Consumes with a handler that writes a row and sends a receipt, both marked with `mark`, and then does `rest`. */
function consumePayments(
  peer: Peer,
  ledger: Ledger,
  rest: (attempt: number, context: Context) => unknown,
  options = {},
  mark = '',
) {
  const handler = Payment.transactionalHandler(async ({ body, attempt }, context) => {
    await ledger.write(context.transaction, `${mark}${body}#${attempt}`);
    await context.send('receipts', untyped(`${mark}${body}#${attempt}`));
    await rest(attempt, context);
  });
  return peer.client.consume(QUEUE, [handler], { backoff: 0, ...options });
}

async function expectCommitted(peer: Peer, ledger: Ledger, expected: string[]): Promise<void> {
  await peer.settled();
  onceEach(await ledger.read(), expected, 'the rows');
  const receipts = await peer.consume(undefined, {}, 'receipts');
  await peer.settled({}, 'receipts');
  onceEach(receipts.bodies, expected, 'the messages sent');
}

export const transactionCases = casesOf({ law: 21, needs: ['transactions'] }, [
  {
    title: 'a send exists only if its transaction commits, and while that is open it blocks no consumer',
    async run(t) {
      const [peer, transaction] = [await join(t), await t.openConnection()];
      const seen = await peer.consume(undefined, { concurrency: 1 });
      await transaction.query('BEGIN');
      await peer.sendAll(['rolled', 'back'], { transaction });
      await transaction.query('ROLLBACK');
      await transaction.query('BEGIN');
      await peer.send('awaited', { transaction });
      await peer.send('outside');
      await seen.expect(['outside'], 'the deliveries while the transaction is open');
      await Promise.all([peer.send('not awaited', { transaction }), transaction.query('COMMIT')]);
      await seen.expect(['outside', 'awaited', 'not awaited']);
      await peer.settled();
    },
  },
  {
    title: 'a send that was not awaited is still rolled back with its transaction',
    async run(t) {
      const [peer, transaction] = [await join(t), await t.openConnection()];
      await transaction.query('BEGIN');
      await Promise.allSettled([peer.send('a', { transaction }), transaction.query('ROLLBACK')]);
      await peer.send('marker');
      await peer.settled({ ready: 1 });
    },
  },
  {
    title: 'a pool is refused as a transaction',
    async run(t) {
      const [peer, app] = [await join(t), await t.openConnection()];
      const pool = { query: app.query.bind(app), totalCount: 1 };
      await fails(() => peer.send('a', { transaction: pool as never }), AckordError, 'a send with a pool');
      await peer.settled();
    },
  },
  {
    title: 'publish stores every copy with the transaction, or none',
    async run(t) {
      const [peer, transaction] = [await join(t, { routes: { payment: [QUEUE, 'audit'] } }), await t.openConnection()];
      for (const end of ['ROLLBACK', 'COMMIT']) {
        await transaction.query('BEGIN');
        await peer.client.publish(Payment(end), { transaction });
        await transaction.query(end);
      }
      for (const queue of [QUEUE, 'audit']) {
        await peer.settled({ ready: 1 }, queue);
        await (await peer.consume(undefined, {}, queue)).expect(['COMMIT']);
      }
    },
  },
  {
    title: "a handler's writes, sends and ack commit together or not at all, on more consumers than connections",
    async run(t) {
      const ledger = await openLedger(t);
      const peer = await join(t);
      const failFirst = (attempt: number) => (attempt === 1 ? Promise.reject(new Error('Again')) : t.sleep(5));
      for (const each of [peer, await join(t)]) await consumePayments(each, ledger, failFirst, { concurrency: 25 });
      await peer.producer.sendBatch(labels(60).map((body) => Payment(body)));
      await expectCommitted(
        peer,
        ledger,
        labels(60).map((body) => `${body}#2`),
      );
    },
  },
  {
    title: 'a handler that defers, even if it catches that, or fails for good commits nothing',
    async run(t) {
      const ledger = await openLedger(t);
      const peer = await join(t);
      let runs = 0;
      await consumePayments(peer, ledger, async (_, context) => {
        if (++runs === 2) throw new PermanentError('Never');
        await fails(() => context.defer(1), Error, 'defer');
      });
      await peer.producer.send(Payment('a'));
      await peer.settled({ dead: 1 });
      equal(await ledger.read(), [], 'the rows');
      await peer.settled({}, 'receipts');
    },
  },
  {
    title: 'a handler that times out commits nothing, though it returns later',
    timed: true,
    async run(t) {
      const ledger = await openLedger(t);
      const peer = await join(t);
      const gate = new Gate(t);
      await consumePayments(peer, ledger, (attempt) => (attempt === 1 ? gate.wait() : gate.open()), { timeout: 400 });
      await peer.producer.send(Payment('a'));
      await expectCommitted(peer, ledger, ['a#2']);
    },
  },
  {
    title: 'a handler whose message went to another consumer commits nothing',
    needs: ['lapses'],
    async run(t) {
      const ledger = await openLedger(t);
      const [old, heir] = [await join(t), await join(t)];
      await old.producer.send(Payment('a'));
      old.line.faults.claim = (queue, request) => {
        old.line.faults.claim = async () => ({ records: [], now: Date.now() });
        return old.line.inner.claim(queue, { ...request, lease: 200 });
      };
      const gate = new Gate(t);
      const consumer = await consumePayments(old, ledger, gate.wait, {}, 'old ');
      await old.heard('started');
      await heir.settled({ ready: 1 });
      await consumePayments(heir, ledger, () => {});
      await heir.heard('acked');
      gate.open();
      await consumer.stop();
      await expectCommitted(heir, ledger, ['a#1']);
    },
  },
]);
