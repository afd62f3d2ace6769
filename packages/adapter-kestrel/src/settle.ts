import {
  type Outcome,
  type ReceiptStatus,
  type ReceiptStatuses,
  RefusedError,
  type StoredRecord,
  systemClock,
  type Timing,
  within,
} from '@ackord/core';
import { type Hold, MOVING_LEASE_MS, release } from './hold.ts';
import type { Tools } from './ladder.ts';
import type { Queue } from './queue.ts';
import type { Server } from './server.ts';

/** With several servers, how long a renewal waits for the slowest. The core waits for at least a second. */
const RENEWAL_PATIENCE_MS = 700;

interface PutBack {
  readonly receipt: Hold;
  readonly record: StoredRecord & Timing;
}

type Statuses = Map<Hold, ReceiptStatus>;

const unlessAllDone = (statuses: ReceiptStatus[]) => (statuses.every((each) => each === 'done') ? undefined : statuses);

/** The contract's `settle`. */
export async function settle(queue: Queue, outcomes: readonly Outcome<Hold>[], tools: Tools): Promise<ReceiptStatuses> {
  const released: Hold[] = [];
  const putBacks = new Map<Server, PutBack[]>();
  const statuses: Statuses = new Map();
  const note = (some: Statuses) => {
    for (const [hold, status] of some) statuses.set(hold, status);
  };
  const removals = outcomes.map((outcome) => {
    const { server } = outcome.receipt;
    if (outcome.kind === 'remove') return queue.on(server).remove(outcome.receipt);
    if (outcome.kind === 'release') released.push(outcome.receipt);
    else if (!putBacks.get(server)?.push(outcome)) putBacks.set(server, [outcome]);
    return undefined;
  });
  const [removed] = await Promise.all([
    Promise.all(removals),
    released.length > 0 && release(released).then(note),
    ...Array.from(putBacks, ([server, some]) => putBack(queue, server, some, tools).then(note)),
  ]);
  return unlessAllDone(outcomes.map(({ receipt }, index) => removed[index] ?? statuses.get(receipt) ?? 'lost'));
}

/**
 * A set, and a close once that is stored. A ping goes first, since a holder that has lost its item must store no copy.
 * An item whose copy is not confirmed stays held, so that the core can try again.
 */
async function putBack(queue: Queue, server: Server, outcomes: readonly PutBack[], tools: Tools): Promise<Statuses> {
  const pings = await Promise.all(outcomes.map(({ receipt }) => receipt.extend(MOVING_LEASE_MS)));
  const held = outcomes.filter((_, index) => pings[index] === 'done');
  const entries = queue.entriesOf(held.map(({ record }) => record));
  const fates = await tools.writer.copy(entries, server);
  if (entries.some(({ name }) => name !== queue.placement.ready)) queue.noteDelayed();

  const refusal = fates.find((fate) => fate instanceof RefusedError);
  if (refusal) tools.onError(refusal);
  const statuses = held.map(async ({ receipt }, index): Promise<[Hold, ReceiptStatus]> => {
    const isDone = fates[index] === 'stored' && receipt.beginSettling() && (await receipt.finish('close')) === 'done';
    return [receipt, isDone ? 'done' : 'unknown'];
  });
  return new Map(await Promise.all(statuses));
}

/** The contract's `renew`. With `severalServers`, one that is silent costs the others' holds nothing. */
export async function renew(holds: readonly Hold[], lease: number, severalServers: boolean): Promise<ReceiptStatuses> {
  const statuses = holds.map((): ReceiptStatus => 'unknown');
  const pings = holds.map(async (hold, index) => {
    statuses[index] = await hold.renew(lease);
  });
  await (severalServers ? within(systemClock, RENEWAL_PATIENCE_MS, Promise.all(pings)) : Promise.all(pings));
  return unlessAllDone([...statuses]);
}
