import { randomUUID } from 'node:crypto';
import {
  type Adapter,
  type ClaimedRecord,
  type ListedRecord,
  type Lookup,
  type MessageState,
  newId,
  type Outcome,
  type StoredRecord,
} from '@ackord/core';
import { equal, show } from '../harness/checks.ts';
import type { Guarantees } from '../subject.ts';
import * as judge from './judge.ts';
import { Model } from './model.ts';
import type { Pace } from './pace.ts';
import type { Draft, Ending, LeaseLength, Step, When } from './steps.ts';

const MAX_BYTES = 1_000_000;
const POLL = 20;
/** How long a store that declares itself late gets, on a machine that may be busy. */
const PATIENCE = 10_000;
/** A store that declares no worse than this finds a due entry at the very next claim. */
const EXACT_PRECISION = 250;

interface Hold {
  /** The model's name for the receipt. */
  readonly number: number;
  readonly record: ClaimedRecord;
  /** Shared by the holds of one claim. */
  readonly claim: { lease: LeaseLength };
  settled: boolean;
}

/** Plays steps on a queue of its own and on the model, and throws at the first answer that the model does not allow. */
export class Player {
  /** A line for each call so far, with its answer. */
  readonly transcript: string[] = [];
  readonly #adapter: Adapter;
  readonly #pace: Pace;
  readonly #queue = `model-${randomUUID()}`;
  readonly #sender = randomUUID();
  readonly #sent: StoredRecord[] = [];
  readonly #holds: Hold[] = [];
  /** Every state that fits the answers so far. Never empty. */
  #models: Model[];

  constructor(adapter: Adapter, guarantees: Guarantees, pace: Pace) {
    this.#adapter = adapter;
    this.#pace = pace;
    this.#models = [new Model(guarantees)];
  }

  async play(step: Step): Promise<unknown> {
    switch (step.do) {
      case 'send':
        return this.#send(step.drafts);
      case 'claim':
        return this.#claim(step.max, step.lease);
      case 'settle':
        return this.#settle(step.endings);
      case 'renew':
        return this.#renew(step.pick, step.lease);
      case 'cancel':
        return this.#cancel(step.pick);
      case 'reschedule':
        return this.#reschedule(step.pick, step.byKey, step.when);
      default:
        return step.do === 'purge' ? this.#purge() : step.do === 'look' ? this.#look() : this.#elapse();
    }
  }

  /** Takes everything out, which shows whatever the steps left wrong. */
  async drain(): Promise<void> {
    await this.#elapse();
    do {
      await this.#settle(this.#open().map((_, pick) => ({ kind: 'remove', when: 'now', pick, stale: false })));
      await this.#claim(10, 'long');
    } while (this.#open().length > 0);
    await this.#look();
  }

  /** Leaves the queue empty, however far the steps got. */
  async cleanUp(): Promise<void> {
    const outcomes = this.#open().map(({ record }): Outcome => ({ kind: 'remove', receipt: record.receipt }));
    if (outcomes.length > 0) await this.#adapter.settle(this.#queue, outcomes);
    await this.#adapter.purge(this.#queue);
  }

  async #send(drafts: readonly Draft[]): Promise<void> {
    const records = drafts.map(({ when, priority, constraint }) => {
      const record = { id: newId(Date.now()), envelope: '["sent"]', body: `m${this.#sent.length + 1}` };
      this.#sent.push(record);
      return { ...record, ...this.#pace.timing(when), ...(priority !== 0 && { priority }), ...constraint };
    });
    const token = { sender: this.#sender, sequence: this.#sent.length };
    const what = records.map(({ id, envelope, body, ...rest }) => `${body} ${show(rest)}`.replace(' {}', ''));
    const results = await this.#call(
      `send ${what.join(', ')}`,
      this.#adapter.send(this.#queue, records, token),
      (all) => all?.map(({ status }) => status),
    );
    this.#judge((model) => {
      for (const [index, record] of this.#sent.slice(-drafts.length).entries()) {
        const result = results?.[index] ?? { status: 'stored' };
        const seen = 'id' in result ? { status: result.status, id: result.id } : { status: result.status };
        equal(seen, model.send(record, drafts[index] as Draft), `the result for ${record.body}`);
      }
    });
  }

  async #claim(max: number, lease: LeaseLength): Promise<void> {
    const ask = () => {
      const request = { claimId: randomUUID(), max, maxBytes: MAX_BYTES, lease: this.#pace.lease(lease) };
      return this.#adapter.claim(this.#queue, request);
    };
    const model = this.#model.copy();
    const isInexact = model.guarantees.delayPrecision > EXACT_PRECISION;
    const mustMove = isInexact && model.entries.some((entry) => model.mayBeUnmoved(entry));
    model.beginClaim();
    const mayBeLate = isInexact && model.claimable().length > 0;
    const answer = this.#poll(
      mustMove ? () => this.#pace.hurried(ask) : ask,
      ({ records }) => records.length > 0 || !mayBeLate,
    );
    const first = this.#holds.length;
    // Noted before anything can throw, so that cleaning up finds them.
    const noted = answer.then((result) => {
      const claim = { lease };
      for (const record of result.records)
        this.#holds.push({ number: this.#holds.length, record, claim, settled: false });
      return result;
    });
    const claim = await this.#call(`claim up to ${max}, ${lease} lease`, noted, ({ records }) => bodiesOf(records));
    this.#judge((model) => judge.judgeClaim(model, claim, max, lease, first));
  }

  async #settle(endings: readonly Ending[]): Promise<void> {
    const chosen = new Map<Hold, Ending>();
    for (const ending of endings) {
      const hold = choose(
        this.#holds.filter(({ settled }) => settled === ending.stale),
        ending.pick,
      );
      if (hold) chosen.set(hold, ending);
    }
    if (chosen.size === 0) return;
    const envelope = `["put back",${this.transcript.length}]`;
    const outcomes = [...chosen].map(([{ record }, { kind, when }]): Outcome => {
      const { id, body, receipt } = record;
      if (kind !== 'putBack') return { kind, receipt };
      return { kind, receipt, record: { id, envelope, body, ...this.#pace.timing(when) } };
    });
    const what = [...chosen].map(([hold, { kind, when }]) =>
      [kind, hold.record.body, kind === 'putBack' && when, hold.settled && '(old receipt)'].filter(Boolean).join(' '),
    );
    for (const hold of chosen.keys()) hold.settled = true;
    const statuses = await this.#call(`settle: ${what.join(', ')}`, this.#adapter.settle(this.#queue, outcomes));
    this.#judge((model) => {
      for (const [index, [{ number, record }, ending]] of [...chosen].entries()) {
        const entry = judge.judgeReceipt(model, number, statuses?.[index] ?? 'done', record.body);
        if (entry) model.settle(entry, ending, envelope);
      }
    });
  }

  /** Names all that is left of one claim, as the core does, and never shortens a lease. */
  async #renew(pick: number, wanted: LeaseLength): Promise<void> {
    const claim = choose(this.#open(), pick)?.claim;
    if (!claim) return;
    if (wanted === 'long') claim.lease = wanted;
    const holds = this.#open().filter((hold) => hold.claim === claim);
    const receipts = holds.map(({ record }) => record.receipt);
    const statuses = await this.#call(
      `renew ${bodiesOf(holds.map(({ record }) => record)).join(', ')}, ${claim.lease} lease`,
      this.#adapter.renew(this.#queue, receipts, this.#pace.lease(claim.lease)),
    );
    this.#judge((model) => {
      for (const [index, { number, record }] of holds.entries()) {
        const entry = judge.judgeReceipt(model, number, statuses?.[index] ?? 'done', record.body);
        if (entry) model.hold(entry, number, claim.lease);
      }
    });
  }

  async #cancel(pick: number): Promise<void> {
    const target = this.#target(pick);
    if (!target) return;
    const answer = await this.#call(`cancel ${target.body}`, this.#lookup.cancel(this.#queue, target.id));
    this.#judge((model) => judge.judgeCancel(model, target.id, answer));
  }

  async #reschedule(pick: number, byKey: boolean, when: When): Promise<void> {
    const record = this.#target(pick);
    if (!record) return;
    const key = byKey ? this.#model.withId(record.id)?.key : undefined;
    const target = key === undefined ? { id: record.id } : { key };
    const answer = await this.#call(
      `reschedule ${key === undefined ? record.body : `key ${key}`} to ${when}`,
      this.#lookup.reschedule(this.#queue, target, this.#pace.timing(when)),
    );
    this.#judge((model) => judge.judgeReschedule(model, target, when, answer));
  }

  async #purge(): Promise<void> {
    const count = await this.#call('purge', this.#adapter.purge(this.#queue));
    this.#judge((model) => judge.judgePurge(model, count));
  }

  async #look(): Promise<void> {
    const stats = await this.#call('stats', this.#adapter.stats(this.#queue));
    this.#judge((model) => judge.judgeStats(model, stats));
    const target = this.#target(this.transcript.length);
    if (!this.#adapter.capabilities.lookup || !target) return;
    const found = await this.#call(`get ${target.body}`, this.#lookup.get(this.#queue, target.id), (got) => got?.state);
    this.#judge((model) => judge.judgeGet(model, target.id, found));
    for (const state of ['ready', 'delayed', 'active'] as const) {
      const records = await this.#call(`list ${state}`, this.#list(state), bodiesOf);
      this.#judge((model) => judge.judgeList(model, state, records));
    }
  }

  async #list(state: MessageState): Promise<ListedRecord[]> {
    const records: ListedRecord[] = [];
    let cursor: string | undefined;
    do {
      const page = await this.#lookup.list(this.#queue, { state, cursor, max: 3, maxBytes: MAX_BYTES });
      records.push(...page.records);
      cursor = page.next;
    } while (cursor !== undefined && records.length <= this.#sent.length);
    return records;
  }

  async #elapse(): Promise<void> {
    this.transcript.push('time passes: short leases run out, and what was due soon or later falls due');
    await this.#pace.elapse();
    for (const model of this.#models) model.elapse();
    if (!this.#model.guarantees.holdsEndOnClose) return;
    // Such a store ends holds by a timer of its own.
    const held = this.#model.inState('active').length;
    await this.#poll(
      () => this.#adapter.stats(this.#queue),
      ({ active }) => active <= held,
    );
  }

  async #poll<Result>(ask: () => Promise<Result>, isFinal: (result: Result) => boolean): Promise<Result> {
    for (let waited = 0; ; waited += POLL) {
      const result = await ask();
      if (isFinal(result) || waited >= PATIENCE) return result;
      await this.#pace.wait(POLL);
    }
  }

  async #call<Result>(
    what: string,
    call: Promise<Result>,
    gist = (result: Result): unknown => result,
  ): Promise<Result> {
    const line = this.transcript.push(what) - 1;
    const result = await this.#pace.call(call);
    if (gist(result) !== undefined) this.transcript[line] += ` -> ${show(gist(result))}`;
    return result;
  }

  /** Keeps the states in which the last answer was right, or throws the reason of the first if there is none. */
  #judge(apply: (model: Model) => void): void {
    const fitting = new Map<string, Model>();
    const reasons: unknown[] = [];
    for (const model of this.#models.flatMap((known) => known.possibilities())) {
      try {
        model.tick();
        apply(model);
        fitting.set(JSON.stringify(model.entries), model);
      } catch (reason) {
        reasons.push(reason);
      }
    }
    if (fitting.size === 0) throw reasons[0];
    this.#models = [...fitting.values()];
  }

  /** Mostly an entry that exists, and sometimes the first ever sent, which may be gone. */
  #target(pick: number): StoredRecord | undefined {
    return choose([...this.#model.entries.map(({ record }) => record), ...this.#sent.slice(0, 1)], pick);
  }

  #open(): Hold[] {
    return this.#holds.filter(({ settled }) => !settled);
  }

  get #model(): Model {
    return this.#models[0] as Model;
  }

  get #lookup(): Lookup {
    return this.#adapter.capabilities.lookup as Lookup;
  }
}

const choose = <Item>(items: readonly Item[], pick: number) => items[pick % items.length];
const bodiesOf = (records: readonly StoredRecord[]) => records.map(({ body }) => body);
