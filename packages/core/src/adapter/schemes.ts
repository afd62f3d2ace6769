import { UsageError } from '../errors.ts';
import { checkFunction, nearestName, show } from '../options.ts';
import type { AdapterFactory } from './contract.ts';

/** Imported only when used, so that a program loads no driver but its own. */
const bundled =
  (name: string): AdapterFactory =>
  async (context) =>
    (await import(name)).openAdapter(context);

const redis = bundled('@ackord/adapter-redis');
const postgres = bundled('@ackord/adapter-postgres');
const kestrel = bundled('@ackord/adapter-kestrel');

const factories = new Map<string, AdapterFactory>([
  ['memory', bundled('@ackord/adapter-memory')],
  ['redis', redis],
  ['rediss', redis],
  ['redis+cluster', redis],
  ['rediss+cluster', redis],
  ['redis+sentinel', redis],
  ['rediss+sentinel', redis],
  ['postgres', postgres],
  ['postgresql', postgres],
  ['kestrel', kestrel],
  ['kestrel+binary', kestrel],
]);

/** Makes `connect` open URLs of that scheme, such as `sqs`, with that factory. */
export function registerAdapter(scheme: string, factory: AdapterFactory): void {
  if (typeof scheme !== 'string' || !/^[a-z][a-z\d+.-]*:?$/i.test(scheme)) {
    throw new UsageError(`A scheme is a letter followed by letters, digits and + . -, not ${show(scheme)}`);
  }
  factories.set(scheme.replace(':', '').toLowerCase(), checkFunction(factory, 'An adapter factory'));
}

/** Finds a URL's adapter, and takes out the parameter that is the core's. It may name several hosts, as `URL` cannot. */
export function resolveUrl(url: string): { factory: AdapterFactory; url: string; namespace: string | undefined } {
  // The text is never shown: what is not a URL may still hold a password.
  const scheme = typeof url === 'string' ? /^([a-z][a-z\d+.-]*):/i.exec(url)?.[1]?.toLowerCase() : undefined;
  if (!scheme) throw new UsageError('The URL must start with a scheme, as in redis://localhost or memory://');
  const factory = factories.get(scheme);
  if (!factory) {
    const known = [...factories.keys()];
    const nearest = nearestName(scheme, known);
    const hint = nearest ? `Did you mean "${nearest}:"?` : `Known are ${known.join(', ')}; registerAdapter adds more`;
    throw new UsageError(`No adapter has the scheme "${scheme}:". ${hint}`);
  }
  const start = url.indexOf('?');
  const parameters = start < 0 ? [] : url.slice(start + 1).split('&');
  const isOurs = (parameter: string) => /^namespace(=|$)/.test(parameter);
  const ours = parameters.filter(isOurs);
  if (ours.length === 0) return { factory, url, namespace: undefined };
  if (ours.length > 1) throw new UsageError('The URL names more than one namespace');
  const others = parameters.filter((parameter) => !isOurs(parameter)).join('&');
  const namespace = new URLSearchParams(ours[0]).get('namespace') ?? '';
  return { factory, url: url.slice(0, start) + (others && `?${others}`), namespace };
}
