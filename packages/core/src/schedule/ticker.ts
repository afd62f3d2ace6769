import type { NewRecord } from '../adapter/contract.ts';
import { oncePerTick } from '../async.ts';
import { Alarm } from '../clock.ts';
import { newId } from '../id.ts';
import { readEnvelope } from '../message/envelope.ts';
import { toRecord } from '../message/parcel.ts';
import type { Runtime } from '../runtime.ts';
import { packValue, unpackValue } from '../store/registry.ts';
import { Ticks } from './cron.ts';
import { type StoredSchedule, scheduleTable, tickTable } from './schedules.ts';

const POLL_INTERVAL = 1000;
const RETRY_PAUSE = 500;
/** A tick just before this process began may be one that another is about to send, so it does not count as missed. */
const START_GRACE = 500;
/** A running process sends every tick that a stall or an outage has made late by less than this. */
const LONGEST_CATCH_UP = 60_000;

interface Entry {
  readonly value: string;
  readonly schedule: StoredSchedule;
  readonly ticks: Ticks;
  /** When to look at it next, by the local clock. */
  dueAt: number;
}

/** Sends the schedules' messages. Every process may run one: a tick goes to whichever records it first. */
export class Ticker {
  readonly #runtime: Runtime;
  readonly #entries = new Map<string, Entry>();
  readonly #pollAlarm: Alarm;
  readonly #tickAlarm: Alarm;
  #users = 0;
  #startedAt = 0;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#pollAlarm = new Alarm(runtime.clock, () => void this.#refresh());
    this.#tickAlarm = new Alarm(runtime.clock, () => this.#review());
  }

  /** Runs until each `retain` has had its `release`. */
  retain(): void {
    if (!this.#runtime.store.capabilities.registry || this.#users++ > 0) return;
    this.#startedAt = this.#runtime.clock.now();
    void this.#refresh();
  }

  release(): void {
    if (this.#users > 0 && --this.#users === 0) this.close();
  }

  close(): void {
    this.#users = 0;
    this.#pollAlarm.clear();
    this.#tickAlarm.clear();
    this.#entries.clear();
  }

  /** Takes note of a schedule that this client has just stored. */
  adopt(key: string, value: string): void {
    if (this.#users === 0) return;
    this.#learn(key, value);
    this.#reviewSoon();
  }

  readonly #reviewSoon = oncePerTick(() => this.#review());

  async #refresh(): Promise<void> {
    if (this.#users === 0) return;
    try {
      const values = await scheduleTable(this.#runtime).list();
      for (const key of this.#entries.keys()) if (!values.has(key)) this.#entries.delete(key);
      for (const [key, value] of values) this.#learn(key, value);
    } catch (error) {
      this.#report(error);
    }
    if (this.#users === 0) return;
    this.#pollAlarm.ringBy(this.#runtime.clock.now() + POLL_INTERVAL, 'poll');
    this.#review();
  }

  #learn(key: string, value: string | undefined): void {
    if (this.#entries.get(key)?.value === value) return;
    this.#entries.delete(key);
    if (value === undefined) return;
    try {
      const schedule = unpackValue<StoredSchedule>(value);
      this.#entries.set(key, { value, schedule, ticks: new Ticks(schedule.cron, schedule.timeZone), dueAt: 0 });
    } catch (error) {
      this.#report(error);
    }
  }

  #review(): void {
    if (this.#users === 0) return;
    const now = this.#runtime.clock.now();
    const dueByQueue = new Map<string, Map<string, Entry>>();
    for (const [key, entry] of this.#entries) {
      if (entry.dueAt > now) {
        this.#tickAlarm.ringBy(entry.dueAt);
        continue;
      }
      entry.dueAt = Number.POSITIVE_INFINITY;
      const { queue } = entry.schedule;
      dueByQueue.set(queue, (dueByQueue.get(queue) ?? new Map()).set(key, entry));
    }
    for (const [queue, due] of dueByQueue) {
      void this.#tick(queue, due)
        .catch((error) => {
          this.#report(error);
          for (const entry of due.values()) entry.dueAt = this.#runtime.clock.now() + RETRY_PAUSE;
        })
        .then(this.#reviewSoon);
    }
  }

  async #tick(queue: string, due: ReadonlyMap<string, Entry>): Promise<void> {
    const table = tickTable(this.#runtime, queue);
    const keys = [...due.keys()];
    // In this order, a schedule that is being removed is never taken for one that has not ticked yet.
    const lastTicks = await table.read(keys);
    const values = await scheduleTable(this.#runtime).read(keys);
    const localNow = this.#runtime.clock.now();
    const now = table.store.now(localNow);
    const lateBefore = Math.max(table.store.now(this.#startedAt) - START_GRACE, now - LONGEST_CATCH_UP);
    const plans = [...due].flatMap(([key, entry], index) => {
      this.#learn(key, values[index]);
      if (this.#entries.get(key) !== entry) return [];
      const expected = lastTicks[index];
      const last = Math.max(entry.schedule.since, expected === undefined ? 0 : unpackValue<number>(expected));
      return { key, entry, expected, last, ...plan(entry, last, lateBefore, now) };
    });
    const changing = plans.filter(({ last, reached }) => reached > last);
    const changes = changing.map(({ key, entry, expected, reached, ticks }) => {
      const send = ticks.length > 0 ? ticks.map((tick) => recordOf(entry.schedule, tick, now)) : undefined;
      return { key, expected, value: packValue(reached), send };
    });
    const made = changes.length > 0 ? await table.swap(changes) : [];
    for (const { entry, reached } of plans) entry.dueAt = entry.ticks.after(reached) - now + localNow;
    // Whoever won may have seen less than this process did.
    for (const [index, { entry }] of changing.entries()) if (!made[index]) entry.dueAt = 0;
  }

  #report(error: unknown): void {
    if (this.#users > 0) this.#runtime.events.report(error);
  }
}

/** The ticks to send now, and the last one that is dealt with by that, sent or skipped. */
function plan({ schedule, ticks }: Entry, last: number, lateBefore: number, now: number) {
  const timely: number[] = [];
  for (let tick = ticks.after(Math.max(last, lateBefore)); tick <= now; tick = ticks.after(tick)) timely.push(tick);
  if (timely.length > 0) return { ticks: timely, reached: timely.at(-1) as number };
  const missed = last < lateBefore ? ticks.lastBetween(last, lateBefore) : undefined;
  return { ticks: missed !== undefined && schedule.missed === 'once' ? [missed] : [], reached: missed ?? last };
}

function recordOf({ envelope, body }: StoredSchedule, tick: number, now: number): NewRecord {
  const { type, details } = readEnvelope(envelope);
  const expiresAt = details.expiresAt === undefined ? undefined : tick + details.expiresAt;
  return toRecord(
    { id: newId(now), envelope: { type, sentAt: now, details: { ...details, expiresAt } }, body },
    { at: tick },
  );
}
