import { type Claim, type ClaimedRecord, type ClaimRequest, splitRecord } from '@ackord/core';
import { RECORD_SEPARATOR } from './batch.ts';
import type { Row } from './connection.ts';
import type { Database } from './database.ts';
import { type Argument, inlineCall, wholeBytes } from './sql.ts';

/** One entry of one claim. */
export interface Receipt {
  readonly claim: { readonly id: string; readonly size: number };
  readonly index: number;
  /** Whether it has a group or a unique key, so that settling it needs the queue's lock. */
  readonly keyed: boolean;
}

type Run = [count: number, lapses: number, keyed: boolean, dues: number[] | null];
type Summary = [now: number, nextDueAt: number | null, bookmark: string, bytes: number, runs: Run[]];

/** What the last claim of a queue found. */
interface Hint {
  readonly bookmark: string;
  readonly wasLarge: boolean;
}

/** A reply that fits the sockets' buffers, so that sending it cannot wait for this process. */
const INLINE_BYTES = 48 * 1024;
/** Hints are dropped this often, so that they do not pile up, and a step of the server's clock hides no lease for long. */
const FORGET_MS = 60_000;

/** Claims entries, and remembers where each queue began so that the next claim passes over no deleted rows. */
export class Claims {
  readonly #database: Database;
  readonly #hints = new Map<string, Hint>();
  #since = performance.now();

  constructor(database: Database) {
    this.#database = database;
  }

  async claim(queue: string, request: ClaimRequest, signal?: AbortSignal): Promise<Claim<Receipt>> {
    const { claimId, max, maxBytes, lease, includeDelayed = false } = request;
    const database = this.#database;
    const hint = this.#hintFor(queue);
    const limits = [max, wholeBytes(maxBytes), Math.ceil(lease), includeDelayed];
    const args = [database.nameOf(queue), claimId, ...limits, hint?.bookmark];
    const [summary, ...packs] = await (hint?.wasLarge
      ? this.#claimThenRead(claimId, args, signal)
      : database.rows('claim', [...args, INLINE_BYTES], signal));

    const [now, nextDueAt, bookmark, bytes, runs]: Summary = JSON.parse(summary?.[0] as string);
    const isLarge = bytes > INLINE_BYTES;
    this.#hints.set(queue, { bookmark, wasLarge: isLarge });
    const rows = isLarge && !hint?.wasLarge ? await database.rows('claimed', [claimId, false], signal) : packs;
    const size = runs.reduce((sum, [count]) => sum + count, 0);
    const lines = linesOf(rows, size) ?? linesOf(await database.rows('claimed', [claimId, true], signal), size) ?? [];
    const isDrained = size < max && bytes < maxBytes && !includeDelayed && (nextDueAt === null || nextDueAt > now);
    return { records: recordsOf(claimId, runs, lines), now, nextDueAt: nextDueAt ?? undefined, isDrained };
  }

  /** Two transactions in one round trip. That cannot be prepared, so it is slower for a small claim. */
  #claimThenRead(claimId: string, args: Argument[], signal?: AbortSignal): Promise<Row[]> {
    const { schema } = this.#database.settings;
    const text = `begin isolation level read committed; select * from ${inlineCall(schema, 'claim', [...args, -1])};
      commit and chain; select * from ${inlineCall(schema, 'claimed', [claimId, false])}; commit`;
    return this.#database.query({ text }, signal);
  }

  #hintFor(queue: string): Hint | undefined {
    if (performance.now() - this.#since > FORGET_MS) {
      this.#hints.clear();
      this.#since = performance.now();
    }
    return this.#hints.get(queue);
  }
}

/**
 * The stored records by index. Each is cut from its pack's row, so one that is kept holds on to no more than that pack.
 * Undefined if a damaged record contains the separator, so that they must be read one to a row.
 */
function linesOf(packs: Row[], size: number): string[] | undefined {
  const lines = new Array<string>(packs.length > 0 ? size : 0);
  for (const [given, text] of packs as [string, string | null][]) {
    const plus = given.indexOf('+');
    const indexes = plus < 0 ? given.split(',') : undefined;
    const first = indexes ? 0 : Number(given.slice(0, plus));
    const count = indexes?.length ?? Number(given.slice(plus + 1));
    const parts = count === 1 ? [text ?? ''] : (text ?? '').split(RECORD_SEPARATOR);
    if (parts.length !== count) return undefined;
    for (let n = 0; n < count; n++) lines[indexes ? Number(indexes[n]) : first + n] = parts[n] as string;
  }
  return lines;
}

function recordsOf(id: string, runs: Run[], lines: string[]): ClaimedRecord<Receipt>[] {
  // Nothing was claimed, or the lease ran out before its records were read.
  if (lines.length === 0) return [];
  const claim = { id, size: lines.length };
  const records: ClaimedRecord<Receipt>[] = [];
  for (const [count, lapses, keyed, dues] of runs) {
    for (let n = 0; n < count; n++) {
      const index = records.length;
      const { id, envelope, body } = splitRecord(lines[index] as string);
      records.push({ id, envelope, body, receipt: { claim, index, keyed }, dueAt: dues?.[n], lapses });
    }
  }
  return records;
}
