import { randomUUID } from 'node:crypto';
import {
  type Adapter,
  type Claim,
  type ClaimedRecord,
  type ClaimRequest,
  type NewRecord,
  newId,
  type Outcome,
  type ReceiptStatus,
  type ReceiptStatuses,
  type RecordResult,
  type SendToken,
  type StoreStats,
  type Timing,
} from '@ackord/core';
import { check, equal, like } from './checks.ts';
import type { Trial } from './trial.ts';

export const HOUR = 3_600_000;
/** A lease for a hold that is meant to lapse. */
export const SHORT_LEASE = 200;

/** A record whose body is the label by which a case knows it. */
export function record(body: string, fields?: Partial<NewRecord>): NewRecord {
  return { id: newId(Date.now()), envelope: '[1,"conformance"]', body, ...fields };
}

export function bodies<Body>(items: readonly { readonly body: Body }[]): Body[] {
  return items.map(({ body }) => body);
}

export function claimRequest(fields?: Partial<ClaimRequest>): ClaimRequest {
  return { claimId: randomUUID(), max: 20, maxBytes: 2 ** 23, lease: 120_000, ...fields };
}

/** One queue of a bare adapter, called as the core would call it. */
export class Store {
  readonly adapter: Adapter;
  readonly queue: string;
  readonly #trial: Trial;
  readonly #sender = randomUUID();
  #sequence = 0;
  readonly #held = new Set<unknown>();
  #closed = false;

  constructor(trial: Trial, adapter: Adapter, queue: string) {
    this.#trial = trial;
    this.adapter = adapter;
    this.queue = queue;
  }

  /** Another queue on the same connection. */
  on(queue: string): Store {
    const store = new Store(this.#trial, this.adapter, queue);
    this.#trial.onEnd(() => store.#removeHeld());
    return store;
  }

  capability<Name extends 'lookup' | 'registry' | 'transactions'>(name: Name) {
    const capability = this.adapter.capabilities[name];
    check(capability, `the declared "${name}" capability`, capability);
    return capability as NonNullable<Adapter['capabilities'][Name]>;
  }

  /** Sends one batch. A string stands for a plain record with that body. */
  send(...items: (string | NewRecord)[]): Promise<readonly RecordResult[]> {
    const records = items.map((item) => (typeof item === 'string' ? record(item) : item));
    return this.sendAs({ sender: this.#sender, sequence: ++this.#sequence }, records);
  }

  async sendAs(token: SendToken, records: readonly NewRecord[]): Promise<readonly RecordResult[]> {
    const results = await this.adapter.send(this.queue, records, token);
    if (results) equal(results.length, records.length, 'the number of send results');
    return results ?? records.map(() => ({ status: 'stored' }));
  }

  async claim(fields?: Partial<ClaimRequest>): Promise<Claim> {
    const request = claimRequest(fields);
    const claim = await this.adapter.claim(this.queue, request);
    for (const { receipt } of claim.records) this.#held.add(receipt);
    check(claim.records.length <= request.max, `a claim of at most ${request.max}`, bodies(claim.records));
    return claim;
  }

  /** Claims until it holds `count` records, since a claim may take fewer than it could. */
  async take(count: number, fields?: Partial<ClaimRequest>): Promise<ClaimedRecord[]> {
    const taken: ClaimedRecord[] = [];
    const enough = async () =>
      taken.push(...(await this.claim({ max: count - taken.length, ...fields })).records) >= count;
    await this.#trial.until(`${count} records to be claimed`, enough, () => bodies(taken));
    return taken;
  }

  /** Claims the next records, which must be these, in this order. */
  async expect<const Bodies extends readonly string[]>(expected: Bodies, what: string, fields?: Partial<ClaimRequest>) {
    const taken = await this.take(expected.length, fields);
    equal(bodies(taken), expected, what);
    return taken as { -readonly [Index in keyof Bodies]: ClaimedRecord };
  }

  async expectNone(when: string): Promise<void> {
    equal(bodies((await this.claim()).records), [], `a claim ${when}`);
  }

  /** Claims and removes until a claim is empty. */
  async drain(fields?: Partial<ClaimRequest>): Promise<ClaimedRecord[]> {
    const drained: ClaimedRecord[] = [];
    for (;;) {
      const { records } = await this.claim({ max: 50, ...fields });
      if (records.length === 0) return drained;
      this.#trial.signal.throwIfAborted();
      drained.push(...records);
      check(drained.length < 20_000, 'a queue to run dry as its records are removed', drained.length);
      await this.remove(...records);
    }
  }

  async settle(outcomes: readonly Outcome[]): Promise<readonly ReceiptStatus[]> {
    for (const { receipt } of outcomes) this.#held.delete(receipt);
    return eachStatus(await this.adapter.settle(this.queue, outcomes), outcomes.length);
  }

  remove(...records: ClaimedRecord[]): Promise<void> {
    return this.#settleHeld(records.map(({ receipt }) => ({ kind: 'remove', receipt })));
  }

  release(...records: ClaimedRecord[]): Promise<void> {
    return this.#settleHeld(records.map(({ receipt }) => ({ kind: 'release', receipt })));
  }

  putBack(held: ClaimedRecord, timing?: Timing): Promise<void> {
    return this.#settleHeld([putBackOutcome(held, timing)]);
  }

  async renew(records: readonly ClaimedRecord[], lease: number): Promise<readonly ReceiptStatus[]> {
    const receipts = records.map(({ receipt }) => receipt);
    return eachStatus(await this.adapter.renew(this.queue, receipts, lease), records.length);
  }

  stats(): Promise<StoreStats> {
    return this.adapter.stats(this.queue);
  }

  /** Counts that are not given must be 0. */
  async expectStats(counts: Partial<StoreStats>, when: string): Promise<void> {
    like(await this.stats(), { ready: 0, delayed: 0, active: 0, ...counts }, `the stats ${when}`);
  }

  /** Waits until no lease on the queue is still running. */
  async lapse(): Promise<void> {
    await this.#trial.until(
      'the leases to run out',
      async () => (await this.stats()).active === 0,
      () => this.stats(),
    );
  }

  /** The store's time. */
  async now(): Promise<number> {
    return (await this.adapter.time?.()) ?? Date.now();
  }

  /** Leaves as a dead consumer does: without settling anything. */
  close(): Promise<void> {
    this.#closed = true;
    return this.adapter.close();
  }

  async discard(): Promise<void> {
    await this.#removeHeld();
    await this.close();
  }

  async #settleHeld(outcomes: Outcome[]): Promise<void> {
    const done = outcomes.map(() => 'done');
    equal(await this.settle(outcomes), done, `the holder's own ${outcomes[0]?.kind}`);
  }

  async #removeHeld(): Promise<void> {
    if (this.#closed || this.#held.size === 0) return;
    await this.settle([...this.#held].map((receipt) => ({ kind: 'remove', receipt })));
  }
}

export const PUT_BACK_ENVELOPE = '[1,"put back"]';

export function putBackOutcome({ receipt, id, body }: ClaimedRecord, timing?: Timing): Outcome {
  return { kind: 'putBack', receipt, record: { id, body, envelope: PUT_BACK_ENVELOPE, ...timing } };
}

function eachStatus(statuses: ReceiptStatuses, count: number): readonly ReceiptStatus[] {
  return statuses ?? Array.from({ length: count }, () => 'done');
}
