import type { ReceiptStatus } from '../adapter/contract.ts';
import { isPromiseLike } from '../async.ts';
import type { Alarm } from '../clock.ts';
import { LeaseLostError, TimeoutError } from '../errors.ts';
import type { Message } from '../message/message.ts';
import { bodyOrBytes, type Parcel, toMessage } from '../message/parcel.ts';
import { vouchFor } from '../poison/inquiry.ts';
import type { LoopWatch } from '../poison/loop-watch.ts';
import type { Runtime } from '../runtime.ts';
import type { Hold, Occupant } from '../store/hold.ts';
import { AttemptContext } from './context.ts';
import type { Context } from './handler.ts';
import type { ConsumerSettings } from './settings.ts';
import type { Slots } from './slots.ts';
import { ACK, carryOut, type Verdict } from './verdict.ts';

/** A timed-out handler gets this long to notice its signal before it is reported. */
const OVERRUN_GRACE = 100;

/** The consumer that an attempt runs in. */
export interface Workplace {
  readonly runtime: Runtime;
  readonly settings: ConsumerSettings;
  readonly slots: Slots;
  readonly timeoutAlarm: Alarm;
  readonly loop: LoopWatch;
  readonly isStopping: boolean;
  /** Attempts whose handler has yet to end. */
  working: number;
  onProgress(): void;
}

/** A stage of handling. What it returns or throws is the handler's result. */
export type Step = (attempt: Attempt) => unknown;

/** One delivery of one message, from taking a slot until the store has its outcome. The first verdict wins. */
export class Attempt implements Occupant {
  readonly workplace: Workplace;
  readonly hold: Hold;
  readonly parcel: Parcel;
  readonly startedAt: number;
  /** When it times out, by the local clock. */
  deadline = Number.POSITIVE_INFINITY;
  verdict: Verdict | undefined = undefined;
  /** Takes the place of whatever the handler goes on to return or throw. */
  foregone: Verdict | undefined = undefined;
  /** Holds back the message's rate-limit key, if it has one. */
  throttle: ((until: number) => Promise<void>) | undefined = undefined;
  /** Told once what the store made of the verdict. */
  onEnded: ((status: ReceiptStatus) => void) | undefined = undefined;
  /** Emits the verdict's event. */
  announce: (() => void) | undefined = undefined;
  #message: Message | undefined = undefined;
  #context: Context | undefined = undefined;
  #onAbort: ((reason: Error) => void) | undefined = undefined;
  #hasSlot = true;
  #isWorking = true;
  #returnedAt: number | undefined = undefined;
  #controller: AbortController | undefined = undefined;
  #abortReason: Error | undefined = undefined;
  #obligations: Promise<Verdict | undefined>[] | undefined = undefined;

  constructor(workplace: Workplace, hold: Hold, parcel: Parcel, now: number) {
    this.workplace = workplace;
    this.hold = hold;
    this.parcel = parcel;
    this.startedAt = now;
    hold.occupant = this;
    workplace.slots.free--;
    workplace.working++;
    this.startTimeout(now);
  }

  get message(): Message {
    const { parcel, hold, workplace } = this;
    this.#message ??= toMessage(parcel, hold.holder.queue, bodyOrBytes(parcel, workplace.runtime.codec));
    return this.#message;
  }

  set message(message: Message) {
    this.#message = message;
  }

  get context(): Context {
    this.#context ??= new AttemptContext(this);
    return this.#context;
  }

  /** Made only when asked for, as most handlers never do. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#abortReason) this.#controller.abort(this.#abortReason);
    return this.#controller.signal;
  }

  get isWorking(): boolean {
    return this.#isWorking;
  }

  get abortReason(): Error | undefined {
    return this.#abortReason;
  }

  /** Cheaper than a signal, for one listener. */
  onAbort(listener: (reason: Error) => void): void {
    if (this.#abortReason) listener(this.#abortReason);
    else this.#onAbort = listener;
  }

  run(step: Step): void {
    let result: unknown;
    try {
      result = step(this);
      if (isPromiseLike(result)) {
        result.then(
          () => this.#finish(ACK),
          (error) => this.#finish({ kind: 'fail', error }),
        );
        return;
      }
    } catch (error) {
      this.#finish({ kind: 'fail', error });
      return;
    }
    this.#finish(ACK);
  }

  hasExpired(now: number): boolean {
    const { expiresAt } = this.parcel.envelope.details;
    return expiresAt !== undefined && expiresAt <= this.hold.holder.store.now(now);
  }

  startTimeout(now: number): void {
    this.deadline = now + (this.parcel.envelope.details.timeout ?? this.workplace.settings.timeout);
    this.workplace.timeoutAlarm.ringBy(this.deadline);
  }

  /** Hands its slot to the caller, who must give it back. */
  cedeSlot(): void {
    this.#hasSlot = false;
  }

  /** Keeps the verdict waiting for `work`, and fails the attempt if that fails. */
  oblige(work: Promise<unknown>): void {
    this.#obligations ??= [];
    this.#obligations.push(
      work.then(
        () => undefined,
        (error): Verdict => ({ kind: 'fail', error }),
      ),
    );
  }

  /** Waits for everything given to `oblige`, and returns the first failure. */
  async fulfil(): Promise<Verdict | undefined> {
    let failure: Verdict | undefined;
    for (let work = this.#obligations; work; work = this.#obligations) {
      this.#obligations = undefined;
      const failures = await Promise.all(work);
      failure ??= failures.find(Boolean);
    }
    return failure;
  }

  decide(verdict: Verdict): void {
    if (this.verdict) return;
    this.verdict = verdict;
    this.#stopWorking();
    carryOut(this, verdict);
  }

  /** Ends the attempt over its handler's head. Whatever that returns later is discarded. */
  interrupt(reason: Error, verdict: Verdict): void {
    if (this.verdict) return;
    // A transaction that was committing no longer answers for the hold.
    if (this.hold.state === 'settling') this.hold.state = 'held';
    this.decide(verdict);
    this.#abort(reason);
    this.workplace.onProgress();
  }

  timeOut(): void {
    if (this.verdict) return;
    const { clock, events } = this.workplace.runtime;
    const error = new TimeoutError(
      `The handler did not finish within its timeout of ${this.deadline - this.startedAt} ms`,
    );
    this.interrupt(error, this.foregone ?? { kind: 'fail', error });
    clock.after(OVERRUN_GRACE, () => {
      if (this.#returnedAt === undefined) events.emit('overrun', { message: this.message });
    });
  }

  holdEnded(status: ReceiptStatus): void {
    const { runtime } = this.workplace;
    const { events } = runtime;
    if (status !== 'done') vouchFor(this, (this.#returnedAt ?? runtime.clock.now()) - this.startedAt);
    if (status === 'lost') {
      const error = new LeaseLostError(
        `The lease on message ${this.parcel.id} was lost, so another consumer may have it`,
      );
      this.decide({ kind: 'ended' });
      this.#abort(error);
      events.emit('leaseLost', { message: this.message });
    } else if (status === 'done') {
      if (this.announce) this.announce();
      else if (events.listeners.acked.length > 0) events.emit('acked', { message: this.message });
    }
    this.onEnded?.(status);
  }

  #finish(result: Verdict): void {
    const { slots, runtime } = this.workplace;
    const now = runtime.clock.now();
    this.#returnedAt = now;
    // A handler that blocked the event loop has kept the alarm from ringing.
    if (now > this.deadline) this.timeOut();
    if (this.#obligations && !this.verdict) {
      this.#stopWorking();
      void this.fulfil().then((failure) =>
        this.decide(this.foregone ?? (result === ACK && failure ? failure : result)),
      );
    } else {
      this.decide(this.foregone ?? result);
    }
    if (!this.#hasSlot) return;
    this.#hasSlot = false;
    slots.record(this.startedAt, now, 1);
    slots.give(now);
  }

  #stopWorking(): void {
    if (!this.#isWorking) return;
    this.#isWorking = false;
    this.deadline = Number.POSITIVE_INFINITY;
    this.workplace.working--;
  }

  #abort(reason: Error): void {
    this.#abortReason ??= reason;
    this.#controller?.abort(reason);
    this.#onAbort?.(reason);
  }
}
