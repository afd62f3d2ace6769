import type { Capability } from './adapter/capabilities.ts';
import type { ItemResult } from './message/outgoing.ts';

/** The base of every error that Ackord throws. Tell them apart by class or by `code`, never by message. */
export abstract class AckordError extends Error {
  abstract readonly code: string;

  constructor(message: string, options?: ErrorOptions) {
    super(hidePasswords(message), options);
    this.name = new.target.name;
  }
}

/** An argument, option or URL is wrong. Nothing was done. */
export class UsageError extends AckordError {
  readonly code = 'USAGE';
}

/** A body fails its schema, or would not arrive intact. */
export class InvalidMessageError extends AckordError {
  readonly code = 'INVALID_MESSAGE';
}

/** Input is past a stated limit, which the message names. */
export class LimitError extends AckordError {
  readonly code = 'LIMIT';
}

/** The backend lacks a capability. */
export class UnsupportedError extends AckordError {
  readonly code = 'UNSUPPORTED';
  readonly capability: Capability;

  constructor(capability: Capability, backend: string, use: string) {
    super(`${use} needs the "${capability}" capability, which the ${backend} backend does not have`);
    this.capability = capability;
  }
}

/** The store could not be reached, so the call changed nothing. */
export class UnavailableError extends AckordError {
  readonly code = 'UNAVAILABLE';
}

/** The store answered and said no, so the call changed nothing. Repeating it at once would not help. */
export class RefusedError extends AckordError {
  readonly code = 'REFUSED';
}

/** A call to the store failed or went unanswered, and may have taken effect. */
export class StoreError extends AckordError {
  readonly code = 'STORE';
}

/** Stored data has a format that this release cannot read. */
export class FormatError extends AckordError {
  readonly code = 'FORMAT';
}

/** The store did not confirm a message. */
export class SendError extends AckordError {
  readonly code: 'SEND_REFUSED' | 'SEND_UNKNOWN';
  /** `refused`: it is not stored. `unknown`: it may be, so sending it again may deliver it twice. */
  readonly fate: 'refused' | 'unknown';

  constructor(queue: string, fate: 'refused' | 'unknown', cause: unknown) {
    const outcome = fate === 'refused' ? 'was refused' : 'has an unknown fate, and may have been stored';
    super(`A message for queue "${queue}" ${outcome}: ${describeError(cause)}`, { cause });
    this.code = fate === 'refused' ? 'SEND_REFUSED' : 'SEND_UNKNOWN';
    this.fate = fate;
  }
}

/** Some messages of a batch failed. The others are stored. */
export class BatchError extends AckordError {
  readonly code = 'BATCH';
  /** One for each message, in order. */
  declare readonly results: readonly ItemResult[];

  constructor(results: readonly ItemResult[]) {
    const first = results.findIndex((result) => result.error);
    const cause = results[first]?.error;
    const failed = results.filter((result) => result.error).length;
    super(`${failed} of ${results.length} messages failed; the first, at index ${first}: ${describeError(cause)}`, {
      cause,
    });
    // Logging the error would otherwise print a stack for each of its messages.
    Object.defineProperty(this, 'results', { value: results, enumerable: false });
  }
}

/** A published message did not reach every queue that takes it. */
export class PublishError extends AckordError {
  readonly code = 'PUBLISH';
  /** The queues whose copy failed. */
  readonly missed: readonly string[];
  readonly results: Readonly<Record<string, ItemResult>>;

  constructor(results: Readonly<Record<string, ItemResult>>) {
    const failures = Object.entries(results).filter(([, result]) => result.error);
    const missed = failures.map(([queue]) => queue);
    const cause = failures[0]?.[1].error;
    super(`The message missed ${missed.join(', ')}: ${describeError(cause)}`, { cause });
    this.missed = missed;
    this.results = results;
  }
}

/** No queue takes a published message's type. */
export class UnroutedError extends AckordError {
  readonly code = 'UNROUTED';
}

/** The child process that ran a handler ended before it answered. */
export class ChildProcessError extends AckordError {
  readonly code = 'CHILD_PROCESS';
}

/** The client is closed, or the consumer stopped before the handler finished. */
export class ClosedError extends AckordError {
  readonly code = 'CLOSED';
}

/** A handler ran past its timeout. */
export class TimeoutError extends AckordError {
  readonly code = 'TIMEOUT';
}

/** This holder no longer has the message, and another may. */
export class LeaseLostError extends AckordError {
  readonly code = 'LEASE_LOST';
}

/** The consumer has no handler for a message's type. */
export class NoHandlerError extends AckordError {
  readonly code = 'NO_HANDLER';
}

/** Throw this from a handler to make the message a dead letter at once, with no retry. */
export class PermanentError extends AckordError {
  readonly code: string = 'PERMANENT';

  get '~ackord'(): string {
    return 'permanent';
  }
}

/** Whether it is a `PermanentError`, also from another installed copy of this package. */
export function isPermanent(error: unknown): boolean {
  return error instanceof Error && '~ackord' in error && error['~ackord'] === 'permanent';
}

/** What `context.defer` throws, to end the handler. It is no failure, and catching it changes nothing. */
export class Deferred extends AckordError {
  readonly code = 'DEFERRED';
}

/** One line about anything that was thrown. */
export function describeError(error: unknown): string {
  try {
    // Node reports a host whose every address failed as an AggregateError with no message.
    if (error instanceof AggregateError && !error.message) return error.errors.map(describeError).join('; ');
    if (error instanceof Error) return String(error.message || error.name);
    return typeof error === 'object' && error !== null ? JSON.stringify(error) : String(error);
  } catch {
    return Object.prototype.toString.call(error);
  }
}

/** Masks the password of every URL in `text`. */
export function hidePasswords(text: string): string {
  return String(text ?? '')
    .replace(/(:\/\/[^\s:/@]{0,256}:)\S{1,2048}@/g, '$1***@')
    .replace(/([?&]\w{0,32}password=)[^\s&]*/gi, '$1***');
}
