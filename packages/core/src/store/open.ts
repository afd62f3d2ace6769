import type { Adapter, AdapterFactory } from '../adapter/contract.ts';
import { resolveUrl } from '../adapter/schemes.ts';
import { ignore } from '../async.ts';
import { type Clock, within } from '../clock.ts';
import { AckordError, describeError, UnavailableError, UsageError } from '../errors.ts';
import { show } from '../options.ts';
import { Store } from './store.ts';

/** Leaves room to clean up within the 10 s that `connect` promises. */
const CONNECT_TIMEOUT = 9000;
const METHODS = ['send', 'claim', 'settle', 'renew', 'watch', 'stats', 'purge', 'queues', 'close'] as const;

/** What all the stores of a client are opened with. */
export interface Opening {
  readonly namespace: string | undefined;
  readonly migrate: boolean;
  readonly clock: Clock;
  readonly onError: (error: unknown) => void;
}

/** Opens a backend in time, or leaves nothing open. */
export async function openStore(backend: string | AdapterFactory, opening: Opening): Promise<Store> {
  const { migrate, clock } = opening;
  const {
    factory,
    url,
    namespace: inUrl,
  } = typeof backend === 'function' ? { factory: backend, url: undefined, namespace: undefined } : resolveUrl(backend);
  const namespace = checkNamespace(inUrl, opening.namespace);
  const controller = new AbortController();
  let store: Store | undefined;
  const onError = (error: unknown) => {
    if (store && !store.closed.aborted) opening.onError(store.wrap('connection', error));
  };

  const open = async () => {
    const adapter = await factory({ url, namespace, migrate, clock, signal: controller.signal, onError });
    checkAdapter(adapter);
    const opened = new Store(adapter, clock);
    try {
      const askedAt = clock.now();
      if (adapter.time) opened.observeTime(await adapter.time(controller.signal), askedAt);
      controller.signal.throwIfAborted();
      return opened;
    } catch (error) {
      await opened.close().catch(ignore);
      throw error;
    }
  };

  try {
    const opened = open();
    if (!(await within(clock, CONNECT_TIMEOUT, opened))) throw new Error(`no answer within ${CONNECT_TIMEOUT} ms`);
    store = await opened;
    return store;
  } catch (cause) {
    // Only the hosts: the rest of a URL may hold a password in any form.
    const where = url?.replace(/\/\/.*@/s, '//').replace(/[?#].*/s, '') ?? 'the store';
    const error =
      cause instanceof AckordError
        ? cause
        : new UnavailableError(`Cannot connect to ${where}: ${describeError(cause)}`, { cause });
    controller.abort(error);
    throw error;
  }
}

function checkNamespace(inUrl: string | undefined, option: string | undefined): string {
  if (inUrl !== undefined && option !== undefined && inUrl !== option) {
    throw new UsageError(`The URL has the namespace ${show(inUrl)}, and the options have ${show(option)}`);
  }
  const namespace = option ?? inUrl ?? 'default';
  if (typeof namespace === 'string' && /^[\w-]{1,40}$/.test(namespace)) return namespace;
  throw new UsageError(`A namespace must be 1 to 40 letters, digits, _ and -, not ${show(namespace)}`);
}

function checkAdapter(adapter: Adapter): void {
  const missing: string[] = METHODS.filter((method) => typeof adapter?.[method] !== 'function');
  if (!adapter?.capabilities) missing.push('capabilities');
  if (missing.length > 0) throw new UsageError(`What the adapter factory returned lacks ${missing.join(', ')}`);
}
