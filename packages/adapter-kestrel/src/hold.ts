import type { ClaimedRecord, ReceiptStatus, StoredRecord } from '@ackord/core';
import { decodeItem, type Item, recordOf } from './item.ts';
import type { Connection, Value } from './protocol/connection.ts';
import type { Server } from './server.ts';

/** How long an item may stay held while its copy is being written. */
export const MOVING_LEASE_MS = 10_000;
/** Nothing is ever open on this queue, so closing it only sets the connection's lease. */
const SET_LEASE = 'ackord::lease/close';
/** The protocol's numbers have 32 bits, which makes 24 days. */
const LONGEST_LEASE_MS = 2 ** 31 - 1;
const HANG_UP_MS = 1000;
const NOTHING: Item = { kind: 'bytes', payload: '' };

/**
 * An open read, and the adapter's receipt. Kestrel's close and abort name no item, only "this connection's", so each
 * hold has a connection to itself, and ends with it.
 */
export class Hold {
  readonly server: Server;
  /** The Kestrel queue that it was read from. */
  readonly name: string;
  readonly connection: Connection;
  hasItem = false;
  item = NOTHING;
  #record: StoredRecord | undefined;
  lapses = 0;
  /** Rises with its place in that queue. */
  order = 0;
  /** When it lapses, by `performance.now()`. Without leases it never does. */
  #until = Number.POSITIVE_INFINITY;
  #lease: number;
  #settled = false;

  constructor(server: Server, name: string, lease: number, connection = server.borrow()) {
    this.server = server;
    this.name = name;
    this.connection = connection;
    this.#lease = lease;
    server.holds.add(this);
  }

  /** The option that makes the server enforce `lease`, if it can. */
  static leaseOption(server: Server, lease: number): string {
    return server.leases ? `/lease=${Math.min(Math.ceil(lease), LONGEST_LEASE_MS)}` : '';
  }

  get #alive(): boolean {
    return !this.#settled && !this.connection.failure;
  }

  /** Takes the answer to its opening get. */
  fill(value: Value): void {
    this.hasItem = true;
    this.item = decodeItem(value.data, this.name);
    if (this.server.leases) {
      this.lapses = value.flags;
      this.#until = performance.now() + this.#lease;
    }
  }

  /** Proves that the connection, and so the item, is still ours. */
  async renew(lease: number): Promise<ReceiptStatus> {
    if (!this.#alive) return 'lost';
    const option = lease === this.#lease ? '' : Hold.leaseOption(this.server, lease);
    const reply = option ? this.connection.get(SET_LEASE + option) : this.connection.version();
    this.#lease = lease;
    if (this.server.leases) this.#until = performance.now() + lease;
    // A server that pauses costs us the item only when its lease is over.
    this.connection.graceMs = lease;
    try {
      await reply;
      return 'done';
    } catch (error) {
      this.connection.fail(error);
      return 'lost';
    }
  }

  /** As `renew`, for at least as long as before. */
  extend(lease: number): Promise<ReceiptStatus> {
    return this.renew(Math.max(lease, this.#lease));
  }

  /** Does the work of `handOver` early, while the server is busy with the rest of the wave. */
  decode(): void {
    if (this.item.kind === 'record') this.#record = recordOf(this.item, 0);
  }

  /** The record for the core. Its bytes are let go, so that they are not kept twice. */
  handOver(now: number): ClaimedRecord<Hold> {
    const { dueAt } = this.item;
    const { id, envelope, body } = this.#record ?? recordOf(this.item, now);
    this.item = NOTHING;
    this.#record = undefined;
    return { id, envelope, body, receipt: this, dueAt, lapses: this.lapses };
  }

  /** Takes the right to end it, which is given once. */
  beginSettling(): boolean {
    const alive = this.#alive;
    this.#settled = true;
    if (!alive && this.connection.failure) this.server.holds.delete(this);
    return alive;
  }

  /** Confirms the item, or returns it to the head. Call `beginSettling` first. */
  async finish(option: 'close' | 'abort'): Promise<ReceiptStatus> {
    try {
      // Each of a thousand aborts in a row would wait out the server's silence.
      if (option === 'abort' && this.server.down) this.connection.fail(this.server.down);
      if (this.connection.failure) return 'lost';
      await this.connection.get(`${this.name}/${option}`);
      return 'done';
    } catch (error) {
      return this.interrupted(error);
    } finally {
      this.end();
    }
  }

  /** What it means that a close or abort got no answer. Past the lease, the server had hung up already. */
  interrupted(error: unknown): ReceiptStatus {
    this.connection.fail(error);
    return performance.now() > this.#until ? 'lost' : 'unknown';
  }

  /** The server hangs up when a lease runs out, but across a broken network we would never hear of it. */
  lapseBy(now: number): void {
    if (!this.#settled && now > this.#until + HANG_UP_MS) this.connection.fail(new Error('its lease ran out'));
    if (this.connection.failure) this.server.holds.delete(this);
  }

  end(): void {
    this.#settled = true;
    this.server.holds.delete(this);
    this.server.giveBack(this.connection);
  }
}

/**
 * Returns items to their queues, in their old order. The server restores that of leased reads. Any other goes to the
 * very head, so those go one at a time, last first.
 */
export async function release(holds: readonly Hold[]): Promise<Map<Hold, ReceiptStatus>> {
  const statuses = new Map<Hold, ReceiptStatus>();
  const ours = holds.filter((hold) => hold.beginSettling()).sort((a, b) => b.order - a.order);
  const abort = async (hold: Hold) => void statuses.set(hold, await hold.finish('abort'));
  if (ours[0]?.server.leases) await Promise.all(ours.map(abort));
  else for (const hold of ours) await abort(hold);
  return statuses;
}

let lastOrder = 0;

const byWriting = ({ item: a }: Hold, { item: b }: Hold) =>
  (a.leaveAt ?? 0) - (b.leaveAt ?? 0) || (a.stamp ?? 0) - (b.stamp ?? 0);

/**
 * Puts holds in the order that their items were written. Reads on separate connections race, and ids are no guide: they
 * come from many clocks, and a retry or a redrive keeps an old one. Bare items have no stamp, and keep their places.
 */
export function sortAsWritten(holds: Hold[]): Hold[] {
  const stamped = holds.filter((hold) => hold.item.stamp !== undefined).sort(byWriting);
  let next = 0;
  const sorted = holds.map((hold) => (hold.item.stamp === undefined ? hold : (stamped[next++] as Hold)));
  for (const hold of sorted) hold.order = ++lastOrder;
  return sorted;
}
