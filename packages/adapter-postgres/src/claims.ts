import { type Claim, type ClaimedRecord, type ClaimRequest, type StoredRecord, splitRecord } from '@ackord/core';
import { RECORD_SEPARATOR } from './batch.ts';
import type { Row } from './connection.ts';
import type { Database } from './database.ts';
import { inlineCall } from './sql.ts';

/** One entry of one claim. */
export interface Receipt {
  readonly claim: { readonly id: string; readonly size: number };
  readonly index: number;
  /** Whether it has a group or a unique key, so that settling it needs the queue's lock. */
  readonly keyed: boolean;
}

type Run = [count: number, lapses: number, keyed: boolean, dues: number[] | null];
type Summary = [now: number, nextDueAt: number | null, bookmark: string, runs: Run[]];

/** Bookmarks are dropped this often, so that those of queues no longer read do not pile up. */
const FORGET_MS = 60_000;

/** Claims entries, and remembers where each queue began so that the next claim passes over no deleted rows. */
export class Claims {
  readonly #database: Database;
  #bookmarks = new Map<string, string>();
  #older = new Map<string, string>();
  #since = performance.now();

  constructor(database: Database) {
    this.#database = database;
  }

  async claim(queue: string, request: ClaimRequest, signal?: AbortSignal): Promise<Claim<Receipt>> {
    const { claimId, max, maxBytes, lease, includeDelayed = false } = request;
    const { schema } = this.#database.settings;
    const bytes = Math.ceil(Math.min(maxBytes, 2 ** 40));
    const name = this.#database.nameOf(queue);
    const args = [name, claimId, max, bytes, Math.ceil(lease), includeDelayed, this.#bookmarkOf(queue)];
    // The claim commits before its records are sent, so a client that stops reading holds no lock.
    const text = `begin isolation level read committed; select ${inlineCall(schema, 'claim', args)}; commit and chain;
      select * from ${inlineCall(schema, 'claimed', [claimId])}; commit`;
    const rows = await this.#database.query({ text }, signal);

    const [now, nextDueAt, bookmark, runs]: Summary = JSON.parse(rows[0]?.[0] as string);
    this.#bookmarks.set(queue, bookmark);
    return { records: recordsOf(claimId, runs, rows.slice(1)), now, nextDueAt: nextDueAt ?? undefined };
  }

  #bookmarkOf(queue: string): string | undefined {
    if (performance.now() - this.#since > FORGET_MS) {
      this.#older = this.#bookmarks;
      this.#bookmarks = new Map();
      this.#since = performance.now();
    }
    return this.#bookmarks.get(queue) ?? this.#older.get(queue);
  }
}

/** A record is cut from its pack's row, so one that is kept holds on to no more than that pack. */
function recordsOf(id: string, runs: Run[], packs: Row[]): ClaimedRecord<Receipt>[] {
  // The lease ran out before its records were read.
  if (packs.length === 0) return [];
  const claim = { id, size: runs.reduce((sum, [count]) => sum + count, 0) };
  const lines = new Array<string>(claim.size);
  for (const [given, text] of packs) {
    const indexes = (given as string).split(',');
    const first = Number(indexes[0]);
    const parts = (text ?? '').split(RECORD_SEPARATOR);
    for (let n = 0; n < parts.length; n++) {
      lines[indexes.length === 1 ? first + n : Number(indexes[n])] = parts[n] as string;
    }
  }

  const records: ClaimedRecord<Receipt>[] = [];
  for (const [count, lapses, keyed, dues] of runs) {
    for (let n = 0; n < count; n++) {
      const index = records.length;
      const { id, envelope, body }: StoredRecord = splitRecord(lines[index] ?? '');
      records.push({ id, envelope, body, receipt: { claim, index, keyed }, dueAt: dues?.[n], lapses });
    }
  }
  return records;
}
