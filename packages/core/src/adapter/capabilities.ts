import type { NewRecord, ReceiptStatus, SendResults, StoredRecord, Timing } from './contract.ts';

/** What an adapter can do beyond laws 1 to 16. The core refuses the use of anything that is absent. */
export interface AdapterCapabilities<Receipt = unknown> {
  /** Leases run out by time, and each record counts its lapses. Without it, holds end when the connection closes. */
  readonly lapses?: boolean;
  /** Higher `priority` is claimed first. */
  readonly priority?: boolean;
  /**
   * A unique key has at most one entry waiting and one held, and the waiting one is not claimed meanwhile. `keep` stores
   * nothing if either exists, and names the waiting one if both do. `replace` gives the waiting one the new envelope,
   * body, priority and time, and no lapses; it keeps its id, and its place too if it stays ready at the same priority.
   * If the held one is released, put back or lapses while one waits, it is deleted, and the waiting one is due at the
   * earlier of their two times.
   */
  readonly unique?: boolean;
  /**
   * Only the first entry of a group can be claimed, and it stays first until it is removed, put back or not. The next
   * then joins the back of the queue. A delayed entry joins its group when it falls due, ahead of any sent after that.
   */
  readonly groups?: boolean;
  /** A record with an empty envelope is stored as its bare bytes, for other clients to read, and theirs are messages. */
  readonly bare?: boolean;
  readonly lookup?: Lookup;
  readonly registry?: Registry;
  readonly transactions?: Transactions<Receipt>;
}

/** The name of an optional capability. */
export type Capability = keyof AdapterCapabilities;

/** Every {@link Capability}. */
export const CAPABILITIES: readonly Capability[] = [
  'lapses',
  'priority',
  'unique',
  'groups',
  'bare',
  'lookup',
  'registry',
  'transactions',
];

/** Where a message stands, as `stats` counts it. */
export type MessageState = 'ready' | 'delayed' | 'active';

/** An entry that was looked at, not claimed. */
export interface ListedRecord extends StoredRecord {
  readonly state: MessageState;
  /** As for a claimed record. */
  readonly dueAt?: number | undefined;
}

/** Which page of a queue to read. */
export interface PageRequest {
  readonly state: MessageState;
  /** The `next` of the page before. */
  readonly cursor?: string | undefined;
  /** From 1 to 1,000. */
  readonly max: number;
  /** As for a claim. */
  readonly maxBytes: number;
}

/** A page may be short, or even empty, and still have a `next`. */
export interface Page {
  readonly records: readonly ListedRecord[];
  readonly next?: string | undefined;
}

/** Finds and changes entries without claiming them. Where several share an id, any one of them is meant. */
export interface Lookup {
  /**
   * Plain ready entries come in the order of their claims, and delayed ones by due time. An entry that stays in its state
   * from the first page to the last is listed exactly once, though others are removed meanwhile.
   */
  list(queue: string, request: PageRequest, signal?: AbortSignal): Promise<Page>;
  get(queue: string, id: string, signal?: AbortSignal): Promise<ListedRecord | undefined>;
  /** Deletes a ready or delayed entry, freeing its key or group. False if there is none: a held one is not touched. */
  cancel(queue: string, id: string, signal?: AbortSignal): Promise<boolean>;
  /**
   * Gives a ready or delayed entry a new time, and wakes the watchers. False if there is none. One that has joined its
   * group keeps its place there.
   */
  reschedule(
    queue: string,
    target: { readonly id: string } | { readonly key: string },
    timing: Timing,
    signal?: AbortSignal,
  ): Promise<boolean>;
}

/** A set of registry entries. One that belongs to a queue is stored beside it, so that both can change at once. */
export interface RegistryTable {
  /** Lower-case letters. */
  readonly name: string;
  readonly queue?: string | undefined;
}

/** Sets `key` to `value` if it is still `expected`. In both, `undefined` means no entry. */
export interface RegistryChange {
  readonly key: string;
  readonly expected: string | undefined;
  readonly value: string | undefined;
  /** Stored in the table's queue, in the same atomic step, if the change is made. */
  readonly send?: readonly NewRecord[] | undefined;
}

/** Small durable values with compare-and-set. Keys (up to 512 characters) and values are text like a record's. */
export interface Registry {
  /** One value for each key, in order. */
  read(table: RegistryTable, keys: readonly string[], signal?: AbortSignal): Promise<(string | undefined)[]>;
  list(table: RegistryTable, signal?: AbortSignal): Promise<Map<string, string>>;
  /** Says of each change whether it was made. Each is atomic by itself, and their keys differ. */
  swap(table: RegistryTable, changes: readonly RegistryChange[], signal?: AbortSignal): Promise<boolean[]>;
}

/** One database connection with an open transaction, such as a pg `Client` or `PoolClient`. */
export interface Transaction {
  // biome-ignore lint/suspicious/noExplicitAny: rows are untyped unless the caller says otherwise, as in pg
  query<Row = any>(text: string, values?: any[]): Promise<{ rows: Row[]; rowCount?: number | null }>;
  /** A pool has this, and is no transaction: each of its queries may take another connection. */
  readonly totalCount?: never;
}

/** Shares transactions with the application. */
export interface Transactions<Receipt = unknown> {
  /**
   * Stores the records as part of the application's transaction. Its first query is issued before this returns, and is
   * its only one, so that a COMMIT which the application issues next covers it. While open it blocks no consumer.
   */
  send(transaction: Transaction, queue: string, records: readonly NewRecord[]): Promise<SendResults>;
  /**
   * Opens a transaction, runs `work` in it, removes the held entry and commits. It rolls back if the receipt is lost, if
   * `signal` aborts, or if `work` throws, and then throws that. Once it ends, the transaction refuses further queries.
   * However many run, they leave connections for the adapter's other calls.
   */
  run(
    queue: string,
    receipt: Receipt,
    work: (transaction: Transaction) => Promise<void>,
    signal: AbortSignal,
  ): Promise<ReceiptStatus>;
}
