import type { NewRecord } from '../adapter/contract.ts';
import type { DeadLetter } from '../message/message.ts';
import { amend, originalOf, type Parcel, toRecord } from '../message/parcel.ts';
import { checkFunction, checkInteger, checkOptions, checkWhere } from '../options.ts';
import { browse } from './browse.ts';
import { Hand, type Taken } from './hand.ts';
import type { Place } from './place.ts';
import { Walk } from './walk.ts';

/** Which dead letters to send back. */
export interface RedriveOptions {
  /** By default, all of them. */
  readonly where?: ((letter: DeadLetter) => boolean) | undefined;
  /** The most to send back, oldest first. */
  readonly limit?: number | undefined;
  /** Called as it goes, with how many have been sent back and how many looked at. */
  readonly onProgress?: ((progress: { redriven: number; seen: number; total: number }) => void) | undefined;
}

/** The messages that died in a queue. None is ever deleted unasked. */
export interface DeadLetters {
  /** Oldest first. */
  list(): AsyncIterable<DeadLetter>;
  /**
   * Sends letters back to the queue with their ids, fresh attempts and no `ttl`, and resolves to their number. Letters
   * that die meanwhile are left, and so is a unique one whose key is in use.
   */
  redrive(options?: RedriveOptions): Promise<number>;
  /** Deletes them all, and resolves to their number. */
  purge(): Promise<number>;
}

export class QueueDeadLetters implements DeadLetters {
  readonly #source: Place;
  readonly #graveyard: Place;
  /** An error queue may also hold the letters of other queues. */
  readonly #isShared: boolean;

  constructor(source: Place, graveyard: Place, isShared: boolean) {
    this.#source = source;
    this.#graveyard = graveyard;
    this.#isShared = isShared;
  }

  async *list(): AsyncGenerator<DeadLetter> {
    for await (const parcel of browse(this.#graveyard)) if (this.#isOurs(parcel)) yield this.#show(parcel);
  }

  async redrive(options: RedriveOptions = {}): Promise<number> {
    checkOptions(options, ['where', 'limit', 'onProgress'], 'redrive');
    const { onProgress } = options;
    const where = checkWhere(options.where);
    const limit = options.limit === undefined ? Number.POSITIVE_INFINITY : checkInteger(options.limit, 'limit', 0);
    if (onProgress !== undefined) checkFunction(onProgress, 'onProgress');
    const isWanted = (parcel: Parcel) => this.#isOurs(parcel) && (!where || where(this.#show(parcel)));

    return this.#walk(async (walk, hand, total) => {
      let redriven = 0;
      let seen = 0;
      while (redriven < limit) {
        const taken = await walk.next(where ? undefined : limit - redriven);
        if (taken.length === 0) break;
        const gone = new Set<Taken>();
        try {
          const wanted = taken.filter(({ parcel }) => isWanted(parcel));
          // Some may turn out to be duplicates, and those do not count towards the limit.
          while (wanted.length > 0 && redriven + gone.size < limit) {
            await this.#revive(hand, wanted.splice(0, limit - redriven - gone.size), gone);
          }
        } finally {
          for (const each of taken) {
            if (gone.has(each)) hand.holder.remove(each.hold);
            else walk.keep(each);
          }
        }
        redriven += gone.size;
        seen += taken.length;
        onProgress?.({ redriven, seen, total });
      }
      return redriven;
    });
  }

  async purge(): Promise<number> {
    if (!this.#isShared) return this.#graveyard.purge();
    return this.#walk(async (walk, hand) => {
      let purged = 0;
      for (let taken = await walk.next(); taken.length > 0; taken = await walk.next()) {
        for (const each of taken) {
          if (!this.#isOurs(each.parcel)) walk.keep(each);
          else {
            hand.holder.remove(each.hold);
            purged++;
          }
        }
      }
      return purged;
    });
  }

  /** Adds to `gone` the letters whose copy was stored, even if it then throws for another. */
  async #revive(hand: Hand, letters: readonly Taken[], gone: Set<Taken>): Promise<void> {
    const results = await hand.copy(letters, this.#source, revived);
    for (const [index, letter] of letters.entries()) if (results[index]?.status === 'stored') gone.add(letter);
    const error = results.find((result) => result.error)?.error;
    if (error) throw error;
  }

  async #walk(work: (walk: Walk, hand: Hand, total: number) => Promise<number>): Promise<number> {
    const { ready } = await this.#graveyard.count();
    return Hand.use(this.#graveyard, (hand) => {
      const walk = new Walk(hand, ready);
      return work(walk, hand, ready).finally(() => walk.finish());
    });
  }

  #isOurs({ envelope }: Parcel): boolean {
    return !this.#isShared || envelope.details.failure?.queue === this.#source.name;
  }

  /** What was damaged in the dead-letter queue, or put there by hand, has no failure of its own. */
  #show(parcel: Parcel): DeadLetter {
    const { details, sentAt } = parcel.envelope;
    const reason = details.encoding === 'raw' ? 'unreadable' : 'permanent';
    const failure = details.failure ?? { reason, queue: this.#source.name, at: sentAt, attempts: 1 };
    return this.#graveyard.show(details.failure ? parcel : amend(parcel, { failure })) as DeadLetter;
  }
}

function revived(parcel: Parcel): NewRecord {
  const fresh = amend(parcel, { failure: undefined, attempt: undefined, error: undefined, walk: undefined });
  const record = originalOf(parcel) ?? toRecord(fresh, {});
  return keepingNewer(record);
}

/** The record, such that it never replaces a message with its unique key. */
export function keepingNewer(record: NewRecord): NewRecord {
  return record.unique ? { ...record, unique: { key: record.unique.key, onDuplicate: 'keep' } } : record;
}
