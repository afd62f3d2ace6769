import { pathToFileURL } from 'node:url';
import { systemClock, within } from '../clock.ts';
import { type Context, type Handler, singleHandler } from '../consumer/handler.ts';
import { describeError, UsageError } from '../errors.ts';
import type { Message } from '../message/message.ts';
import { checkOptions, show } from '../options.ts';
import type { Runtime } from '../runtime.ts';
import { Child } from './child-process.ts';

const LOAD_TIMEOUT = 30_000;

/** Handlers that run in child processes. Give it to `client.consume` in place of the handlers. */
export interface Isolated {
  readonly '~ackord': 'isolated';
  readonly module: URL;
  readonly fresh: boolean;
}

/**
 * Runs a module's handlers in child processes, one message at a time in each, so that a crash, a blocked event loop or a
 * timeout costs that message one attempt and harms no other.
 *
 * @param module A path or URL. Its default export is a function or an array of handlers, as `consume` takes them.
 * @param options `fresh` starts a new process for every message, where the default is a pool of up to `concurrency`.
 */
export function isolated(module: string | URL, options: { readonly fresh?: boolean | undefined } = {}): Isolated {
  checkOptions(options, ['fresh'], 'isolated');
  if (typeof module !== 'string' && !(module instanceof URL)) {
    throw new UsageError(`isolated takes the path or URL of a module, not ${show(module)}`);
  }
  const url = typeof module === 'string' && !module.startsWith('file:') ? pathToFileURL(module) : new URL(module);
  return { '~ackord': 'isolated', module: url, fresh: options.fresh === true };
}

export function isIsolated(handlers: unknown): handlers is Isolated {
  return (handlers as Isolated | undefined)?.['~ackord'] === 'isolated';
}

/** The child processes of one consumer. Its concurrency bounds their number. */
export class ChildPool {
  readonly #runtime: Runtime;
  readonly #source: Isolated;
  readonly #children = new Set<Child>();
  readonly #idle: Child[] = [];

  constructor(runtime: Runtime, source: Isolated) {
    this.#runtime = runtime;
    this.#source = source;
  }

  /** Loads the module in a first child, and returns handlers that stand for its own. */
  async open(): Promise<Handler[]> {
    const child = this.#spawn();
    try {
      if (!(await within(systemClock, LOAD_TIMEOUT, child.ready))) throw new Error(`It took over ${LOAD_TIMEOUT} ms`);
    } catch (cause) {
      await this.close();
      throw new UsageError(`${this.#source.module.href} could not be loaded: ${describeError(cause)}`, { cause });
    }
    this.#idle.push(child);
    return (await child.ready).map(({ type, rateLimit }) => {
      const handle = (message: Message, context: Context) => this.#run(type, message, context);
      return singleHandler('plain', { type, schema: undefined }, handle, { rateLimit });
    });
  }

  async close(): Promise<void> {
    await Promise.all([...this.#children].map((child) => child.retire()));
  }

  async #run(handler: string | undefined, message: Message, context: Context): Promise<void> {
    const { signal } = context;
    signal.throwIfAborted();
    let child = this.#idle.pop();
    while (child && !child.isAlive) child = this.#idle.pop();
    child ??= this.#spawn();
    signal.addEventListener('abort', child.kill);
    let isReusable = false;
    try {
      await child.ready;
      isReusable = !this.#source.fresh;
      await child.run({ kind: 'run', handler, message, sendsJson: !this.#runtime.codec }, context);
    } finally {
      signal.removeEventListener('abort', child.kill);
      if (isReusable && child.isAlive) this.#idle.push(child);
      else void child.retire();
    }
  }

  #spawn(): Child {
    const child = new Child(this.#source.module, this.#runtime.events.report);
    this.#children.add(child);
    void child.exited.then(() => this.#children.delete(child));
    return child;
  }
}
