import type { StoredRecord } from '../adapter/contract.ts';
import { LimitError, UsageError } from '../errors.ts';
import { LIMITS } from '../limits.ts';
import { readEnvelope } from '../message/envelope.ts';
import type { Outgoing } from '../message/outgoing.ts';
import { checkKey, checkQueueName, storeKeyOf } from '../names.ts';
import { checkChoice, checkOptions, show } from '../options.ts';
import type { Runtime } from '../runtime.ts';
import { packValue, Table, unpackValue } from '../store/registry.ts';
import { Ticks } from './cron.ts';

/** Options of `client.schedule`. */
export interface ScheduleOptions {
  /** Five fields, or six with seconds first. */
  readonly cron: string;
  /** An IANA name. Default UTC. */
  readonly timeZone?: string | undefined;
  readonly queue: string;
  /** Sent at every tick, with `dueAt` equal to the tick. */
  readonly message: Outgoing;
  /** For ticks that passed while no process was up: send `once`, for the last of them (the default), or `skip` them. */
  readonly missed?: 'skip' | 'once' | undefined;
}

/** A registered schedule. */
export interface Schedule {
  readonly id: string;
  readonly cron: string;
  readonly timeZone: string;
  readonly queue: string;
  /** The type of its message. */
  readonly type: string | undefined;
  readonly missed: 'skip' | 'once';
  /** Absent if it will never tick again. */
  readonly nextAt: Date | undefined;
}

/** A schedule as the registry keeps it. Its message was drafted at time 0, so that its expiry is its `ttl`. */
export interface StoredSchedule extends Omit<Schedule, 'type' | 'nextAt'>, Omit<StoredRecord, 'id'> {
  /** When these ticks were first asked for. */
  readonly since: number;
}

/** The table of all schedules. */
export function scheduleTable({ store }: Runtime): Table {
  return new Table(store, { name: 'schedules' }, 'A schedule');
}

/** The table of each schedule's last tick. It lies beside the queue, so that a tick and its message are one step. */
export function tickTable(runtime: Runtime, queue: string): Table {
  return new Table(runtime.storeFor(queue), { name: 'ticks', queue }, 'A schedule');
}

/** Creates or updates a schedule. Registering the same ticks again does not disturb them. Returns the entry. */
export async function putSchedule(runtime: Runtime, id: string, options: ScheduleOptions): Promise<[string, string]> {
  const key = storeKeyOf(checkKey(id, 'A schedule id'));
  checkOptions(options, ['cron', 'timeZone', 'queue', 'message', 'missed'], 'schedule');
  const table = scheduleTable(runtime);
  const { cron, timeZone = 'UTC', queue, message } = options;
  const missed = checkChoice(options.missed ?? 'once', 'missed', ['skip', 'once']);
  const { store } = tickTable(runtime, checkQueueName(queue));
  if (!Number.isFinite(new Ticks(cron, timeZone).after(store.now()))) throw new UsageError(`${show(cron)} never ticks`);
  const { record, transaction, validation } = runtime.draft(message, undefined, 0);
  if (transaction || record.delay !== undefined || record.at !== undefined) {
    throw new UsageError('A scheduled message cannot have delay, at or transaction');
  }
  store.checkSupport(record);
  const { envelope, body } = record;
  if (Buffer.byteLength(envelope + body) > LIMITS.scheduledBytes) {
    throw new LimitError('The scheduled message is past the limit of 64 KiB');
  }
  await validation;
  let stored = '';
  const before = await table.update(key, (value) => {
    const old = value === undefined ? undefined : unpackValue<StoredSchedule>(value);
    const isSame = old?.cron === cron && old.timeZone === timeZone && old.queue === queue;
    const since = isSame ? old.since : store.now();
    stored = packValue({ id, cron, timeZone, queue, missed, envelope, body, since } satisfies StoredSchedule);
    return stored;
  });
  const oldQueue = before && unpackValue<StoredSchedule>(before).queue;
  if (oldQueue && oldQueue !== queue) await tickTable(runtime, oldQueue).update(key, () => undefined);
  return [key, stored];
}

/** Says whether there was one. */
export async function removeSchedule(runtime: Runtime, id: string): Promise<boolean> {
  const key = storeKeyOf(checkKey(id, 'A schedule id'));
  const before = await scheduleTable(runtime).update(key, () => undefined);
  if (before !== undefined)
    await tickTable(runtime, unpackValue<StoredSchedule>(before).queue).update(key, () => undefined);
  return before !== undefined;
}

export async function listSchedules(runtime: Runtime): Promise<Schedule[]> {
  const values = await scheduleTable(runtime).listPatiently();
  const schedules = [...values.values()].map((value) => {
    const { id, cron, timeZone, queue, missed, envelope } = unpackValue<StoredSchedule>(value);
    const next = new Ticks(cron, timeZone).after(runtime.store.now());
    const nextAt = Number.isFinite(next) ? new Date(next) : undefined;
    return { id, cron, timeZone, queue, type: readEnvelope(envelope).type, missed, nextAt };
  });
  return schedules.sort((a, b) => (a.id < b.id ? -1 : 1));
}
