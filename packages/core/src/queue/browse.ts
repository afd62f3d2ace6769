import type { Lookup, MessageState } from '../adapter/capabilities.ts';
import { openRecord, type Parcel } from '../message/parcel.ts';
import { Hand } from './hand.ts';
import type { Place } from './place.ts';
import { Walk } from './walk.ts';

const PAGE = 500;
const PAGE_BYTES = 4 * 1024 * 1024;
/** What a store without `lookup` is asked to show without anything being moved. */
const GLANCE = 100;

/** One page of the entries in one state. */
export async function readPage(
  { store, name }: Place,
  lookup: Lookup,
  request: { state: MessageState; cursor: string | undefined; max: number },
): Promise<{ parcels: Parcel[]; next: string | undefined }> {
  const max = Math.min(request.max, PAGE);
  const list = (signal: AbortSignal) => lookup.list(name, { ...request, max, maxBytes: PAGE_BYTES }, signal);
  const { records, next } = await store.persist('list', list);
  return { parcels: records.map((record) => openRecord(record, store)), next };
}

/** Every entry in one state, a page at a time. */
export async function* readPages(
  place: Place,
  lookup: Lookup,
  state: MessageState,
  max = PAGE,
): AsyncGenerator<Parcel[]> {
  let cursor: string | undefined;
  do {
    const { parcels, next } = await readPage(place, lookup, { state, cursor, max });
    yield parcels;
    cursor = next;
  } while (cursor !== undefined);
}

/** The first ready messages, which stay as they are. */
export async function peek(place: Place, limit: number): Promise<Parcel[]> {
  const { lookup } = place.store.adapter.capabilities;
  const parcels: Parcel[] = [];
  if (lookup) {
    for await (const page of readPages(place, lookup, 'ready', limit)) if (parcels.push(...page) >= limit) break;
    return parcels.slice(0, limit);
  }
  return Hand.use(place, async (hand) => {
    for (let taken = await hand.take(limit); taken.length > 0; taken = await hand.take(limit - parcels.length)) {
      if (parcels.push(...taken.map(({ parcel }) => parcel)) >= limit) break;
    }
    return parcels;
  });
}

/** Every ready message, in order. Nothing is held while the caller has its turn. */
export async function* browse(place: Place): AsyncGenerator<Parcel> {
  const { lookup } = place.store.adapter.capabilities;
  if (lookup) {
    for await (const page of readPages(place, lookup, 'ready')) yield* page;
    return;
  }
  // Most callers want only the first few, and showing those moves nothing.
  const first = await peek(place, GLANCE);
  const { ready } = await place.count();
  yield* first;
  if (first.length < ready) yield* rotate(place, new Set(first.map((parcel) => parcel.id)));
}

async function* rotate(place: Place, shown: ReadonlySet<string>): AsyncGenerator<Parcel> {
  const { ready } = await place.count();
  const hand = new Hand(place);
  const walk = new Walk(hand, ready);
  try {
    for (let taken = await walk.next(); taken.length > 0; taken = await walk.next()) {
      for (const each of taken) walk.keep(each);
      await hand.settled();
      yield* taken.map(({ parcel }) => parcel).filter((parcel) => !shown.has(parcel.id));
    }
  } finally {
    await walk.finish().finally(() => hand.close());
  }
}
