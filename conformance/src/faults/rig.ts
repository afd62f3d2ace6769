import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { BatchError, type Client, type ConsumeOptions, type ItemResult, SendError, untyped } from '@ackord/core';
import { Scope } from '../harness/scope.ts';
import { checkHistory, describeViolations, type Report } from './checker.ts';
import { type Fault, type History, type Job, PRODUCER, type Run, type Send, STORE, sharedNow } from './history.ts';
import { watchForStarvation } from './journal.ts';
import { FaultProxy } from './proxy.ts';
import { connectBy, type FaultSubject, type Route } from './subject.ts';
import { type WorkerOptions, WorkerProcess } from './worker.ts';

export const QUEUE = 'faults';
const DEFAULT_LEASE = 30_000;
const AUDITOR = 'auditor';
const BACKOFF = 100;
const PADDING = 'x'.repeat(150);

/** A message to send. */
export type Plan = Omit<Job, 'n'> & Pick<Send, 'delay' | 'group'>;

/** One run of one fault case: a producer and worker processes, each behind a proxy of its own, and their history. */
export class Rig extends Scope<FaultSubject> {
  readonly lease: number;
  readonly sends: Send[] = [];
  readonly faults: Fault[] = [];
  /** Every process so far, dead ones too. A restarted worker keeps its name. */
  readonly workers: WorkerProcess[] = [];
  readonly #timings: ConsumeOptions;
  readonly #folder = mkdtempSync(join(tmpdir(), 'ackord-faults-'));
  readonly #proxies = new Map<string, Promise<FaultProxy>>();
  readonly #clients = new Map<string, Promise<Client>>();

  /** With no `lease`, workers keep every default. */
  constructor(subject: FaultSubject, lease?: number) {
    super(subject);
    this.lease = lease ?? DEFAULT_LEASE;
    this.#timings = lease === undefined ? {} : { lease, backoff: BACKOFF };
    this.onEnd(() => rm(this.#folder, { recursive: true }));
    // The proxies run here, so while this process is starved the store seems stalled to everyone.
    this.onEnd(watchForStarvation(this.lease / 3, (from) => this.#noteSlowStore(from)));
  }

  get runs(): Run[] {
    return this.workers.flatMap((worker) => worker.runs);
  }

  /** The proxy between that party and the store. */
  line(name: string): Promise<FaultProxy> {
    return this.#once(this.#proxies, name, () => FaultProxy.start(this.subject.store));
  }

  /** A client in this process. */
  client(name = PRODUCER): Promise<Client> {
    return this.#once(this.#clients, name, async () => connectBy(await this.#route(name)));
  }

  /** Starts a worker process, without waiting for it. */
  async spawn(name: string, options: WorkerOptions = {}): Promise<WorkerProcess> {
    const route = await this.#route(name);
    this.signal.throwIfAborted();
    const journal = join(this.#folder, `${this.workers.length}`);
    const shared = { queue: QUEUE, timings: this.#timings, starvedAfter: this.lease / 3 };
    const worker = new WorkerProcess(name, { ...options, ...shared, route, journal });
    this.workers.push(worker);
    this.onEnd(() => worker.kill());
    return worker;
  }

  /** Starts a worker process, and waits until it consumes. */
  async start(name: string, options?: WorkerOptions): Promise<WorkerProcess> {
    const worker = await this.spawn(name, options);
    // Starting Node can take long on a busy machine, and is not the adapter's doing.
    while (!worker.isReady) {
      if (worker.ending !== undefined) throw new Error(`${name} ended with ${worker.ending}: ${worker.output}`);
      await this.sleep(10);
    }
    return worker;
  }

  /** Sends in one call, and notes each message's fate. */
  async send(plans: readonly Plan[]): Promise<void> {
    const producer = (await this.client()).producer(QUEUE);
    const [first, calledAt] = [this.sends.length, sharedNow()];
    const messages = plans.map(({ delay, group, ...job }, index) =>
      untyped({ ...job, n: first + index, padding: PADDING }, { delay, group }),
    );
    const sends = plans.map(
      (plan, index): Send => ({ n: first + index, calledAt, answeredAt: Infinity, fate: 'unknown', ...plan }),
    );
    this.sends.push(...sends);
    const results: readonly ItemResult[] = await producer.sendBatch(messages).catch((error) => {
      if (error instanceof BatchError) return error.results;
      throw error;
    });
    const answeredAt = sharedNow();
    for (const [index, send] of sends.entries()) {
      const error = results[index]?.error;
      if (error && !(error instanceof SendError)) throw error;
      send.fate = error?.fate ?? 'stored';
      send.answeredAt = answeredAt;
    }
  }

  /** Notes a fault that lasts for as long as `cause` does. */
  async during<Result>(kind: Fault['kind'], target: string, cause: () => Promise<Result>): Promise<Result> {
    const fault = { kind, target, from: sharedNow(), to: Infinity };
    this.faults.push(fault);
    const result = await cause();
    fault.to = sharedNow();
    return result;
  }

  /** Crashes the store, and starts it again once `meanwhile` has ended, however that goes. */
  outage(meanwhile: () => Promise<unknown>): Promise<void> {
    const { store } = this.subject;
    const outage = this.during('kill', STORE, async () => {
      await store.kill();
      await meanwhile().finally(() => store.restart());
    });
    this.onEnd(() => outage.catch(() => {}));
    return outage;
  }

  /** From now on, notes each time that the store takes a third of a lease to answer a client that no fault touches. */
  async watchStore(): Promise<void> {
    const auditor = await this.client(AUDITOR);
    const probe = async () => {
      for (; ; await this.sleep(100)) {
        const from = sharedNow();
        await auditor.health();
        if (sharedNow() - from > this.lease / 3) this.#noteSlowStore(from);
      }
    };
    // It ends when its sleep is aborted.
    probe().catch(() => {});
  }

  /** Waits until the queue is empty or has stopped shrinking, and returns what happened. */
  async history(): Promise<History> {
    const queue = (await this.client(AUDITOR)).queue(QUEUE);
    let [least, sinceProgress, left] = [Infinity, this.stopwatch(), 0];
    // A count that is read in parts can miss a message on the move, so one zero is not enough.
    for (let zeros = 0; zeros < 3 && sinceProgress() < this.lease + this.harness.patience; await this.sleep(30)) {
      const { ready, delayed, active } = await queue.stats();
      left = ready + delayed + active;
      zeros = left === 0 ? zeros + 1 : 0;
      if (left < least) [least, sinceProgress] = [left, this.stopwatch()];
    }
    const dead: number[] = [];
    const reasons = new Map<number, string>();
    for await (const { body, failure } of queue.dead.list()) {
      dead.push((body as Job).n);
      reasons.set((body as Job).n, failure.reason);
    }
    const faults = [...this.faults, ...this.workers.flatMap(({ journal }) => journal.starvations)];
    return { sends: this.sends, runs: this.runs, faults, dead, reasons, left, lease: this.lease, backoff: BACKOFF };
  }

  /** Waits for the queue to empty, and throws unless its history keeps the laws. */
  async verify({ serial }: Pick<History, 'serial'> = {}): Promise<Report> {
    const report = checkHistory({ ...(await this.history()), serial }, this.guarantees);
    if (report.violations.length > 0) throw new Error(describeViolations(report.violations));
    return report;
  }

  #noteSlowStore(from: number): void {
    this.faults.push({ kind: 'starved', target: STORE, from, to: sharedNow() });
  }

  async #route(name: string): Promise<Route> {
    const url = this.subject.urlFor((await this.line(name)).port);
    return { url, namespace: this.namespace, adapterModule: this.subject.adapterModule?.href };
  }

  #once<Thing extends { close(): unknown }>(
    things: Map<string, Promise<Thing>>,
    name: string,
    open: () => Promise<Thing>,
  ) {
    const thing =
      things.get(name) ??
      open().then((opened) => {
        this.onEnd(() => opened.close());
        return opened;
      });
    things.set(name, thing);
    return thing;
  }
}
