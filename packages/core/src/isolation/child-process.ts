import { type ChildProcess, fork } from 'node:child_process';
import { extname } from 'node:path';
import { ignore } from '../async.ts';
import type { Context } from '../consumer/handler.ts';
import { Unfit } from '../consumer/verdict.ts';
import { ChildProcessError, Deferred, describeError } from '../errors.ts';
import { summarize } from '../message/envelope.ts';
import { outgoing } from '../message/outgoing.ts';
import { type RemoteHandler, rebuild, type ToChild, type ToParent } from './protocol.ts';

const PROGRAM = new URL(`./child${extname(import.meta.url)}`, import.meta.url);
/** How long a child with nothing to do gets to exit by itself, running its `exit` listeners. */
const EXIT_GRACE = 1000;

/** The parent's Node options, less those that make sense for only one process. */
function inheritedOptions(): string[] {
  const isOwn = (option = '') => /^(--inspect|--watch|--test|--input-type|--eval|--print|-[ep]+$)/.test(option);
  const takesValue = (option = '') => /^(--input-type|--eval|--print|-[ep]+)$/.test(option);
  return process.execArgv.filter((option, index, all) => !isOwn(option) && !takesValue(all[index - 1]));
}

/** One child process, as its parent sees it. It does one thing at a time: loads its module, or runs a message. */
export class Child {
  /** Resolves once the module is loaded. */
  readonly ready: Promise<readonly RemoteHandler[]>;
  readonly exited: Promise<void>;
  isAlive = true;
  readonly #process: ChildProcess;
  #task:
    | { resolve(handlers: readonly RemoteHandler[]): void; reject(error: unknown): void; context?: Context }
    | undefined;
  #lastWords: Error | undefined;

  constructor(module: URL, report: (error: unknown) => void) {
    const options = { serialization: 'advanced', execArgv: inheritedOptions() } as const;
    this.#process = fork(PROGRAM, [module.href, String(process.pid)], options);
    this.ready = new Promise((resolve, reject) => {
      this.#task = { resolve, reject };
    });
    this.exited = new Promise((resolve) => {
      const end = (how: string, cause = this.#lastWords) => {
        const message = `The child process ${how}${cause ? `: ${describeError(cause)}` : ''}`;
        const error = new ChildProcessError(message, { cause });
        if (this.#task) this.#finish()?.reject(error);
        else if (this.isAlive) report(error);
        this.isAlive = false;
        resolve();
      };
      this.#process.on('error', (error) => this.#process.pid === undefined && end('could not start', error));
      this.#process.on('exit', (code, signal) => end(signal ? `was killed by ${signal}` : `exited with code ${code}`));
    });
    this.#process.on('message', (news: ToParent) => this.#hear(news, report));
  }

  /** Settles as the handler does, or rejects when the process ends. */
  run(order: ToChild, context: Context): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (!this.isAlive) throw new ChildProcessError('The child process ended before it was given the message');
      this.#process.send(order, ignore);
      this.#task = { resolve, reject, context };
    });
  }

  readonly kill = (): void => {
    this.isAlive = false;
    this.#process.kill('SIGKILL');
  };

  /** Ends it, gently if it has nothing to do. */
  async retire(): Promise<void> {
    this.isAlive = false;
    const timer = setTimeout(this.kill, this.#task ? 0 : EXIT_GRACE);
    if (this.#process.connected) this.#process.disconnect();
    await this.exited;
    clearTimeout(timer);
  }

  #finish() {
    const task = this.#task;
    this.#task = undefined;
    return task;
  }

  #hear(news: ToParent, report: (error: unknown) => void): void {
    // A handler may use process.send for its own ends, so anything else is passed over.
    const kind = news?.kind;
    if (kind === 'ready') this.#finish()?.resolve(news.handlers);
    else if (kind === 'done') this.#finish()?.resolve([]);
    else if (kind === 'crashed') this.#lastWords = rebuild(news.error);
    else if (kind === 'report') report(rebuild(news.error));
    else if (kind === 'extend') this.#task?.context?.extendTimeout(news.duration);
    else if (kind === 'defer') this.#defer(news);
    else if (kind === 'send') void this.#send(news);
    else if (kind === 'failed') {
      const error = rebuild(news.error, news.as === 'permanent');
      this.#finish()?.reject(news.as === 'invalid' ? new Unfit(error) : error);
    }
  }

  #defer({ when, throttle }: ToParent & { kind: 'defer' }): void {
    try {
      this.#task?.context?.defer(when, { throttle });
    } catch (error) {
      if (error instanceof Deferred) return;
      this.#finish()?.reject(error);
      this.kill();
    }
  }

  async #send({ call, queue, type, body, options }: ToParent & { kind: 'send' }): Promise<void> {
    const reply = (answer: object) => this.#process.send({ kind: 'sent', call, ...answer }, ignore);
    try {
      const context = this.#task?.context;
      if (!context) throw new ChildProcessError('context.send came after its handler had returned, so it was not sent');
      reply({ result: await context.send(queue, outgoing(type, body, options)) });
    } catch (error) {
      reply({ error: summarize(error) });
    }
  }
}
