import type { Transaction } from '../adapter/capabilities.ts';
import { ignore } from '../async.ts';
import { parseDelayOrDate, parseDuration } from '../duration.ts';
import { ClosedError, Deferred, UsageError } from '../errors.ts';
import type { Outgoing, SendOptions, SendResult } from '../message/outgoing.ts';
import { checkQueueName } from '../names.ts';
import { checkOptions } from '../options.ts';
import { mergeOptions } from '../producer/draft.ts';
import { QueueProducer } from '../producer/producer.ts';
import type { Attempt } from './attempt.ts';
import type { Context } from './handler.ts';

export function lateSend(queue: string): ClosedError {
  return new ClosedError(`context.send to "${queue}" came after its handler had returned, so it was not sent`);
}

/** Its members are getters, so that they can be destructured and cost nothing until they are used. */
export abstract class BaseContext implements Context {
  abstract readonly signal: AbortSignal;

  /** The attempts that it acts on. */
  protected abstract attempts(): readonly Attempt[];

  /** Those of them that a deferral decides. */
  protected undecided(): readonly Attempt[] {
    return this.attempts();
  }

  /** Makes their verdicts wait for a send. */
  protected oblige(sent: Promise<unknown>): void {
    for (const attempt of this.attempts()) attempt.oblige(sent);
  }

  protected sendOptions(_queue: string, options: SendOptions | undefined): SendOptions | undefined {
    return options;
  }

  get defer(): Context['defer'] {
    return (when, options = {}) => {
      checkOptions(options, ['throttle'], 'defer');
      const now = this.attempts()[0]?.hold.holder.store.now() ?? 0;
      const timing = parseDelayOrDate(when, now);
      for (const attempt of this.undecided()) {
        if (options.throttle) {
          if (!attempt.throttle)
            throw new UsageError('throttle holds back a key of a rateLimit, and there is none here');
          attempt.oblige(attempt.throttle(timing.at ?? now + (timing.delay ?? 0)));
        }
        attempt.foregone ??= { kind: 'defer', timing };
      }
      throw new Deferred('The message was deferred');
    };
  }

  get extendTimeout(): Context['extendTimeout'] {
    return (duration) => {
      const extra = parseDuration(duration, 'The extension');
      for (const attempt of this.attempts()) attempt.deadline += extra;
    };
  }

  get send(): Context['send'] {
    return (queue, message, options) => {
      const sent = this.#send(this.attempts(), queue, message, options);
      // The attempt answers for a failure that the handler does not await.
      sent.catch(ignore);
      this.oblige(sent);
      return sent;
    };
  }

  async #send(
    attempts: readonly Attempt[],
    queue: string,
    message: Outgoing,
    options?: SendOptions,
  ): Promise<SendResult> {
    const live = attempts.find((attempt) => !attempt.verdict);
    if (live) {
      const producer = new QueueProducer(live.workplace.runtime, checkQueueName(queue));
      return producer.send(message, this.sendOptions(queue, options));
    }
    const [first] = attempts;
    if (first?.abortReason) throw first.abortReason;
    const error = lateSend(queue);
    first?.workplace.runtime.events.report(error);
    throw error;
  }
}

/** The context of one message. */
export class AttemptContext extends BaseContext {
  readonly #attempt: Attempt;

  constructor(attempt: Attempt) {
    super();
    this.#attempt = attempt;
  }

  get signal(): AbortSignal {
    return this.#attempt.signal;
  }

  protected attempts(): readonly Attempt[] {
    return [this.#attempt];
  }
}

/** The context of one message within its transaction. */
export class TransactionContext extends AttemptContext {
  readonly transaction: Transaction;

  constructor(attempt: Attempt, transaction: Transaction) {
    super(attempt);
    this.transaction = transaction;
  }

  protected override sendOptions(queue: string, options: SendOptions | undefined): SendOptions | undefined {
    const [{ workplace, hold }] = this.attempts() as [Attempt];
    if (workplace.runtime.storeFor(queue) !== hold.holder.store) {
      throw new UsageError(`"${queue}" is on another backend, so a send to it cannot join this handler's transaction`);
    }
    return mergeOptions({ transaction: this.transaction }, options);
  }
}
