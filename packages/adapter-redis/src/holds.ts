import { joinRecord, type Outcome, type ReceiptStatus, type ReceiptStatuses } from '@ackord/core';
import type { HeldEntry, Receipt } from './claim.ts';
import type { Store } from './store.ts';

/** Bound what one script call works on. */
const MOST_STEPS = 1000;
const MOST_TEXT = 8 * 2 ** 20;
/** Releasing part of a run copies it, in as many as this many pieces. */
const RELEASE_COST = 16;

/** One thing done to some records of one entry. */
interface Step {
  readonly entry: HeldEntry;
  readonly outcome?: Outcome<Receipt>;
  mask: number;
  /** The records that were no longer held. */
  lost: number;
  answered: boolean;
}

/** A step's number in its call, from 1, and the mask of its records that were not held. */
type Losses = [step: number, mask: number][];

export async function settle(
  { main, keys }: Store,
  queue: string,
  outcomes: readonly Outcome<Receipt>[],
  signal?: AbortSignal,
): Promise<ReceiptStatuses> {
  const plan = new Plan();
  for (const outcome of outcomes) plan.add(outcome.receipt, outcome);
  return plan.carryOut(splitByCost, (steps) => {
    const texts: string[] = [];
    const json = encode(steps, ({ entry, mask, outcome }, values) => {
      let detail: unknown = outcome?.kind === 'release' && entry.origin;
      if (outcome?.kind === 'putBack') {
        const { id, delay, at } = outcome.record;
        detail = [id, delay ?? false, at ?? false];
        texts.push(joinRecord(outcome.record));
      }
      values.push(outcome?.kind, entry.slot, mask, entry.ticket, detail);
    });
    return main.runDurably('settle', keys.queue(queue), [json, ...texts], signal);
  });
}

export async function renew(
  { renewals, keys }: Store,
  queue: string,
  receipts: readonly Receipt[],
  lease: number,
  signal?: AbortSignal,
): Promise<ReceiptStatuses> {
  const plan = new Plan();
  for (const receipt of receipts) plan.add(receipt);
  return plan.carryOut(splitByLease, (steps) => {
    const json = encode(steps, ({ entry, mask }, values) => values.push(entry.slot, mask));
    return renewals.run('renew', keys.queue(queue), [Math.ceil(lease), json], signal);
  });
}

/** Merges what is done to records of the same entry into one step, and keeps the steps of each lease together. */
class Plan {
  readonly #byLease = new Map<string, Step[]>();
  readonly #mergeable = new Map<HeldEntry, Step>();
  readonly #receipts: Receipt[] = [];
  /** The step of each receipt. */
  readonly #steps: Step[] = [];

  add(receipt: Receipt, outcome?: Outcome<Receipt>): void {
    const { entry, mask } = receipt;
    let step = this.#mergeable.get(entry);
    if (!step || step.outcome?.kind !== outcome?.kind || outcome?.kind === 'putBack' || (outcome && step.mask & mask)) {
      step = { entry, outcome, mask, lost: 0, answered: false };
      this.#mergeable.set(entry, step);
      const steps = this.#byLease.get(entry.lease);
      if (steps) steps.push(step);
      else this.#byLease.set(entry.lease, [step]);
    }
    step.mask |= mask;
    this.#receipts.push(receipt);
    this.#steps.push(step);
  }

  async carryOut(
    split: (leases: Iterable<Step[]>) => Step[][],
    call: (steps: Step[]) => Promise<Losses>,
  ): Promise<ReceiptStatuses> {
    let allDone = true;
    for (const [index, steps] of split(this.#byLease.values()).entries()) {
      try {
        for (const [number, mask] of await call(steps)) {
          (steps[number - 1] as Step).lost = mask;
          allDone = false;
        }
      } catch (error) {
        // Once a part has been answered, an error would say too little about that part.
        if (index === 0) throw error;
        allDone = false;
        break;
      }
      for (const step of steps) step.answered = true;
    }
    if (allDone) return undefined;
    return this.#steps.map(({ answered, lost }, index): ReceiptStatus => {
      if (!answered) return 'unknown';
      return lost & (this.#receipts[index] as Receipt).mask ? 'lost' : 'done';
    });
  }
}

function splitByCost(leases: Iterable<Step[]>): Step[][] {
  const calls: Step[][] = [];
  let call: Step[] = [];
  let cost = MOST_STEPS;
  for (const steps of leases) {
    for (const step of steps) {
      if (cost >= MOST_STEPS) {
        call = [];
        calls.push(call);
        cost = 0;
      }
      call.push(step);
      const { outcome } = step;
      cost += outcome?.kind === 'release' ? RELEASE_COST : 1;
      if (outcome?.kind === 'putBack') cost += (outcome.record.body.length / MOST_TEXT) * MOST_STEPS;
    }
  }
  return calls;
}

/** A renewal lets lapse what it does not name, so a lease is never divided between calls. */
function splitByLease(leases: Iterable<Step[]>): Step[][] {
  const calls: Step[][] = [];
  for (const steps of leases) {
    const call = calls.at(-1);
    if (call && call.length < MOST_STEPS) call.push(...steps);
    else calls.push([...steps]);
  }
  return calls;
}

/** A JSON array for each lease: its name, then the values of its steps. */
function encode(steps: Step[], addValues: (step: Step, values: unknown[]) => void): string {
  const leases: unknown[][] = [];
  let values: unknown[] = [];
  for (const step of steps) {
    if (values[0] !== step.entry.lease) {
      values = [step.entry.lease];
      leases.push(values);
    }
    addValues(step, values);
  }
  return JSON.stringify(leases);
}
