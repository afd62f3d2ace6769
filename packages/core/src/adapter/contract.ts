import type { Clock } from '../clock.ts';
import type { AdapterCapabilities } from './capabilities.ts';

/**
 * What a store keeps of a message. All three parts are opaque, well-formed text with no control character, so a store
 * may join them with a line break or a tab, or keep them in a text column.
 */
export interface StoredRecord {
  /** The message's id: a lower-case UUID. Two entries of one queue may share it. */
  readonly id: string;
  /** Starts with `[`. Empty for bytes that Ackord did not write, or that were damaged; `body` is then their base64. */
  readonly envelope: string;
  /** Up to 24 MiB. */
  readonly body: string;
}

/** When a record falls due, by the store's clock. With neither field it is due now; never both. */
export interface Timing {
  /** Whole milliseconds from now, above 0. */
  readonly delay?: number | undefined;
  /** Whole epoch milliseconds. A time in the past is due now, and is still reported as `dueAt`. */
  readonly at?: number | undefined;
}

/** A record to store. The core sets a field below only if the adapter has that capability. */
export interface NewRecord extends StoredRecord, Timing {
  /** An integer from -100 to 100; 0 if absent. */
  readonly priority?: number | undefined;
  /** 1 to 256 characters from `A-Z a-z 0-9 _ - . : #`. */
  readonly group?: string | undefined;
  /** Joins its group now though it is delayed, as one that was put back does. Moving a queue needs this. */
  readonly holdsPlace?: boolean | undefined;
  /** Never with `group`. The key has the same alphabet as a group. */
  readonly unique?: { readonly key: string; readonly onDuplicate: 'replace' | 'keep' } | undefined;
}

/**
 * Names one unchanged batch. A sender has one batch in flight on a queue and numbers them upwards, so a store need only
 * remember, for 10 minutes, each sender's last sequence and its results. The same sequence again stores nothing and gets
 * the same results; a lower one is a straggler, and stores nothing.
 */
export interface SendToken {
  /** A random UUID, used on one queue only. */
  readonly sender: string;
  readonly sequence: number;
}

/** What became of one record. With a unique key, `id` is the survivor's: a replaced entry keeps its own. */
export type RecordResult =
  | { readonly status: 'stored' }
  | { readonly status: 'replaced' | 'existing'; readonly id: string }
  | { readonly status: 'refused'; readonly error: Error };

/** One result for each record, in order, or `undefined` if all were stored. */
export type SendResults = readonly RecordResult[] | undefined;

/** What a claim may take. */
export interface ClaimRequest {
  /** A random UUID that the core never uses again. If a driver replays the call, no record may be stranded. */
  readonly claimId: string;
  /** The most records to take, from 1 to 5,000. Fewer is fine; none means that nothing can be claimed now. */
  readonly max: number;
  /** Take no further record once those taken reach about this size. The first is taken whatever its size. */
  readonly maxBytes: number;
  /** How long the records stay held without a renewal, in milliseconds. */
  readonly lease: number;
  /**
   * Once no ready record is left, take delayed ones too, as moving a queue does. Those of one group come earliest
   * first. Released or lapsed, they wait for their time as before.
   */
  readonly includeDelayed?: boolean | undefined;
}

/** A record that a claim holds. */
export interface ClaimedRecord<Receipt = unknown> extends StoredRecord {
  /** Names this entry in this claim. The core hands the same value back, in the same process, and never looks inside. */
  readonly receipt: Receipt;
  /** When it fell due. May be absent if it was last stored with neither `delay` nor `at`. */
  readonly dueAt?: number | undefined;
  /** Leases that ran out on it since it was stored or put back. Always 0 without the `lapses` capability. */
  readonly lapses: number;
}

/** The answer to a claim. */
export interface Claim<Receipt = unknown> {
  /** Highest priority first; within one, released and lapsed records in their old order, then the rest as they joined. */
  readonly records: readonly ClaimedRecord<Receipt>[];
  /** The store's time, in epoch milliseconds. */
  readonly now: number;
  /** When a delayed record next falls due, if one waits. It may be earlier, and may be absent from a full claim. */
  readonly nextDueAt?: number | undefined;
  /** Nothing more could be claimed, and `nextDueAt` is given. It spares the core the empty claim that would follow. */
  readonly isDrained?: boolean | undefined;
}

/** How a hold on a record ends. */
export type Outcome<Receipt = unknown> =
  /** The entry is deleted. */
  | { readonly kind: 'remove'; readonly receipt: Receipt }
  /** As if it had not been claimed: same place, same due time, same lapses. */
  | { readonly kind: 'release'; readonly receipt: Receipt }
  /**
   * It goes to the back once due, with a new envelope and no lapses. It keeps its priority, its unique key and its
   * place in its group. `record` has the claimed id and body, unless the claimed envelope was empty.
   */
  | { readonly kind: 'putBack'; readonly receipt: Receipt; readonly record: StoredRecord & Timing };

/** `lost`: the receipt no longer holds its entry, and nothing changed. `unknown`: the store's answer did not arrive. */
export type ReceiptStatus = 'done' | 'lost' | 'unknown';

/** One status for each receipt, in order, or `undefined` if all are done. */
export type ReceiptStatuses = readonly ReceiptStatus[] | undefined;

/** A queue's entries by state. */
export interface StoreStats {
  /** Due and not held, including those behind a group or a unique key, and those whose lease has run out. */
  readonly ready: number;
  readonly delayed: number;
  readonly active: number;
  /** How long the next ready entry has been due, if the store can tell. */
  readonly oldestReadyMs?: number | undefined;
}

/**
 * A store of queues. It works in batches and tries each call once: batching, retries, renewal, expiry and dead letters
 * belong to the core.
 *
 * A call that changed nothing and would fail again (a full store, a denied command) throws `RefusedError`. One that
 * never reached the store throws `UnavailableError`. Any other error means that its effect is unknown. When `signal`
 * aborts, the core has stopped waiting: start nothing more for that call, and drop a connection that has gone silent.
 * One signal serves many calls, so remove any listener that you add.
 *
 * Queue names are 1 to 100 characters from `A-Z a-z 0-9 _ - . :`. Batches are never empty.
 */
export interface Adapter<Receipt = unknown> {
  /** The backend's name, for errors and telemetry, such as `redis`. */
  readonly name: string;
  readonly capabilities: AdapterCapabilities<Receipt>;

  /**
   * Stores the records durably, in order, each as its own entry, then wakes the queue's watchers, for delayed records
   * too. A record that the store cannot take is refused alone.
   */
  send(queue: string, records: readonly NewRecord[], token: SendToken, signal?: AbortSignal): Promise<SendResults>;

  /**
   * Takes back the entries of leases that ran out, lets due entries join the back in order of due time and then of
   * arrival, and holds records from the front. It does not wait for any.
   */
  claim(queue: string, request: ClaimRequest, signal?: AbortSignal): Promise<Claim<Receipt>>;

  /**
   * Ends holds, durably, and wakes the watchers if that leaves something new to claim or wait for. A receipt is good
   * until it is settled or its entry is taken back; after that it is `lost`.
   */
  settle(queue: string, outcomes: readonly Outcome<Receipt>[], signal?: AbortSignal): Promise<ReceiptStatuses>;

  /**
   * Holds these receipts for `lease` more milliseconds. Any other receipt of the same claims lapses, by its old deadline
   * at the latest, so the core names all that it still holds of a claim. Must not wait behind slow sends.
   */
  renew(queue: string, receipts: readonly Receipt[], lease: number, signal?: AbortSignal): Promise<ReceiptStatuses>;

  /**
   * Calls `wake` when a claim may have a new answer, and whenever listening starts or resumes. It is a hint: the core
   * also polls. Returns the function that stops it. A queue may have several watchers.
   */
  watch(queue: string, wake: () => void): () => void;

  /** Counts the entries, changing nothing. An unknown queue has none. */
  stats(queue: string, signal?: AbortSignal): Promise<StoreStats>;

  /** Deletes the ready and delayed entries and returns their number. Held ones stay with their holders. */
  purge(queue: string, signal?: AbortSignal): Promise<number>;

  /** The queues of this namespace that have entries, in any order. It may name emptied ones too. */
  queues(signal?: AbortSignal): Promise<string[]>;

  /**
   * Lets go of every socket and timer of its own within 2 s, store up or down, and fails the calls still under way.
   * A client or pool that the application gave stays open. Closing twice is harmless.
   */
  close(): Promise<void>;

  /**
   * Releases all that the claim with this id holds, if anything, and wakes the watchers. The core calls it, perhaps more
   * than once, for a claim that failed. Without it, such a claim's records wait until their lease lapses.
   */
  unclaim?(queue: string, claimId: string, signal?: AbortSignal): Promise<void>;

  /**
   * Whether the adapter already knows that a receipt is lost, as when the connection that held it has closed. The core
   * asks before it starts each message, so answer from memory.
   */
  isLost?(receipt: Receipt): boolean;

  /** The store's time in epoch milliseconds, if it has a clock of its own. */
  time?(signal?: AbortSignal): Promise<number>;

  /** Checks the store's settings and health, for `ackord doctor`. */
  diagnose?(signal?: AbortSignal): Promise<Finding[]>;
}

/** One thing that `diagnose` checked. */
export interface Finding {
  /** Such as `durability` or `eviction`. */
  readonly check: string;
  readonly level: 'ok' | 'warning' | 'error';
  /** What was seen and, unless all is well, what to do. */
  readonly message: string;
}

/** What the core hands to an adapter's factory. */
export interface AdapterContext {
  /** The URL as the user gave it, less `namespace`. Absent when the user passed the factory itself. */
  readonly url?: string | undefined;
  /** 1 to 40 characters from `A-Z a-z 0-9 _ -`; `default` unless the user chose one. */
  readonly namespace: string;
  /** Whether to create or upgrade what the store needs. If not, and it is missing, fail and say so. */
  readonly migrate: boolean;
  readonly clock: Clock;
  /** Aborts when connecting has taken too long. A factory that fails leaves nothing open. */
  readonly signal: AbortSignal;
  /** Reports a failure that belongs to no call, such as a dropped connection. */
  readonly onError: (error: unknown) => void;
}

/** Opens an adapter, and resolves once the store has answered. */
export type AdapterFactory = (context: AdapterContext) => Adapter | Promise<Adapter>;
