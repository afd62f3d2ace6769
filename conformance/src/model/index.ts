import { type Adapter, describeError, type ManualClock } from '@ackord/core';
import { type Guarantees, guaranteesOf } from '../subject.ts';
import { Overrun, Pace } from './pace.ts';
import { Player } from './player.ts';
import { mixesOf, type Step, sequences } from './steps.ts';

/** Options of {@link checkAgainstModel}. */
export interface ModelOptions {
  /** Chooses the sequences. 1 unless set. */
  readonly seed?: number | undefined;
  /** How many sequences to try. 48 unless set, or 1,000 with a `clock`. */
  readonly runs?: number | undefined;
  /** The clock that the adapter was opened with, if its store has no other. Without it, real time passes. */
  readonly clock?: ManualClock | undefined;
  readonly guarantees?: Partial<Guarantees> | undefined;
}

interface Divergence {
  /** Those up to the one that failed. */
  readonly steps: Step[];
  readonly transcript: string[];
  readonly reason: unknown;
}

/** In real time, sequences mostly wait, so several run at once. */
const LANES = 8;
const SHRINK_TIME = 20_000;
/** The short delay and lease, in milliseconds. A sequence that cannot keep up is played again with the next. */
const UNITS = [150, 450, 1500, 5000, 15_000];

/**
 * Plays random sequences of calls on the adapter and on a small model of the contract, using every capability that the
 * adapter claims. If they differ, it throws an error that shows the shortest such sequence that it could find.
 */
export async function checkAgainstModel(adapter: Adapter, options: ModelOptions = {}): Promise<void> {
  const fc = await import('fast-check').catch((cause) => {
    throw new Error('The model test needs fast-check: npm install --save-dev fast-check', { cause });
  });
  const { seed = 1, clock, runs = clock ? 1000 : 48 } = options;
  const guarantees = guaranteesOf({
    name: adapter.name,
    capabilities: adapter.capabilities.lapses ? ['lapses'] : [],
    guarantees: options.guarantees ?? {},
  });
  const play = (steps: Step[]) =>
    findDivergence(steps, (unit) => new Player(adapter, guarantees, new Pace(unit, clock)));

  const mixes = mixesOf(adapter.capabilities);
  const numRuns = Math.ceil(runs / mixes.length);
  const waiting = mixes.flatMap((mix, index) =>
    fc.sample(sequences(fc, mix, 15), { seed: seed * 10 + index, numRuns }),
  );
  const found: Divergence[] = [];
  const lane = async () => {
    for (let steps = waiting.pop(); steps && found.length === 0; steps = waiting.pop()) {
      const divergence = await play(steps);
      if (divergence) found.push(divergence);
    }
  };
  const lanes = await Promise.allSettled(Array.from({ length: clock ? 1 : LANES }, lane));
  for (const result of lanes) if (result.status === 'rejected') throw result.reason;
  let [shortest] = found.sort((a, b) => a.steps.length - b.steps.length);
  if (!shortest) return;

  const deadline = Date.now() + SHRINK_TIME;
  const agrees = fc.asyncProperty(sequences(fc, adapter.capabilities, 0), async (steps) => {
    const divergence = Date.now() < deadline ? await play(steps) : undefined;
    shortest = divergence ?? shortest;
    return !divergence;
  });
  await fc.check(agrees, { seed, numRuns: 1, examples: [[shortest.steps]] });
  const calls = shortest.transcript.map((line, index) => `${String(index + 1).padStart(3)}. ${line}`).join('\n');
  throw new Error(
    `The ${adapter.name} adapter differs from the model (seed ${seed}):\n${calls}\n${describeError(shortest.reason)}`,
    { cause: shortest.reason },
  );
}

async function findDivergence(steps: Step[], newPlayer: (unit: number) => Player): Promise<Divergence | undefined> {
  for (const unit of UNITS) {
    const player = newPlayer(unit);
    let played = 0;
    try {
      for (const step of steps) {
        played++;
        await player.play(step);
      }
      await player.drain();
      await player.cleanUp();
      return undefined;
    } catch (reason) {
      // What went wrong first is the news, and a store that diverged may well fail this too.
      await player.cleanUp().catch(() => {});
      if (!(reason instanceof Overrun)) return { steps: steps.slice(0, played), transcript: player.transcript, reason };
    }
  }
  throw new Error(`The store is too slow for the model test: a few calls took over ${UNITS.at(-1)} ms`);
}
