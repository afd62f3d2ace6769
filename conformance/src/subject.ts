import type { AdapterFactory, Capability, Transaction } from '@ackord/core';

/** Where a store promises less than the contract. Each one changes what a case expects; none removes a case. */
export interface Guarantees {
  /** How late a delayed message may run, in milliseconds. 250 unless declared. */
  readonly delayPrecision: number;
  /** Repeating a send with its token stores nothing. If false, it may store a second copy. */
  readonly sendTokens: boolean;
  /** Closing a connection ends its holds at once. Always expected of a store without `lapses`. */
  readonly holdsEndOnClose: boolean;
  /** `stats` counts a message as ready once it is due. If false, it may count as delayed until a claim moves it. */
  readonly countsDueAsReady: boolean;
  /** Delayed messages join the queue in the order of their due times. If false, in any order. */
  readonly dueOrder: boolean;
  /** Messages that lapse, or are released one by one, return in their old order. If false, in any order, at the front. */
  readonly returnOrder: boolean;
  /** A delayed send wakes the watchers of other connections. If false, they find it by polling. */
  readonly wakesForDelayed: boolean;
  /** `queues()` names every queue with entries. If false, it may leave some out. */
  readonly listsQueues: boolean;
  /** `purge` returns the number that it deleted. If false, it may return fewer. */
  readonly countsPurged: boolean;
}

/** A database connection of the application's own, on which the suite issues BEGIN, COMMIT and ROLLBACK. */
export interface AppConnection extends Transaction {
  end(): Promise<void>;
}

/** How the suite runs. Nothing here changes what is expected of the adapter. */
export interface Harness {
  /** How many cases run at once. Each opens up to five adapters. 8 unless set. */
  readonly concurrency: number;
  /** How long to wait for something that must happen, in milliseconds. 15,000 unless set. */
  readonly patience: number;
  /** Opens a connection to the adapter's database. Required with the `transactions` capability. */
  readonly openConnection?: () => Promise<AppConnection>;
  /** Deletes what is left of a namespace once the suite has emptied its queues, such as keys of emptied queues. */
  readonly cleanUp?: (namespace: string) => Promise<void>;
}

/** What an adapter promises, and how to run its cases. */
export interface Profile {
  /** Names the suite in reports. */
  readonly name: string;
  /** Exactly the capabilities that the adapter claims. Each is tested, and each other one must be refused. */
  readonly capabilities: readonly Capability[];
  readonly guarantees?: Partial<Guarantees>;
  readonly harness?: Partial<Harness>;
}

/** An adapter to test. */
export interface Subject extends Profile {
  /** Called many times. Adapters that it opens for one namespace must share one store. */
  readonly adapter: AdapterFactory;
}

export function guaranteesOf({ guarantees, capabilities }: Profile): Guarantees {
  return {
    delayPrecision: 250,
    sendTokens: true,
    countsDueAsReady: true,
    dueOrder: true,
    returnOrder: true,
    wakesForDelayed: true,
    listsQueues: true,
    countsPurged: true,
    ...guarantees,
    holdsEndOnClose: guarantees?.holdsEndOnClose || !capabilities.includes('lapses'),
  };
}

export function harnessOf({ harness }: Profile): Harness {
  return { concurrency: 8, patience: 15_000, ...harness };
}
