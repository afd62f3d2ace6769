import type { Config } from '@ackord/config';
import { type Client, type ConnectOptions, type Queue, UsageError } from '@ackord/core';
import type { Command } from 'commander';
import { toJson } from './output.ts';

/** The flags that every command on a backend has. */
export interface CommonFlags {
  readonly url?: string;
  readonly json?: boolean;
  readonly config?: string;
}

/** What a command works with. */
export interface Session {
  readonly client: Client;
  readonly config: Config;
  readonly asJson: boolean;
  /** A queue, with the error queue that the configuration gives it. */
  queue(name: string): Queue;
  /** Prints `data` with `--json`, and the text otherwise. */
  print(data: unknown, text: () => string): void;
}

/** Adds a command that works on a backend. */
export function backendCommand(program: Command, usage: string, description: string): Command {
  return program
    .command(usage)
    .description(description)
    .option('--config <file>', 'a configuration file (default: ACKORD_CONFIG)');
}

export async function configOf(command: Command): Promise<Config> {
  const { url, config: file } = command.optsWithGlobals<CommonFlags>();
  const { loadConfig } = await import('@ackord/config');
  return loadConfig({ file, overrides: { url } });
}

export async function openSession(command: Command, extra: ConnectOptions = {}): Promise<Session> {
  const config = await configOf(command);
  if (!config.url && !extra.adapter) throw new UsageError('No backend was chosen. Pass --url, or set ACKORD_URL');
  const { connectConfig, consumeOptions } = await import('@ackord/config');
  const client = await connectConfig(config, extra);
  const asJson = command.optsWithGlobals<CommonFlags>().json === true;
  return {
    client,
    config,
    asJson,
    queue: (name) => client.queue(name, { errorQueue: consumeOptions(config, name).errorQueue }),
    print: (data, text) => console.log(asJson ? toJson(data) : text()),
  };
}

/** Connects, runs `work` and disconnects. */
export async function withSession(
  command: Command,
  work: (session: Session) => Promise<void>,
  extra?: ConnectOptions,
): Promise<void> {
  const session = await openSession(command, extra);
  try {
    await work(session);
  } finally {
    await session.client.close();
  }
}

/** Aborts at the first SIGINT or SIGTERM. A second ends the process, as it would have. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  const abort = () => {
    process.off('SIGINT', abort).off('SIGTERM', abort);
    controller.abort();
  };
  process.on('SIGINT', abort).on('SIGTERM', abort);
  return controller.signal;
}
