import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { extname } from 'node:path';
import type { ConsumeOptions } from '@ackord/core';
import { type Run, sharedNow } from './history.ts';
import { JournalReader } from './journal.ts';
import type { Route } from './subject.ts';

/** TypeScript in a checkout, JavaScript when installed. */
const PROGRAM = new URL(`./worker-program${extname(new URL(import.meta.url).pathname)}`, import.meta.url);

/** How one worker differs from another. */
export interface WorkerOptions {
  readonly concurrency?: number;
  /** What its handler does with a trapped job: never end, kill the process, or block the event loop. */
  readonly trap?: 'hang' | 'kill' | 'block';
  /** It registers a schedule that sends to this queue every second. */
  readonly ticksTo?: string;
  /** It tries to connect only once. */
  readonly givesUp?: boolean;
}

export interface WorkerSettings extends WorkerOptions {
  readonly route: Route;
  readonly queue: string;
  readonly timings: ConsumeOptions;
  readonly starvedAfter: number;
  readonly journal: string;
  readonly unblockFile: string;
}

/** A question, or the options with which to close. */
export type Order = 'health' | { readonly timeout: number };

/** A consumer in a process of its own. */
export class WorkerProcess {
  readonly name: string;
  readonly journal: JournalReader;
  readonly exited: Promise<void>;
  isReady = false;
  /** Its exit code or signal, once it has ended. */
  ending: number | string | undefined;
  /** When the harness killed it. */
  killedAt: number | undefined;
  /** The end of what it has printed. */
  output = '';
  readonly #child: ChildProcess;
  readonly #unblockFile: string;

  constructor(name: string, settings: Omit<WorkerSettings, 'unblockFile'>) {
    this.name = name;
    this.journal = new JournalReader(settings.journal, name);
    this.#unblockFile = `${settings.journal}.unblock`;
    const argument = JSON.stringify({ ...settings, unblockFile: this.#unblockFile });
    this.#child = fork(PROGRAM, [argument], { stdio: ['ignore', 'ignore', 'pipe', 'ipc'] });
    this.#child.stderr?.on('data', (text) => {
      this.output = (this.output + text).slice(-4000);
    });
    this.#child.on('error', (error) => {
      this.output += error.message;
    });
    this.#child.once('message', () => {
      this.isReady = true;
    });
    // A frozen or blocked worker would not notice that its parent has gone.
    const reap = () => this.#child.kill('SIGKILL');
    process.setMaxListeners(process.getMaxListeners() + 1).on('exit', reap);
    this.exited = new Promise((resolve) => {
      this.#child.once('close', (code, signal) => {
        process.off('exit', reap).setMaxListeners(process.getMaxListeners() - 1);
        this.ending = code ?? signal ?? undefined;
        this.journal.close(this.killedAt ?? sharedNow());
        resolve();
      });
    });
  }

  get runs(): readonly Run[] {
    return this.journal.runs;
  }

  kill(): Promise<void> {
    this.killedAt ??= sharedNow();
    this.#child.kill('SIGKILL');
    return this.exited;
  }

  freeze(): void {
    this.#child.kill('SIGSTOP');
  }

  /** Ends a freeze, and the `block` trap. */
  thaw(): void {
    writeFileSync(this.#unblockFile, '');
    this.#child.kill('SIGCONT');
  }

  /** Has it call `client.close`, and nothing more. */
  close(timeout: number): void {
    this.#child.send({ timeout } satisfies Order);
  }

  async isHealthy(): Promise<boolean> {
    this.#child.send('health' satisfies Order);
    const [ok] = await once(this.#child, 'message');
    return ok;
  }
}
