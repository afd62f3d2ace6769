import { ignore, retryPause } from '../async.ts';
import { sleep } from '../clock.ts';
import { FormatError, StoreError } from '../errors.ts';
import { newId } from '../id.ts';
import { NO_DETAILS, writeEnvelope } from '../message/envelope.ts';
import type { ItemResult } from '../message/outgoing.ts';
import { Hand, type Taken } from '../queue/hand.ts';
import { Place } from '../queue/place.ts';
import type { Runtime } from '../runtime.ts';
import { SendLine } from '../store/send-line.ts';
import { PATIENCE, type Store } from '../store/store.ts';
import type { Alibi } from './lapses.ts';

/** An ordinary queue, so that every backend has it. One serves a namespace. */
export const ALIBI_QUEUE = 'ackord.alibis';
const VERSION = 1;
const TYPE = 'ackord/alibis';
/** Reading holds every record, which on Kestrel takes a connection each. So from this many on, they are merged. */
const MOST_RECORDS = 16;
const MOST_ALIBIS = 5000;

const newest = (alibis: readonly Alibi[]) => alibis.toSorted((a, b) => a[0] - b[0]).slice(-MOST_ALIBIS);

/** Keeps the newest alibis of one store. */
export class AlibiLog {
  readonly #place: Place;
  /** Apart from the outbox: it tries for as long as the store is away, and closing does not wait for it. */
  readonly #line: SendLine;
  #unsent: { alibis: Alibi[]; stored: Promise<void> } | undefined;
  #isMerging = false;

  constructor(runtime: Runtime, store: Store) {
    this.#place = new Place(runtime, ALIBI_QUEUE, store);
    this.#line = new SendLine(store, ALIBI_QUEUE, { bytes: 0, giveUpAt: Number.POSITIVE_INFINITY, onIdle: ignore });
  }

  /** Resolves once it is stored or refused. Those that are added together share a record. */
  add(alibi: Alibi): Promise<void> {
    this.#unsent ??= { alibis: [], stored: Promise.resolve().then(() => this.#flush()) };
    this.#unsent.alibis.push(alibi);
    return this.#unsent.stored;
  }

  /** All of them, oldest first. It waits for those that another client is reading or merging. */
  async read(): Promise<Alibi[]> {
    const { clock, closed } = this.#place.store;
    const deadline = clock.now() + PATIENCE;
    for (let tries = 1; clock.now() < deadline; tries++) {
      const alibis = await this.#withAll(async (taken) => {
        const { ready, active } = await this.#place.count();
        return ready + active > taken.length ? undefined : taken.flatMap((each) => this.#open(each) ?? []);
      });
      if (alibis) return newest(alibis);
      await sleep(clock, retryPause(tries), closed);
    }
    throw new StoreError(`Others kept hold of "${ALIBI_QUEUE}", so it could not be read`);
  }

  async #flush(): Promise<void> {
    const alibis = this.#unsent?.alibis ?? [];
    this.#unsent = undefined;
    if (!(await this.#send(alibis)) || this.#isMerging) return;
    this.#isMerging = true;
    void this.#merge()
      .catch(this.#report)
      .finally(() => (this.#isMerging = false));
  }

  async #send(alibis: readonly Alibi[]): Promise<boolean> {
    const now = this.#place.store.clock.now();
    const envelope = writeEnvelope({ type: TYPE, sentAt: now, details: NO_DETAILS });
    const record = { id: newId(now), envelope, body: JSON.stringify([VERSION, newest(alibis)]) };
    const deadline = Number.POSITIVE_INFINITY;
    const { error } = await new Promise<ItemResult>((finish) => this.#line.push({ record, deadline, finish }));
    if (error) this.#report(error);
    return !error;
  }

  async #merge(): Promise<void> {
    if ((await this.#place.count()).ready < MOST_RECORDS) return;
    await this.#withAll(async (taken) => {
      const readable = taken.flatMap((each) => {
        const alibis = this.#open(each);
        return alibis ? { hold: each.hold, alibis } : [];
      });
      if (readable.length < 2 || !(await this.#send(readable.flatMap(({ alibis }) => alibis)))) return;
      for (const { hold } of readable) hold.holder.remove(hold);
    });
  }

  /** Holds every record that nobody else holds, while `work` runs. */
  #withAll<Result>(work: (taken: readonly Taken[]) => Promise<Result>): Promise<Result> {
    return Hand.use(this.#place, async (hand) => {
      const taken: Taken[] = [];
      for (let more = await hand.take(MOST_ALIBIS); more.length > 0; more = await hand.take(MOST_ALIBIS)) {
        taken.push(...more);
      }
      return work(taken);
    });
  }

  /** What this release cannot read is reported, and left as it is. */
  #open({ parcel }: Taken): Alibi[] | undefined {
    const { type, body } = this.#place.show(parcel);
    const [version, alibis] = type === TYPE && Array.isArray(body) ? body : [];
    if (version === VERSION && Array.isArray(alibis) && alibis.every(Array.isArray))
      return alibis as unknown as Alibi[];
    const problem =
      version > VERSION
        ? `has format version ${version}, and this release reads version ${VERSION}`
        : 'holds no alibis';
    this.#report(new FormatError(`Message ${parcel.id} in "${ALIBI_QUEUE}" ${problem}`));
    return undefined;
  }

  readonly #report = (error: unknown): void => {
    if (!this.#place.store.closed.aborted) this.#place.runtime.events.report(error);
  };
}
