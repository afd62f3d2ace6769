import { Alarm } from '../clock.ts';
import { ClosedError, UsageError } from '../errors.ts';
import type { Message } from '../message/message.ts';
import type { Attempt, Workplace } from './attempt.ts';
import { BaseContext } from './context.ts';
import type { BatchContext, Handler } from './handler.ts';
import { EXPIRED, RELEASE } from './verdict.ts';

/** A batch of large messages starts early, so that its size cannot exhaust memory. */
const FULL_BYTES = 64 * 1024 * 1024;

interface Member {
  readonly attempt: Attempt;
  readonly resolve: () => void;
  readonly reject: (error: unknown) => void;
  hasFailed: boolean;
}

/**
 * Gathers the messages of one batch handler. Each is an attempt of its own, with its own middleware and outcome, that
 * waits here without a slot; the batch then runs in one.
 */
export class Collector {
  readonly #workplace: Workplace;
  readonly #handler: Handler & { kind: 'batch' };
  readonly #alarm: Alarm;
  /** Batches that are complete and wait for a slot. */
  readonly #sealed = new Set<Member[]>();
  #filling: Member[] = [];
  #bytes = 0;

  constructor(workplace: Workplace, handler: Handler & { kind: 'batch' }) {
    this.#workplace = workplace;
    this.#handler = handler;
    this.#alarm = new Alarm(workplace.runtime.clock, () => this.#seal());
  }

  /** How many more messages the batch that is filling would take. */
  get room(): number {
    return this.#filling.length > 0 ? this.#handler.size - this.#filling.length : 0;
  }

  /** Messages whose batch has not started. */
  get waiting(): number {
    return [...this.#sealed].reduce((sum, batch) => sum + batch.length, this.#filling.length);
  }

  /** Settles as the message's own handler would have. */
  readonly join = (attempt: Attempt): Promise<void> =>
    new Promise((resolve, reject) => {
      const { slots, runtime, isStopping } = this.#workplace;
      const now = runtime.clock.now();
      if (this.#filling.length === 0) this.#alarm.ringBy(now + this.#handler.wait);
      this.#filling.push({ attempt, resolve, reject, hasFailed: false });
      this.#bytes += attempt.hold.size;
      attempt.deadline = Number.POSITIVE_INFINITY;
      attempt.cedeSlot();
      if (isStopping) this.shed();
      else if (this.#filling.length >= this.#handler.size || this.#bytes >= FULL_BYTES) this.#seal();
      slots.give(now);
    });

  /** Releases every message whose batch has not started. */
  shed(): void {
    const members = [...this.#takeFilling(), ...[...this.#sealed].flatMap((batch) => batch.splice(0))];
    if (members.length === 0) return;
    const error = new ClosedError('The message was released before its batch started');
    for (const { attempt, reject } of members) {
      attempt.interrupt(error, RELEASE);
      reject(error);
    }
  }

  #takeFilling(): Member[] {
    this.#alarm.clear();
    this.#bytes = 0;
    return this.#filling.splice(0);
  }

  #seal(): void {
    const batch = this.#takeFilling();
    this.#sealed.add(batch);
    this.#workplace.slots.request(() => void this.#run(batch));
  }

  async #run(batch: Member[]): Promise<void> {
    const { slots, runtime } = this.#workplace;
    this.#sealed.delete(batch);
    const startedAt = runtime.clock.now();
    for (const { attempt } of batch) if (!attempt.verdict) dropIfOverdue(attempt, startedAt);
    const members = batch.filter(({ attempt }) => !attempt.verdict);
    for (const { attempt } of members) attempt.startTimeout(startedAt);
    const context = new CollectedContext(members);
    try {
      const messages = members.map(({ attempt }) => attempt.message);
      await (messages.length > 0 ? this.#handler.handle(messages, context) : undefined);
      context.end();
      for (const { resolve } of batch) resolve();
    } catch (error) {
      context.end();
      for (const { reject } of batch) reject(error);
    }
    const now = runtime.clock.now();
    slots.record(startedAt, now, members.length);
    slots.give(now);
  }
}

/** A message can lose its hold, or expire, while its batch fills. */
function dropIfOverdue(attempt: Attempt, now: number): void {
  const { hold } = attempt;
  if (hold.holder.isForfeit(hold, now)) {
    hold.holder.forfeit(hold);
    hold.holder.ended();
  } else if (attempt.hasExpired(now)) attempt.decide(EXPIRED);
}

class CollectedContext extends BaseContext implements BatchContext {
  readonly #members: readonly Member[];
  readonly #attempts: readonly Attempt[];
  /** Gathered until the handler ends, as giving each send to each message would be quadratic. */
  #sends: Promise<unknown>[] | undefined = [];
  #unfailed: number;
  #failLast: (() => void) | undefined;
  #byMessage: Map<Message, Member> | undefined;
  #controller: AbortController | undefined;

  constructor(members: readonly Member[]) {
    super();
    this.#members = members;
    this.#attempts = members.map((member) => member.attempt);
    this.#unfailed = members.length;
  }

  /** Aborts as soon as any one message's does. */
  get signal(): AbortSignal {
    if (this.#controller) return this.#controller.signal;
    const controller = new AbortController();
    this.#controller = controller;
    for (const { attempt } of this.#members) attempt.onAbort((reason) => controller.abort(reason));
    return controller.signal;
  }

  get fail(): BatchContext['fail'] {
    return (message, error) => {
      this.#byMessage ??= new Map(this.#members.map((member) => [member.attempt.message, member]));
      const member = this.#byMessage.get(message);
      if (!member) throw new UsageError('context.fail takes one of the messages that this batch was given');
      if (member.hasFailed) return;
      member.hasFailed = true;
      // The last one stays until the handler ends, so that it can still send, time out and be waited for.
      if (--this.#unfailed > 0) member.reject(error);
      else this.#failLast = () => member.reject(error);
    };
  }

  /** Call when the handler has ended, before its messages are told. */
  end(): void {
    const sends = this.#sends ?? [];
    this.#sends = undefined;
    if (sends.length > 0) this.oblige(Promise.allSettled(sends).then(() => Promise.all(sends)));
    this.#failLast?.();
  }

  protected attempts(): readonly Attempt[] {
    return this.#attempts;
  }

  protected override undecided(): readonly Attempt[] {
    return this.#members.filter((member) => !member.hasFailed).map((member) => member.attempt);
  }

  protected override oblige(sent: Promise<unknown>): void {
    if (this.#sends) this.#sends.push(sent);
    else super.oblige(sent);
  }
}
