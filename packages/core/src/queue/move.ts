import type { NewRecord } from '../adapter/contract.ts';
import { sleep } from '../clock.ts';
import { UsageError } from '../errors.ts';
import type { ItemResult } from '../message/outgoing.ts';
import { openRecord, originalOf, type Parcel, toRecord } from '../message/parcel.ts';
import { deadQueueOf } from '../names.ts';
import { checkFunction, checkOptions, checkSignal } from '../options.ts';
import { readPages } from './browse.ts';
import { keepingNewer } from './dead-letters.ts';
import { HAND_LEASE, Hand } from './hand.ts';
import { Place } from './place.ts';

/** How far a move has got. */
export interface MoveProgress {
  /** Ready and delayed messages that are now in the target. */
  readonly moved: number;
  /** Dead letters that are. */
  readonly dead: number;
}

/** What a move did. */
export interface MoveResult extends MoveProgress {
  /** Messages still in the source: held by a consumer, or sent since the move began. */
  readonly left: number;
}

/** Options of `queue.moveTo`. */
export interface MoveOptions {
  /** Ends the move early, and cleanly. */
  readonly signal?: AbortSignal | undefined;
  readonly onProgress?: ((progress: MoveProgress) => void) | undefined;
}

const HELD_POLL = 200;

export async function moveQueue(source: Place, target: Place, options: MoveOptions): Promise<MoveResult> {
  checkOptions(options, ['signal', 'onProgress'], 'moveTo');
  const { onProgress } = options;
  const signal = checkSignal(options.signal);
  if (onProgress !== undefined) checkFunction(onProgress, 'onProgress');
  if (source.store === target.store && source.name === target.name) {
    throw new UsageError(`"${source.name}" cannot be moved to itself`);
  }
  await checkTargetCanHold(source, target);
  const deadOf = ({ runtime, name }: Place) => new Place(runtime, deadQueueOf(name));
  const progress = { moved: 0, dead: 0 };
  const counting = (field: keyof MoveProgress) => (count: number) => {
    progress[field] += count;
    onProgress?.({ ...progress });
  };
  await moveEntries(source, target, signal, counting('moved'));
  await moveEntries(deadOf(source), deadOf(target), signal, counting('dead'));
  const counts = await Promise.all([source.count(), deadOf(source).count()]);
  return { ...progress, left: counts.reduce((sum, { ready, delayed, active }) => sum + ready + delayed + active, 0) };
}

/** Looks at every message first, if the target lacks something that the source has. */
async function checkTargetCanHold(source: Place, target: Place): Promise<void> {
  const from = source.store.adapter.capabilities;
  const to = target.store.adapter.capabilities;
  if (!from.lookup || (['priority', 'groups', 'unique'] as const).every((name) => to[name] || !from[name])) return;
  for (const state of ['active', 'delayed', 'ready'] as const) {
    for await (const page of readPages(source, from.lookup, state)) {
      for (const parcel of page) target.store.checkSupport(toRecord(parcel, {}));
    }
  }
}

/** Stops at the count that it started with, so that it ends however busy the producers are. */
async function moveEntries(
  source: Place,
  target: Place,
  signal: AbortSignal | undefined,
  onMoved: (count: number) => void,
): Promise<void> {
  const { clock, closed } = source.store;
  const { ready, delayed, active } = await source.count();
  // What an earlier move held when it was killed comes back within its lease.
  const waitUntil = clock.now() + HAND_LEASE + 1000;
  const copyOf = (parcel: Parcel, isReady: boolean): NewRecord => {
    // The clocks of two stores may differ, and what was ready must stay so.
    const at = parcel.dueAt === undefined || !isReady ? parcel.dueAt : Math.min(parcel.dueAt, target.store.now() - 250);
    const original = originalOf(parcel);
    return original && !parcel.envelope.details.failure ? { ...original, at } : toRecord(parcel, { at });
  };

  await Hand.use(source, async (hand) => {
    for (let left = ready + delayed + active; left > 0 && !signal?.aborted; ) {
      let taken = await hand.take(left);
      const isReady = taken.length > 0;
      if (!isReady) taken = await hand.take(left, true);
      if (taken.length === 0) {
        const now = await source.count();
        if (now.ready + now.delayed + now.active === 0 || clock.now() >= waitUntil) return;
        await sleep(clock, HELD_POLL, closed);
        continue;
      }
      const tried = await hand.copy(taken, target, (parcel) => keepingNewer(copyOf(parcel, isReady)));
      const results = await Promise.all(
        taken.map(({ parcel }, index) =>
          replaceOlder(target, parcel, tried[index] as ItemResult, () => copyOf(parcel, isReady)),
        ),
      );
      const copied = taken.filter((_, index) => !results[index]?.error);
      for (const { hold } of copied) hand.holder.remove(hold);
      const error = results.find((result) => result.error)?.error;
      if (error) throw error;
      await hand.settled();
      left -= copied.length;
      onMoved(copied.length);
    }
  });
}

/** A unique message that found its key in use gives way only to a message that was sent after it. */
async function replaceOlder(
  target: Place,
  parcel: Parcel,
  result: ItemResult,
  copy: () => NewRecord,
): Promise<ItemResult> {
  if (result.status !== 'existing' || parcel.envelope.details.unique?.onDuplicate !== 'replace') return result;
  const { store, name } = target;
  const { lookup } = store.adapter.capabilities;
  const rival = lookup && (await store.persist('get', (signal) => lookup.get(name, result.id, signal)));
  if (rival && openRecord(rival, store).envelope.sentAt > parcel.envelope.sentAt) return result;
  return target.runtime.outbox.copy(name, copy());
}
