import { type AdapterFactory, type Client, connect } from '@ackord/core';
import type { Profile } from '../subject.ts';
import type { Address } from './proxy.ts';

/** A store that the suite has to itself. It must keep what it has confirmed through `kill`. */
export interface FaultyStore extends Address {
  /** Crashes it, as SIGKILL does. */
  kill(): Promise<void>;
  /** Starts it again with the same port and data, and resolves once it takes connections. */
  restart(): Promise<void>;
}

/** An adapter to test under faults. */
export interface FaultSubject extends Profile {
  readonly store: FaultyStore;
  /** The store's URL, were it on that port of 127.0.0.1. */
  urlFor(port: number): string;
  /**
   * For a scheme that Ackord does not bundle: a module whose default export takes a URL and returns an adapter
   * factory. Worker processes import it, so Node must be able to load it.
   */
  readonly adapterModule?: URL | undefined;
}

/** All that another process needs to open a client. */
export interface Route {
  readonly url: string;
  readonly namespace: string;
  readonly adapterModule: string | undefined;
}

/** Faults make errors by design, so none is logged. */
const logger = { warn() {}, error() {} };

export async function connectBy({ url, namespace, adapterModule }: Route): Promise<Client> {
  if (!adapterModule) return connect({ url, namespace, logger });
  const loaded: { default(url: string): AdapterFactory } = await import(adapterModule);
  return connect({ adapter: loaded.default(url), namespace, logger });
}
