import { CAPABILITIES, type Capability } from './adapter/capabilities.ts';
import type { AdapterFactory } from './adapter/contract.ts';
import { Client } from './client.ts';
import { type Clock, systemClock } from './clock.ts';
import type { Middleware, Upgrade } from './consumer/handler.ts';
import { UsageError } from './errors.ts';
import { Events } from './events.ts';
import type { Logger } from './log.ts';
import { type Codec, checkCodec } from './message/body.ts';
import { checkQueueName } from './names.ts';
import { checkChoice, checkFunction, checkFunctions, checkOptions, entriesOf } from './options.ts';
import type { SendMiddleware } from './producer/producer.ts';
import { checkRoutes, type Routes } from './producer/topics.ts';
import { Runtime, type Settings } from './runtime.ts';
import { openStore } from './store/open.ts';
import type { Store } from './store/store.ts';

/** Options of {@link connect}. */
export interface ConnectOptions {
  /** Chooses the backend, as in `redis://localhost`. By default, the variable `ACKORD_URL`. */
  readonly url?: string | undefined;
  /** In place of a URL, such as `redis(myClient)` from `ackord/redis`. */
  readonly adapter?: AdapterFactory | undefined;
  /** Keeps applications apart on one store. A URL can carry it too, as `?namespace=`. */
  readonly namespace?: string | undefined;
  /** Capabilities to fail at start-up without. */
  readonly require?: readonly Capability[] | undefined;
  /** Whether to create and upgrade what the store needs. Default true. */
  readonly migrate?: boolean | undefined;
  /** Gives some queues a backend of their own: a URL or an adapter, by queue name. */
  readonly backends?: Readonly<Record<string, string | AdapterFactory>> | undefined;
  /** Where `publish` sends each type, besides the stored subscriptions. */
  readonly routes?: Routes | undefined;
  readonly codec?: Codec | undefined;
  readonly upgrade?: Upgrade | undefined;
  /** Wraps the handlers of every consumer, outermost first. */
  readonly middleware?: readonly Middleware[] | undefined;
  /** Wraps every send, outermost first. */
  readonly sendMiddleware?: readonly SendMiddleware[] | undefined;
  /** Takes the failures that no listener does. Default `console`. */
  readonly logger?: Logger | undefined;
  readonly clock?: Clock | undefined;
}

const OPTIONS = [
  'url',
  'adapter',
  'namespace',
  'require',
  'migrate',
  'backends',
  'routes',
  'codec',
  'upgrade',
  'middleware',
  'sendMiddleware',
  'logger',
  'clock',
] satisfies (keyof ConnectOptions)[];

/** Opens a client on a backend. Fails within 10 s if the store cannot be reached. */
export async function connect(target: string | ConnectOptions = {}, ...extra: never[]): Promise<Client> {
  if (extra.length > 0) throw new UsageError('connect takes one argument: give the URL among the options, as { url }');
  const options = typeof target === 'string' ? { url: target } : target;
  checkOptions(options, OPTIONS, 'connect');
  const settings = settingsOf(options);
  const routes = checkRoutes(options.routes);
  const required = [options.require ?? []]
    .flat()
    .map((name) => checkChoice(name, 'A required capability', CAPABILITIES));
  const main = mainBackendOf(options);
  const own = entriesOf(options.backends, 'backends').map(
    ([queue, backend]) => [checkQueueName(queue), backend] as const,
  );
  const migrate = checkChoice(options.migrate ?? true, 'migrate', [true, false]);
  const opening = { namespace: options.namespace, migrate, clock: settings.clock, onError: settings.events.report };

  const backends = [...new Set([main, ...own.map(([, backend]) => backend)])];
  const results = await Promise.allSettled(backends.map((backend) => openStore(backend, opening)));
  const stores = results.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
  try {
    for (const result of results) if (result.status === 'rejected') throw result.reason;
    const storeOf = (backend: string | AdapterFactory) => stores[backends.indexOf(backend)] as Store;
    for (const name of required) storeOf(main).require(name, 'This application');
    const ownStores = new Map(own.map(([queue, backend]) => [queue, storeOf(backend)]));
    return new Client(new Runtime(settings, storeOf(main), ownStores), routes);
  } catch (error) {
    await Promise.allSettled(stores.map((store) => store.close()));
    throw error;
  }
}

function mainBackendOf({ url, adapter }: ConnectOptions): string | AdapterFactory {
  if (adapter !== undefined && url !== undefined) throw new UsageError('Give connect either url or adapter, not both');
  if (adapter !== undefined) return checkFunction(adapter, 'adapter');
  const chosen = url ?? process.env.ACKORD_URL;
  if (chosen) return chosen;
  throw new UsageError('No backend was chosen. Give connect a URL, such as redis://localhost, or set ACKORD_URL');
}

function settingsOf(options: ConnectOptions): Settings {
  const { clock = systemClock, logger = console, codec, upgrade } = options;
  checkFunction(clock?.now, 'clock.now');
  checkFunction(clock.after, 'clock.after');
  checkFunction(logger?.warn, 'logger.warn');
  checkFunction(logger.error, 'logger.error');
  return {
    clock,
    events: new Events(logger),
    codec: codec === undefined ? undefined : checkCodec(codec),
    upgrade: upgrade === undefined ? undefined : checkFunction(upgrade, 'upgrade'),
    middleware: checkFunctions(options.middleware, 'middleware'),
    sendMiddleware: checkFunctions(options.sendMiddleware, 'sendMiddleware'),
  };
}
