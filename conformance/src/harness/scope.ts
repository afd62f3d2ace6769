import { randomBytes } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import type { Capability } from '@ackord/core';
import { type Guarantees, guaranteesOf, type Harness, harnessOf, type Profile } from '../subject.ts';
import { Late, show } from './checks.ts';
import { StallMeter } from './stalls.ts';

/** What every run of a case has: a namespace, ways of waiting, and things to end. */
export class Scope<Of extends Profile = Profile> {
  readonly namespace = `conf${randomBytes(6).toString('hex')}`;
  readonly subject: Of;
  readonly guarantees: Guarantees;
  readonly harness: Harness;
  readonly stalls = new StallMeter();
  readonly #ended = new AbortController();
  readonly #endings: (() => unknown)[] = [];

  constructor(subject: Of) {
    this.subject = subject;
    this.guarantees = guaranteesOf(subject);
    this.harness = harnessOf(subject);
    setMaxListeners(0, this.signal);
  }

  /** Aborts when the case has ended. */
  get signal(): AbortSignal {
    return this.#ended.signal;
  }

  has(capability: Capability): boolean {
    return this.subject.capabilities.includes(capability);
  }

  /** Runs when the case ends, last added first. */
  onEnd(action: () => unknown): void {
    this.#endings.push(action);
  }

  /** Lets time pass, where that is the point: a lease running out, or a handler being slow. */
  sleep(ms: number): Promise<void> {
    return setTimeout(ms, undefined, { signal: this.signal });
  }

  /** Waits until `probe` gives something truthy, and returns that. `seen` describes the state if it never does. */
  async until<T>(what: string, probe: () => T | Promise<T>, seen?: () => unknown): Promise<NonNullable<T>> {
    const elapsed = this.stopwatch();
    for (;;) {
      const answer = probe();
      const value = await answer;
      if (value) return value;
      if (elapsed() > this.harness.patience) {
        throw new Error(
          `waited ${this.harness.patience} ms for ${what}${seen ? `, but saw ${show(await seen())}` : ''}`,
        );
      }
      await this.sleep(answer instanceof Promise ? 20 : 5);
    }
  }

  /** Returns a function that gives the milliseconds since now, less those in which this process could not run. */
  stopwatch(): () => number {
    const running = () => performance.now() - this.stalls.total();
    const start = running();
    return () => running() - start;
  }

  /** Holds the adapter to an upper bound on a time from {@link stopwatch}. */
  inTime(elapsed: number, bound: number, what: string): void {
    if (elapsed > bound) throw new Late(`expected ${what} within ${bound} ms, but it took ${Math.round(elapsed)} ms`);
  }

  /** Closes what the case opened. Returns what went wrong in that. */
  async end(): Promise<unknown[]> {
    this.#ended.abort();
    const errors: unknown[] = [];
    for (const action of this.#endings.reverse()) await Promise.resolve().then(action).catch(errors.push.bind(errors));
    this.stalls.stop();
    return errors;
  }
}
