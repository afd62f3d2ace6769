import { setImmediate } from 'node:timers/promises';
import { type Config, type ConfigInput, connectConfig, loadConfig } from '@ackord/config';
import {
  type Client,
  type ConnectOptions,
  type Consumer,
  checkOptions,
  type Duration,
  describeError,
  nearestName,
  parseDuration,
  UsageError,
} from '@ackord/core';
import { Container, ContainerModule, type ContainerModuleLoadOptions, type ServiceIdentifier } from 'inversify';
import { HANDLERS, type Registration } from './handlers.ts';
import { bindScope } from './scope.ts';
import { Survey } from './survey.ts';
import { type Binder, CLIENT, CONFIG, PRODUCER } from './tokens.ts';
import { groupByQueue, type Wiring, wire } from './wiring.ts';

/** Options of {@link ackordModule}. */
export interface AckordModuleOptions {
  /** By default, what `loadConfig()` finds in `ACKORD_*` variables and their file. */
  readonly config?: ConfigInput | undefined;
  /** What only code can tell `connect`, such as a logger, a codec or the application's own pool. */
  readonly connect?: ConnectOptions | undefined;
  /** A client to use and leave open, such as a `testClient()`, in place of connecting. */
  readonly client?: Client | undefined;
  /** Which queues this process consumes: all that have handlers (the default), none, or those listed. */
  readonly consume?: boolean | readonly string[] | undefined;
  /** How long running handlers may take when the container stops. Default 30 s. */
  readonly stopTimeout?: Duration | undefined;
}

/**
 * Binds the client and the producers, and consumes with the handlers that `container` has. Load it last, with
 * `loadAsync`. It stops with `unloadAsync` or `unbindAllAsync`.
 */
export function ackordModule(container: Container, options: AckordModuleOptions = {}): ContainerModule {
  if (typeof container?.inspectCurrentPlan !== 'function') {
    throw new UsageError('ackordModule takes the container that it will be loaded into, of inversify 8.3 or later');
  }
  checkOptions(options, ['config', 'connect', 'client', 'consume', 'stopTimeout'], 'ackordModule');
  if (options.client && options.connect) throw new UsageError('Give ackordModule either client or connect, not both');
  if (!Array.isArray(options.consume) && typeof (options.consume ?? true) !== 'boolean') {
    throw new UsageError('consume must be true, false or an array of queue names');
  }
  if (options.stopTimeout !== undefined) parseDuration(options.stopTimeout, 'stopTimeout');
  return new ContainerModule((loading) => load(container, loading, options));
}

async function load(container: Container, loading: ContainerModuleLoadOptions, options: AckordModuleOptions) {
  if (container.isCurrentBound(CLIENT)) throw new UsageError('This container already has an ackordModule');
  const config = await loadConfig(options.config && { overrides: options.config, env: {} });
  const client = options.client ?? (await connectConfig(config, options.connect));
  const consumers: Consumer[] = [];
  let stopped: Promise<unknown> | undefined;
  const timeout = options.stopTimeout;
  const stop = async () => {
    stopped ??= Promise.all(consumers.map((consumer) => consumer.stop({ timeout })));
    await stopped;
    // Services that waited for the handlers may send as they are deactivated.
    await setImmediate();
    if (!options.client) await client.close({ timeout });
  };

  try {
    const registrations = container.getAll(HANDLERS, { chained: true, optional: true });
    loading
      .bind(CLIENT)
      .toConstantValue(client)
      .onDeactivation(() => stop());
    if (!container.isCurrentBound(CLIENT))
      throw new UsageError('ackordModule was given another container than its own');
    // Inversify deactivates only what has been asked for.
    await container.getAsync(CLIENT);
    loading.bind(CONFIG).toConstantValue(config);
    bindProducers(loading, client, config, registrations);
    bindScope(loading);

    const { wirings, singletons } = await wireAll(container, config, registrations, options);
    for (const id of singletons) outliveHandlers(loading, id, () => stopped);
    for (const { queues, handlers, options: consumeOptions } of wirings) {
      if (!stopped) consumers.push(await client.consume(queues, handlers, consumeOptions));
    }
    if (stopped) await Promise.all(consumers.map((consumer) => consumer.stop({ timeout })));
  } catch (error) {
    await stop();
    throw error;
  }
}

function bindProducers({ bind }: Binder, client: Client, config: Config, registrations: readonly Registration[]): void {
  const handled = registrations.flatMap((registration) => registration.queues);
  for (const queue of new Set([...Object.keys(config.queues), ...Object.values(config.routes).flat(), ...handled])) {
    bind(PRODUCER).toConstantValue(client.producer(queue)).whenNamed(queue);
  }
}

/** Everything is checked before any consumer starts. */
async function wireAll(
  parent: Container,
  config: Config,
  registrations: readonly Registration[],
  { consume = true, connect }: AckordModuleOptions,
) {
  const handled = registrations.flatMap((registration) => registration.queues);
  const wanted = typeof consume === 'boolean' ? handled.filter(() => consume) : consume;
  const stray = wanted.find((queue) => !handled.includes(queue));
  if (stray !== undefined) {
    const nearest = nearestName(String(stray), handled);
    throw new UsageError(`No handler is bound for "${stray}"${nearest ? `. Did you mean "${nearest}"?` : ''}`);
  }
  // A child, so that the application's container holds none of the wiring.
  const container = new Container({ parent });
  const survey = new Survey(container);
  const logger = connect?.logger ?? console;
  const report = (error: unknown) => logger.error(`ackord: disposing of a scope failed: ${describeError(error)}`);
  const workshop = { container, config, survey, report, outerScopes: new Map() };
  const wirings: Wiring[] = [];
  for (const group of groupByQueue(registrations)) {
    if (group[0]?.queues.some((queue) => wanted.includes(queue))) wirings.push(await wire(workshop, group));
  }
  return { wirings, singletons: [...survey.singletons].filter((id) => id !== CLIENT) };
}

/** Inversify deactivates everything at once, which would close a pool under the handlers that are finishing. */
function outliveHandlers(loading: ContainerModuleLoadOptions, id: ServiceIdentifier, stopped: () => unknown): void {
  // Inversify 8.3 does not wait for a service's first asynchronous hook. This one also lets the stop begin.
  loading.onDeactivation(id, async () => {});
  loading.onDeactivation(id, async () => void (await stopped()));
}
