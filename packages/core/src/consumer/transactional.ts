import type { Transaction } from '../adapter/capabilities.ts';
import { Deferred } from '../errors.ts';
import type { Attempt, Step } from './attempt.ts';
import { TransactionContext } from './context.ts';
import type { HandlerFunction, TransactionalContext } from './handler.ts';
import { RELEASE } from './verdict.ts';

/** Runs a handler so that its writes, its sends and its acknowledgement commit together or not at all. */
export function inTransaction(handle: HandlerFunction<unknown, TransactionalContext>): Step {
  const work = async (attempt: Attempt, transaction: Transaction) => {
    attempt.signal.throwIfAborted();
    await handle(attempt.message, new TransactionContext(attempt, transaction));
    const failure = await attempt.fulfil();
    if (attempt.foregone) throw new Deferred('The message was deferred');
    if (failure?.kind === 'fail') throw failure.error;
    if (attempt.workplace.runtime.clock.now() > attempt.deadline) attempt.timeOut();
    attempt.signal.throwIfAborted();
    attempt.hold.state = 'settling';
  };

  return async (attempt) => {
    const { hold } = attempt;
    const { holder } = hold;
    const transactions = holder.store.require('transactions', 'A transactional handler');
    try {
      const status = await transactions.run(
        holder.queue,
        hold.record.receipt,
        (tx) => work(attempt, tx),
        attempt.signal,
      );
      // If the commit did get through, the release finds nothing; if not, the message runs again.
      if (status === 'unknown') return attempt.decide(RELEASE);
      attempt.decide({ kind: 'ended' });
      holder.end(hold, status);
      holder.ended();
    } catch (error) {
      if (!attempt.verdict) hold.state = 'held';
      throw error;
    }
  };
}
