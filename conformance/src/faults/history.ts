/** Milliseconds on a clock that all processes of a machine share, and that never steps. */
export function sharedNow(): number {
  const [seconds, nanoseconds] = process.hrtime();
  return seconds * 1000 + nanoseconds / 1e6;
}

/** A message's body, which tells its handler what to do. */
export interface Job {
  /** Its place among the sends. */
  readonly n: number;
  /** So many attempts throw. */
  readonly fails?: number;
  /** The attempt after those fails for good. */
  readonly doomed?: boolean;
  /** Milliseconds that the handler takes. */
  readonly work?: number;
  /** It springs the trap of a worker that has one. */
  readonly trapped?: boolean;
}

/** One call to `send`. */
export interface Send extends Job {
  readonly delay?: number;
  readonly group?: string;
  readonly calledAt: number;
  answeredAt: number;
  fate: 'stored' | 'refused' | 'unknown';
}

/** One call to a handler. */
export interface Run {
  readonly n: number;
  readonly attempt: number;
  readonly worker: string;
  readonly startedAt: number;
  /** When the handler returned or threw. */
  endedAt?: number | undefined;
  /** When the worker was told that it had lost the message, or died. */
  lostAt?: number | undefined;
  /** When the worker was told that the store had the outcome. */
  confirmedAt?: number | undefined;
}

export const LINE_FAULTS = ['cut', 'stall', 'half-open', 'dropped reply'] as const;
export const STORE = 'store';
export const PRODUCER = 'producer';

/** Something that went wrong. `starved` is measured, not injected: a process or the store was held up for a third of a lease. */
export interface Fault {
  readonly kind: (typeof LINE_FAULTS)[number] | 'kill' | 'freeze' | 'starved';
  /** A worker's name, `producer` or `store`. */
  readonly target: string;
  readonly from: number;
  to: number;
}

/** What happened to one queue, up to a time when it should have been empty. */
export interface History {
  /** Each at the index that is its `n`. */
  readonly sends: readonly Send[];
  readonly runs: readonly Run[];
  readonly faults: readonly Fault[];
  /** The `n` of each dead letter. */
  readonly dead: readonly number[];
  /** The `reason` of each one's failure, by `n`, for reports. */
  readonly reasons?: ReadonlyMap<number, string>;
  /** How many messages were still ready, delayed or held. */
  readonly left: number;
  readonly lease: number;
  readonly backoff: number;
  /** One worker ran one handler at a time, so messages must first run in the order of their sends. */
  readonly serial?: boolean | undefined;
}
