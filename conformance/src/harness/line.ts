import { type Adapter, type AdapterFactory, RefusedError, UnavailableError } from '@ackord/core';
import { wrapAdapter } from './wrap-adapter.ts';

const METHODS = ['send', 'claim', 'unclaim', 'settle', 'renew', 'stats', 'purge', 'queues'] as const;
type Method = (typeof METHODS)[number];
type Calls = Required<Pick<Adapter, Method>>;

/** What a call gets once its case is over and its connection gone, so that the client can close at once. */
const LAST_ANSWERS: Partial<Calls> = {
  send: () => Promise.reject(new RefusedError('The case has ended')),
  claim: async () => ({ records: [], now: Date.now() }),
  unclaim: async () => {},
  settle: async (_, outcomes) => outcomes.map(() => 'lost'),
  renew: async (_, receipts) => receipts.map(() => 'lost'),
};

/** The path between one client and its adapter, which a case can watch, cut and tamper with. */
export class Line {
  /** Calls that the client has made, whether or not they got through. */
  readonly calls = Object.fromEntries(METHODS.map((method) => [method, 0])) as Record<Method, number>;
  /** Stands in for the adapter's own methods. */
  faults: Partial<Calls> = {};
  dropsWakes = false;
  closed = false;
  /** The adapter itself, once the client has connected. */
  inner!: Adapter;
  #killed = false;

  wrap(factory: AdapterFactory): AdapterFactory {
    return wrapAdapter(factory, (inner) => {
      this.inner = inner;
      const relay =
        (method: Method) =>
        async (...args: unknown[]) => {
          this.calls[method]++;
          return Reflect.apply(this.faults[method] ?? (inner as Calls)[method], inner, args);
        };
      return {
        ...Object.fromEntries(METHODS.filter((method) => inner[method]).map((method) => [method, relay(method)])),
        watch: (queue, wake) => inner.watch(queue, () => this.dropsWakes || wake()),
        close: () => {
          this.closed = true;
          return inner.close();
        },
      };
    });
  }

  /** Answers every call with `answer`, in place of the store. */
  fail(answer: () => Promise<never>): void {
    this.faults = Object.fromEntries(METHODS.map((method) => [method, answer]));
    this.dropsWakes = true;
  }

  /** Nothing reaches the store, but the connections stay open, as in a network partition. */
  cut(): void {
    this.fail(() => Promise.reject(new UnavailableError('The line is cut')));
  }

  /** Cuts the line and closes its connections, as the death of the process would. */
  kill(): Promise<void> {
    this.cut();
    this.#killed = true;
    return this.inner.close();
  }

  restore(): void {
    this.faults = this.#killed ? LAST_ANSWERS : {};
    this.dropsWakes = false;
  }

  /** The next call of that method reaches the store, and its reply is lost. */
  dropNextReply(method: Method, when: (reply: never) => boolean = () => true): void {
    const dropping = async (...args: unknown[]) => {
      const reply: unknown = await Reflect.apply((this.inner as Calls)[method], this.inner, args);
      if (this.faults[method] !== dropping || !when(reply as never)) return reply;
      delete this.faults[method];
      throw new Error('The reply was lost');
    };
    Object.assign(this.faults, { [method]: dropping });
  }
}

/** An answer that never comes. */
export const silence = () => new Promise<never>(() => {});
