import type { AdapterFactory } from '@ackord/core';
import { KestrelAdapter } from './adapter.ts';
import { Cluster } from './cluster.ts';
import { type KestrelOptions, settingsOf } from './settings.ts';

export type { KestrelOptions };

/**
 * Queues on Kestrel servers, given by a `kestrel:` or `kestrel+binary:` URL or by options.
 *
 * @example
 * const client = await connect({ adapter: kestrel({ hosts: ['a:22133', 'b:22133'], poolSize: 2 }) });
 */
export function kestrel(urlOrOptions: string | KestrelOptions): AdapterFactory {
  const settings = settingsOf(urlOrOptions);
  return async (context) => new KestrelAdapter(await Cluster.open(settings, context), context);
}

/** What `connect` calls for a `kestrel:` or `kestrel+binary:` URL. */
export const openAdapter: AdapterFactory = async (context) => kestrel(context.url ?? '')(context);
