import type { Timing } from '../adapter/contract.ts';
import { ignore } from '../async.ts';
import { parseDuration } from '../duration.ts';
import { isPermanent } from '../errors.ts';
import { type Details, type StoredFailure, summarize, writeEnvelope } from '../message/envelope.ts';
import type { FailureReason } from '../message/message.ts';
import { amend, type Parcel, toFailure, toRecord } from '../message/parcel.ts';
import { deadQueueOf } from '../names.ts';
import { checkSynchronous } from '../options.ts';
import type { Hold } from '../store/hold.ts';
import type { Attempt } from './attempt.ts';
import { defaultBackoff } from './settings.ts';

/** How an attempt ends. */
export type Verdict =
  | { readonly kind: 'ack' }
  | { readonly kind: 'fail'; readonly error: unknown }
  | { readonly kind: 'defer'; readonly timing: Timing }
  /** With no `error`, the dead letter keeps that of the attempt before. */
  | { readonly kind: 'bury'; readonly reason: FailureReason; readonly error?: unknown }
  | { readonly kind: 'release' }
  /** The hold is over already: lost, or removed by a transaction. */
  | { readonly kind: 'ended' };

export const ACK: Verdict = { kind: 'ack' };
export const EXPIRED: Verdict = { kind: 'bury', reason: 'expired' };
export const RELEASE: Verdict = { kind: 'release' };

/** Thrown in place of calling a handler, for a body that is not fit for it. */
export class Unfit extends Error {
  constructor(cause: unknown) {
    super('The message is invalid', { cause });
  }
}

const FIRST_BURIAL_PAUSE = 500;
const LONGEST_BURIAL_PAUSE = 30_000;

/** Has the store do what a verdict says, and prepares the event that tells of it. */
export function carryOut(attempt: Attempt, verdict: Verdict): void {
  const { hold } = attempt;
  if (verdict.kind === 'ack') hold.holder.remove(hold);
  else if (verdict.kind === 'fail') fail(attempt, verdict.error);
  else if (verdict.kind === 'defer') defer(attempt, verdict.timing);
  else if (verdict.kind === 'bury') void bury(attempt, verdict.reason, verdict.error);
  else if (verdict.kind === 'release') {
    attempt.announce = ignore;
    hold.holder.release(hold);
  }
}

/** Puts a held message back with some details changed. */
export function putBack(hold: Hold, parcel: Parcel, changes: Details, { delay, at }: Timing): void {
  // An envelope that this release cannot read is left as it is, for one that can.
  const { body } = parcel.problem ? hold.record : parcel;
  const envelope = parcel.problem ? hold.record.envelope : writeEnvelope(amend(parcel, changes).envelope);
  hold.holder.putBack(hold, { id: parcel.id, envelope, body, delay, at });
}

function numberOf({ parcel }: Attempt): number {
  return parcel.envelope.details.attempt ?? 1;
}

function fail(attempt: Attempt, error: unknown): void {
  const { settings, runtime } = attempt.workplace;
  const number = numberOf(attempt);
  if (error instanceof Unfit) return void bury(attempt, 'invalid', error.cause);
  if (isPermanent(error)) return void bury(attempt, 'permanent', error);
  if (number >= (attempt.parcel.envelope.details.maxAttempts ?? settings.maxAttempts)) {
    return void bury(attempt, 'exhausted', error ?? String(error));
  }
  let delayMs: number;
  try {
    delayMs = parseDuration(checkSynchronous(settings.backoff(number, error), 'backoff'), 'What backoff returns');
  } catch (mistake) {
    runtime.events.report(mistake);
    delayMs = Math.ceil(defaultBackoff(number));
  }
  attempt.announce = () => runtime.events.emit('retried', { message: attempt.message, error, delayMs });
  putBack(
    attempt.hold,
    attempt.parcel,
    { attempt: number + 1, error: summarize(error) },
    { delay: delayMs || undefined },
  );
}

function defer(attempt: Attempt, timing: Timing): void {
  const { hold, parcel, workplace } = attempt;
  const delayMs = timing.at === undefined ? (timing.delay ?? 0) : Math.max(0, timing.at - hold.holder.store.now());
  attempt.announce = () => workplace.runtime.events.emit('deferred', { message: attempt.message, delayMs });
  putBack(hold, parcel, { attempt: numberOf(attempt) }, timing);
}

/** Copies the message to its dead-letter queue, and removes it only once the copy is confirmed. */
async function bury(attempt: Attempt, reason: FailureReason, error: unknown): Promise<void> {
  const { hold, parcel, workplace } = attempt;
  const { holder } = hold;
  const { events, outbox } = workplace.runtime;
  const { details } = parcel.envelope;
  const failure: StoredFailure = details.dying ?? {
    reason,
    queue: holder.queue,
    at: holder.store.now(),
    attempts: numberOf(attempt),
    error: error === undefined ? details.error : summarize(error),
  };
  // A holder that has lost the message must not bury what another may be handling.
  if (!(await holder.confirm(hold))) return;
  const letter = amend(parcel, {
    failure,
    attempt: undefined,
    error: undefined,
    dying: undefined,
    expiresAt: undefined,
  });
  const copy = await outbox.copy(workplace.settings.errorQueue ?? deadQueueOf(holder.queue), toRecord(letter, {}));
  if (copy.error) events.report(copy.error);
  if (hold.state !== 'held') return;
  if (copy.error) {
    // Marked, so that it does not run again, and delayed, so that the messages behind it can drain a full store.
    const delay = Math.min(Math.max((holder.store.now() - failure.at) >> 1, FIRST_BURIAL_PAUSE), LONGEST_BURIAL_PAUSE);
    attempt.announce = ignore;
    putBack(hold, parcel, { dying: failure }, { delay });
  } else {
    attempt.announce = () => events.emit('dead', { message: attempt.message, failure: toFailure(failure) });
    holder.remove(hold);
  }
}
