import { type Fault, LINE_FAULTS, PRODUCER, STORE } from './history.ts';
import type { Plan, Rig } from './rig.ts';

const BATCH = 250;
const GROUPS = 200;
const WORKER = { concurrency: 32 };

/** The size of a storm. One seed always gives the same messages and faults; their timing is the machine's. */
export interface StormOptions {
  readonly seed: number;
  readonly messages: number;
  readonly workers: number;
  /** Eight or more include every kind. */
  readonly faults: number;
  /** Told as each fault begins. */
  readonly onFault?: ((fault: Pick<Fault, 'kind' | 'target'>, sent: number) => void) | undefined;
}

interface Blow extends Pick<Fault, 'kind' | 'target'> {
  /** Milliseconds. */
  readonly lasts: number;
  /** How far through its share of the messages it comes, from 0 to 1. */
  readonly place: number;
}

/** Sends a mix of messages to worker processes, while those, their connections and the store are struck in turn. */
export async function storm(rig: Rig, { seed, messages, workers, faults, onFault }: StormOptions): Promise<void> {
  const random = seeded(seed);
  const names = Array.from({ length: workers }, (_, index) => `worker ${index + 1}`);
  const blows = planBlows(random, faults, names, rig.lease);
  await rig.client();
  await rig.watchStore();
  await Promise.all(names.map((name) => rig.start(name, WORKER)));

  const share = Math.ceil(messages / faults);
  const under = new Map<string, Promise<void>>();
  const sending: Promise<void>[] = [];
  let sent = 0;
  const sendUpTo = async (count: number) => {
    while (sent < Math.min(count, messages)) {
      // The producer keeps only a little ahead, so that faults find it and the workers both at work.
      await keepPace(rig, sent - share);
      if (sending.length === 4) await sending.shift();
      const length = Math.min(BATCH, Math.ceil(share / 8), messages - sent);
      sending.push(awaitedLater(rig.send(Array.from({ length }, () => planMessage(random, rig)))));
      sent += length;
      await rig.sleep(0);
    }
  };
  for (const [index, blow] of blows.entries()) {
    await under.get(blow.target);
    await sendUpTo((index + blow.place) * share);
    onFault?.(blow, sent);
    under.set(blow.target, awaitedLater(strike(rig, blow)));
  }
  await sendUpTo(messages);
  await Promise.all([...sending, ...under.values()]);
  expectNoCrash(rig);
}

function planBlows(random: () => number, count: number, workers: readonly string[], lease: number): Blow[] {
  const pick = <Item>(items: readonly Item[]) => items[Math.floor(random() * items.length)] as Item;
  const deal = (): Pick<Blow, 'kind' | 'target'>[] => [
    ...[...LINE_FAULTS, 'kill' as const, 'freeze' as const].map((kind) => ({ kind, target: pick(workers) })),
    { kind: pick(LINE_FAULTS), target: PRODUCER },
    { kind: 'kill', target: STORE },
  ];
  const blows: Blow[] = [];
  while (blows.length < count) {
    // Some end within a lease and some outlast it.
    const round = deal().map((blow) => ({ ...blow, lasts: random() * lease * 1.5, place: 0.2 + random() * 0.6 }));
    while (round.length > 0) blows.push(...round.splice(Math.floor(random() * round.length), 1));
  }
  return blows.slice(0, count);
}

function planMessage(random: () => number, rig: Rig): Plan {
  const chance = (odds: number) => random() < odds;
  const upTo = (most: number) => Math.ceil(random() * most);
  const waits = chance(0.05)
    ? { delay: upTo(rig.lease) }
    : rig.has('groups') && chance(0.05) && { group: `g${upTo(GROUPS)}` };
  return {
    ...waits,
    ...(chance(0.02) && { fails: upTo(2) }),
    ...(chance(0.002) && { doomed: true }),
    ...(chance(0.01) && { work: upTo(20) }),
    // These need their leases renewed, and give two holders the time to meet.
    ...(chance(0.0005) && { work: upTo(rig.lease * 1.5) }),
  };
}

async function strike(rig: Rig, blow: Blow): Promise<void> {
  if (blow.target === STORE) return rig.outage(() => rig.sleep(blow.lasts / 2));
  await rig.during(blow.kind, blow.target, () => disturb(rig, blow));
  if (blow.kind === 'kill') await rig.start(blow.target, WORKER);
}

async function disturb(rig: Rig, { kind, target, lasts }: Blow): Promise<void> {
  const worker = rig.workers.findLast(({ name }) => name === target);
  if (kind === 'kill') return worker?.kill();
  if (kind === 'freeze') {
    worker?.freeze();
    await rig.sleep(lasts);
    return worker?.thaw();
  }
  const line = await rig.line(target);
  if (kind === 'cut') return line.cut();
  if (kind === 'stall') line.stall();
  else if (kind === 'half-open') line.halfOpen();
  else line.onReply = (_, link) => void link.dropReply();
  await rig.sleep(kind === 'dropped reply' ? lasts / 10 : lasts);
  line.onReply = undefined;
  line.heal();
}

/** Waits until so many runs have started, or none has for as long as a recovery may take. */
async function keepPace(rig: Rig, runs: number): Promise<void> {
  const count = () => rig.workers.reduce((sum, worker) => sum + worker.runs.length, 0);
  for (let [seen, idle] = [count(), rig.stopwatch()]; seen < runs; await rig.sleep(5)) {
    expectNoCrash(rig);
    const now = count();
    if (now > seen) [seen, idle] = [now, rig.stopwatch()];
    if (idle() > rig.lease + rig.harness.patience * 2)
      throw new Error(`the workers stopped for good after ${seen} runs`);
  }
}

function expectNoCrash({ workers }: Rig): void {
  const crashed = workers.find(({ ending, killedAt }) => ending !== undefined && killedAt === undefined);
  if (crashed) throw new Error(`${crashed.name} crashed with ${crashed.ending}: ${crashed.output}`);
}

/** Keeps a rejection from being reported as unhandled before its turn. */
function awaitedLater<Result>(promise: Promise<Result>): Promise<Result> {
  promise.catch(() => {});
  return promise;
}

/** Numbers from 0 to 1, by the Lehmer generator that C++ calls minstd_rand. */
export function seeded(seed: number): () => number {
  const modulus = 2 ** 31 - 1;
  let state = (seed % (modulus - 1)) + 1;
  return () => {
    state = (state * 48_271) % modulus;
    return (state - 1) / (modulus - 1);
  };
}
