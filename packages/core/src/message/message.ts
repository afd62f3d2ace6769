/** Text that travels beside a body, such as a trace or tenant id. */
export type Headers = Readonly<Record<string, string>>;

/** A message as a handler sees it. */
export interface Message<Body = unknown> {
  /** A UUIDv7 from the producer. It stays the same through retries, redrives and moves. */
  readonly id: string;
  readonly queue: string;
  /** Such as `email/welcome`. An untyped message has none. */
  readonly type: string | undefined;
  readonly body: Body;
  readonly headers: Headers;
  /** Counts from 1. Only a failure raises it: a deferral or a crash does not. */
  readonly attempt: number;
  readonly sentAt: Date;
  /** When this delivery was due. */
  readonly dueAt: Date;
  /** Only on a dead letter. */
  readonly failure?: Failure;
}

/** A message that will not be delivered again unless it is redriven. */
export interface DeadLetter<Body = unknown> extends Message<Body> {
  readonly failure: Failure;
}

/**
 * - `exhausted`: its last attempt failed.
 * - `permanent`: its handler threw `PermanentError`, or it was rejected.
 * - `expired`: its `ttl` passed before it ran.
 * - `invalid`: it fails its handler's schema, or the `upgrade` hook threw.
 * - `unreadable`: what was stored cannot be decoded. The dead letter's body is those bytes.
 * - `poison`: five holders in a row died with it, or its lease lapsed 20 times.
 */
export type FailureReason = 'exhausted' | 'permanent' | 'expired' | 'invalid' | 'unreadable' | 'poison';

/** Why a message died. */
export interface Failure {
  readonly reason: FailureReason;
  /** The queue that it died in. */
  readonly queue: string;
  readonly at: Date;
  /** The attempt that it died on. */
  readonly attempts: number;
  /** The last real error, if there was one. */
  readonly error?: ErrorSummary | undefined;
}

/** What is kept of an error. Long texts are cut short. */
export interface ErrorSummary {
  readonly name: string;
  readonly message: string;
  readonly code?: string | number | undefined;
  readonly stack?: string | undefined;
}
