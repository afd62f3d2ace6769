import type { Clock } from '@ackord/core';
import type { Counts } from './dialect.ts';
import { type Hold, MOVING_LEASE_MS, release, sortAsWritten } from './hold.ts';
import { decodeItem, type Item } from './item.ts';
import type { Placement } from './placement.ts';
import { Reader, sizeOf, WIDEST_WAVE } from './reader.ts';
import { leaves, type Pass, passOfTicksOver, passWithinTick } from './rungs.ts';
import type { Server } from './server.ts';
import type { Writer } from './writer.ts';

/** How often a busy consumer looks at the rungs. */
const SURVEY_MS = 250;
/** How long a head is taken to be the same, while its rung's counts are. */
const HEAD_TRUSTED_MS = 10_000;
/** One pass can leave an item on the lowest rung that the next finds due. */
const MOST_PASSES = 3;
const BYTES_AT_ONCE = 16 * 1024 * 1024;
/** How long moving rests after a server has refused an item. */
const REST_MS = 250;

/** What a ladder works with. */
export interface Tools {
  readonly clock: Clock;
  readonly writer: Writer;
  readonly onError: (error: unknown) => void;
}

/** The first item of a rung, less its payload. */
interface Head extends Omit<Item, 'kind' | 'payload'> {
  readonly rung: number;
  readonly counts: Counts;
  readonly bytes: number;
  readonly seenAt: number;
}

type Timed = Pick<Item, 'dueAt' | 'stamp'>;
const byDueTime = (a: Timed, b: Timed) => (a.dueAt ?? 0) - (b.dueAt ?? 0) || (a.stamp ?? 0) - (b.stamp ?? 0);

/**
 * The delayed items of one queue on one server. All items stay equally long on a rung, so its head is the first to leave,
 * and nothing is held while it waits. A move is a set and then a close: a fault may double an item, but never loses one.
 */
export class Ladder {
  /** When an item next has to move, as of the last survey. */
  nextAt: number | undefined;
  /** The ready queue, as of the last survey. */
  ready: Counts | undefined;
  /** Whether moving is too much, or too slow, for ready items to wait for it. */
  isBehind = false;

  readonly #server: Server;
  readonly #placement: Placement;
  readonly #tools: Tools;
  #heads: Head[] = [];
  #surveyedAt = Number.NEGATIVE_INFINITY;
  #restUntil = 0;
  /** The last tick that had a pass within it. */
  #sweptTick = 0;
  #reported = false;
  #closed = false;
  #moving: Promise<void> | undefined;
  #turn: Promise<unknown> = Promise.resolve();
  #advancing: Promise<boolean> | undefined;

  constructor(server: Server, placement: Placement, tools: Tools) {
    this.#server = server;
    this.#placement = placement;
    this.#tools = tools;
  }

  get mustMove(): boolean {
    return this.#nextPass() !== undefined;
  }

  /** Milliseconds since the last survey. */
  get age(): number {
    return performance.now() - this.#surveyedAt;
  }

  get isStale(): boolean {
    return this.mustMove || this.age > SURVEY_MS;
  }

  /** The rungs that had items at the last survey. */
  get occupied(): string[] {
    return this.#heads.map(({ rung }) => this.#placement.rungs[rung] as string);
  }

  /** Makes the next claim survey. */
  expire(): void {
    this.#surveyedAt = Number.NEGATIVE_INFINITY;
  }

  /** Makes the next claim survey, and peek at every head. */
  forget(): void {
    this.expire();
    this.#heads = this.#heads.map((head) => ({ ...head, seenAt: Number.NEGATIVE_INFINITY }));
  }

  /** Starts no further move, and resolves once the current one is over. */
  close(): Promise<unknown> {
    this.#closed = true;
    return this.#moving ?? Promise.resolve();
  }

  /** Runs `work` between moves, when no item is in two places. */
  atRest<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#turn.then(work);
    this.#turn = result.catch(() => {});
    return result;
  }

  /** Moves the items whose time has come, or one batch of them if there are many, and says whether there were any. */
  advance(): Promise<boolean> {
    this.#advancing ??= this.atRest(async () => {
      try {
        await this.survey();
        let passes = 0;
        for (let pass = this.#nextPass(); pass && passes < MOST_PASSES; pass = this.#nextPass()) {
          const moving = this.#move(pass);
          this.#moving = moving.catch(() => {});
          await moving;
          await this.survey();
          passes += this.isBehind ? MOST_PASSES : 1;
        }
        this.isBehind &&= this.mustMove;
        return passes > 0;
      } finally {
        this.#advancing = undefined;
      }
    });
    return this.#advancing;
  }

  /** Surveys, and says whether a claim would have more to do than the last survey showed. */
  hasNews(): Promise<boolean> {
    return this.atRest(async () => {
      const known = this.nextAt ?? Number.POSITIVE_INFINITY;
      await this.survey();
      return Boolean(this.ready?.items) || this.mustMove || (this.nextAt ?? known) < known;
    });
  }

  /** Costs one request, unless a head has changed. Rungs are counted first, because a peek would create them. */
  async survey(): Promise<void> {
    const { ready, rungs } = this.#placement;
    this.#surveyedAt = performance.now();
    const all = await this.#server.counts([ready, ...rungs]);
    const heads = rungs.flatMap((name, rung) => {
      const counts = all.get(name);
      return counts?.items ? [this.#headOf(rung, counts)] : [];
    });
    this.#heads = (await Promise.all(heads)).filter((head) => head !== undefined);
    this.ready = all.get(ready);

    const pass = passOfTicksOver(this.#tools.clock.now());
    const times = this.#heads.map(({ leaveAt, rung }) =>
      leaves(leaveAt, rung, pass) ? pass.now : (leaveAt as number),
    );
    const rest = Math.ceil(Math.max(0, this.#restUntil - performance.now()));
    this.nextAt = times.length > 0 ? Math.max(Math.min(...times), pass.now + rest) : undefined;
  }

  /** A pass within a tick writes again what is not yet due, so it is made only once a tick, and only for a few items. */
  #nextPass(): Pass | undefined {
    if (this.#heads.length === 0 || this.#closed || performance.now() < this.#restUntil) return undefined;
    const now = this.#tools.clock.now();
    const usual = passOfTicksOver(now);
    if (this.#leaving(usual).length > 0) return usual;
    const early = passWithinTick(now);
    const heads = this.#leaving(early);
    const isFew = heads.reduce((sum, { counts }) => sum + counts.items, 0) < WIDEST_WAVE;
    const hasDue = heads.some(({ dueAt = now }) => dueAt <= now);
    return hasDue && isFew && early.leavingBy !== this.#sweptTick ? early : undefined;
  }

  #leaving(pass: Pass): Head[] {
    return this.#heads.filter(({ leaveAt, rung }) => leaves(leaveAt, rung, pass));
  }

  async #headOf(rung: number, counts: Counts): Promise<Head | undefined> {
    const known = this.#heads.find((head) => head.rung === rung);
    // An item that another process has open may come back ahead of the head.
    const isSame = known?.counts.items === counts.items && known.counts.open + counts.open === 0;
    if (isSame && performance.now() - known.seenAt < HEAD_TRUSTED_MS) return known;
    const item = await this.#peek(rung);
    if (!item) return undefined;
    const { dueAt, leaveAt, stamp, payload } = item;
    return { rung, counts, dueAt, leaveAt, stamp, bytes: payload.length, seenAt: performance.now() };
  }

  async #peek(rung: number): Promise<Item | undefined> {
    const name = this.#placement.rungs[rung] as string;
    const value = await this.#server.shared().get(`${name}/peek`);
    const item = value && decodeItem(value.data, name);
    if (!item?.tooNew) return item;
    this.#report(item.tooNew);
    return undefined;
  }

  async #move(pass: Pass): Promise<void> {
    const { clock, writer } = this.#tools;
    const holds: Hold[] = [];
    if (pass.leavingBy > pass.now) this.#sweptTick = pass.leavingBy;
    try {
      for (const head of this.#leaving(pass).sort(byDueTime)) await this.#gather(head, pass, holds);
      this.isBehind = holds.length >= WIDEST_WAVE || sizeOf(holds) >= BYTES_AT_ONCE;

      const moving = holds.filter((hold) => !hold.item.tooNew && !hold.connection.failure);
      moving.sort((a, b) => byDueTime(a.item, b.item));
      const placedAt = clock.now();
      const entries = moving.map((hold) => this.#placement.ofItem(hold.item, placedAt, pass.readyBy));
      const fates = await writer.copy(entries, this.#server);
      const copied = moving.filter((hold, index) => fates[index] === 'stored' && hold.beginSettling());
      await Promise.all(copied.map((hold) => hold.finish('close')));

      const failure = fates.find((fate) => fate !== 'stored');
      if (failure) this.#report(failure);
      else this.#reported = false;
      if (failure) this.#restUntil = performance.now() + REST_MS;
    } finally {
      await release(holds);
      this.forget();
    }
  }

  /** Opens a rung's leaving items, in growing waves. Any that a wave takes too soon are simply placed again. */
  async #gather({ rung, counts, bytes }: Head, pass: Pass, holds: Hold[]): Promise<void> {
    const reader = new Reader(this.#server, this.#placement.rungs[rung] as string);
    reader.itemBytes = Math.max(1, bytes, counts.bytes / counts.items);
    for (let width = this.isBehind ? WIDEST_WAVE : 1, left = counts.items; left > 0; width *= 2) {
      const fitting = Math.ceil((BYTES_AT_ONCE - sizeOf(holds)) / reader.itemBytes);
      const count = Math.min(width, left, fitting, WIDEST_WAVE - holds.length, this.#server.room + WIDEST_WAVE);
      if (count <= 0) return;
      const wave = sortAsWritten(await reader.open(count, MOVING_LEASE_MS));
      holds.push(...wave);
      left -= wave.length;
      if (reader.dry || left <= 0 || !wave.every(({ item }) => !item.tooNew && leaves(item.leaveAt, rung, pass)))
        return;
      const next = await this.#peek(rung);
      if (!next || !leaves(next.leaveAt, rung, pass)) return;
    }
  }

  #report(error: Error): void {
    if (!this.#reported) this.#tools.onError(error);
    this.#reported = true;
  }
}
