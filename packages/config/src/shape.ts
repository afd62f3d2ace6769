import type { AdapterFactory, Capability, ConsumeOptions, Routes } from '@ackord/core';

/** How one queue is consumed, and where it is stored. */
export interface QueueConfig extends ConsumeOptions {
  /** Gives this queue and its dead letters a backend of their own. */
  readonly url?: string | undefined;
}

/** A configuration as it is written, in code or in a file. */
export interface ConfigInput {
  /** Chooses the backend, as in `redis://localhost`. */
  readonly url?: string | undefined;
  /** Keeps applications apart, on every backend that this configuration names. */
  readonly namespace?: string | undefined;
  /** Whether to create and upgrade what the store needs. Default true. */
  readonly migrate?: boolean | undefined;
  /** Capabilities to fail at start-up without. */
  readonly require?: readonly Capability[] | undefined;
  /** Outside adapters by URL scheme: the name of a package that exports `openAdapter`, a path, or the factory itself. */
  readonly adapters?: Readonly<Record<string, string | AdapterFactory>> | undefined;
  /** The consume options of every queue that does not have its own. */
  readonly defaults?: ConsumeOptions | undefined;
  readonly queues?: Readonly<Record<string, QueueConfig>> | undefined;
  /** For each message type, the queues that `publish` sends it to. */
  readonly routes?: Routes | undefined;
}

/** A configuration whose sources are merged and checked, and whose adapters are loaded. */
export interface Config extends ConfigInput {
  readonly adapters: Readonly<Record<string, AdapterFactory>>;
  readonly defaults: ConsumeOptions;
  readonly queues: Readonly<Record<string, QueueConfig>>;
  readonly routes: Routes;
}

/** Gives a configuration module its types. It is checked when it is loaded. */
export function defineConfig(config: ConfigInput): ConfigInput {
  return config;
}
