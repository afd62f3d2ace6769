import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Config } from '@ackord/config';
import {
  type Client,
  type ConnectOptions,
  describeError,
  type Handlers,
  type Isolated,
  isolated,
  UsageError,
} from '@ackord/core';
import type { Command } from 'commander';
import { printFailure } from '../output.ts';
import { type CommonFlags, openSession, type Session } from '../session.ts';
import { type Order, onStopSignals, RELEASE_GRACE } from './signals.ts';

export interface WorkFlags {
  queue?: string[];
  concurrency?: number;
  isolate?: boolean;
  stopTimeout?: number;
  supervised?: boolean;
}

interface WorkModule {
  readonly default?: Handlers | Readonly<Record<string, Handlers | Isolated>>;
  readonly options?: ConnectOptions;
  start?(client: Client, config: Config): unknown;
}

/** Runs a module's handlers in this process, and ends the process, whatever handles the module has left open. */
export async function work(path: string, flags: WorkFlags, command: Command): Promise<never> {
  let session: Session | undefined;
  const stopped = new Promise<void>((stop) => {
    listen(flags, stop, (exitCode) => {
      const exit = () => process.exit(exitCode);
      setTimeout(exit, RELEASE_GRACE);
      void Promise.resolve(session?.client.close({ timeout: 0 })).then(exit);
      process.exitCode = exitCode;
    });
  });
  try {
    const module = await load(path);
    const consumers = plan(path, module, flags);
    session = await openSession(command, module.options);
    const { client, config, print } = session;
    const { consumeOptions } = await import('@ackord/config');
    for (const [queues, handlers] of consumers) {
      const options = consumeOptions(config, queues);
      await client.consume(queues, handlers, { ...options, concurrency: flags.concurrency ?? options.concurrency });
    }
    await module.start?.(client, config);
    const queues = (await client.health()).consumers.flatMap((consumer) => consumer.queues);
    const { pid } = process;
    print(
      { status: 'working', pid, queues },
      () => `Process ${pid} is working ${queues.join(', ')} on ${client.backend}`,
    );
    if (flags.supervised) process.send?.('working', () => {});
    // A module with nothing but idle handles would let the process end by itself.
    setInterval(() => {}, 2 ** 30);
    await stopped;
    print({ status: 'stopping', pid }, () => `Process ${pid} is finishing its messages. Signal again to stop at once.`);
  } catch (error) {
    process.exitCode = printFailure(error, command.optsWithGlobals<CommonFlags>().json);
  }
  await session?.client.close({ timeout: flags.stopTimeout });
  await new Promise((flushed) => process.stdout.write('', flushed));
  process.exit();
}

function listen({ supervised }: WorkFlags, stop: () => void, stopNow: (exitCode: number) => void): void {
  if (!supervised) {
    onStopSignals(stop, stopNow);
    return;
  }
  // A terminal signals every process, and the supervisor passes it on too, so only the supervisor counts.
  onStopSignals(stop, stop);
  process.on('disconnect', stop).on('message', (order: Order) => (order === 'stop now' ? stopNow(1) : stop()));
  if (!process.connected) stop();
}

async function load(path: string): Promise<WorkModule> {
  try {
    return await import(pathToFileURL(resolve(path)).href);
  } catch (cause) {
    throw new UsageError(`Cannot load ${path}: ${describeError(cause)}`, { cause });
  }
}

/** The consumers to start. */
function plan(path: string, module: WorkModule, { queue, isolate }: WorkFlags): [string[], Handlers | Isolated][] {
  const exported = module.default;
  if (exported === undefined) {
    if (module.start && !queue && !isolate) return [];
    throw new UsageError(`${path} has no default export. Export an object of handlers by queue name`);
  }
  if (typeof exported !== 'object' || exported === null || Array.isArray(exported) || '~ackord' in exported) {
    if (!queue)
      throw new UsageError(`${path} exports handlers but no queue. Pass --queue, or export { queueName: handlers }`);
    return [[queue, isolate ? isolated(path) : (exported as Handlers)]];
  }
  if (isolate)
    throw new UsageError(`--isolate needs a module that exports handlers, and ${path} exports them by queue`);
  const byQueue = new Map(Object.entries(exported));
  const missing = queue?.find((name) => !byQueue.has(name));
  if (missing !== undefined || byQueue.size === 0)
    throw new UsageError(`${path} has no handlers for ${missing ?? 'any queue'}`);
  return [...byQueue].filter(([name]) => queue?.includes(name) ?? true).map(([name, handlers]) => [[name], handlers]);
}
