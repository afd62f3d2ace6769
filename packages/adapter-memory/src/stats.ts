import type { StoreStats } from '@ackord/core';
import { byTurn } from './entry.ts';
import type { Queue } from './queue.ts';

/**
 * Counts what has fallen due or lapsed as ready, yet moves nothing: looking at a queue must be quick, and must not cost
 * a slow holder its message.
 */
export function statsOf({ backlog: { ready, delayed, claimable }, leases }: Queue, now: number): StoreStats {
  const fallenDue = delayed.countBelow({ priority: 0, dueAt: now, arrival: Number.POSITIVE_INFINITY });
  const overdue = leases.endingBy(now).map(({ entry }) => entry);
  const lapsed = overdue.filter((entry) => entry.turn !== 0 || entry.dueAt <= now);
  const first = claimable.first();
  const [nextInTurn] = (first ? [first, ...lapsed] : lapsed).toSorted(byTurn);
  const next = nextInTurn ?? (fallenDue > 0 ? delayed.first() : ready.first());
  return {
    ready: ready.size + fallenDue + lapsed.length,
    delayed: delayed.size - fallenDue + overdue.length - lapsed.length,
    active: leases.heldCount - overdue.length,
    ...(next && { oldestReadyMs: Math.max(0, now - next.dueAt) }),
  };
}
