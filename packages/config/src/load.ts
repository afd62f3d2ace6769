import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { checkOptions, UsageError } from '@ackord/core';
import { loadAdapters } from './adapters.ts';
import { problemsOf, refuse } from './check.ts';
import { readConfigFile } from './file.ts';
import { merge } from './merge.ts';
import type { Config, ConfigInput } from './shape.ts';
import { type Environment, readVariables } from './variables.ts';

/** Options of {@link loadConfig}. */
export interface LoadOptions {
  /** A JSON file, or a module with a default export. By default the variable `ACKORD_CONFIG`, else no file. */
  readonly file?: string | URL | undefined;
  /** Where the `ACKORD_*` variables are read. Default `process.env`. */
  readonly env?: Environment | undefined;
  /** Beats both the variables and the file. */
  readonly overrides?: ConfigInput | undefined;
}

/** Merges code over variables over a file. Rejects with one `UsageError` that names every mistake. */
export async function loadConfig(options: LoadOptions = {}): Promise<Config> {
  checkOptions(options, ['file', 'env', 'overrides'], 'loadConfig');
  const { env = process.env, overrides = {} } = options;
  const file = pathOf(options.file ?? (env.ACKORD_CONFIG?.trim() || undefined));
  const fromFile = (file === undefined ? {} : await readConfigFile(file)) as ConfigInput;
  const declared = [fromFile, overrides].flatMap((part) => Object.keys(part?.queues ?? {}));
  const variables = readVariables(env, declared);
  refuse([...problemsOf(fromFile, String(file)), ...variables.problems, ...problemsOf(overrides, 'code')]);
  const config = merge([fromFile, ...variables.parts, overrides]);
  return { ...config, adapters: await loadAdapters(config.adapters, file) };
}

function pathOf(file: string | URL | undefined): string | undefined {
  if (file instanceof URL || String(file).startsWith('file:')) return fileURLToPath(String(file));
  if (file === undefined) return undefined;
  // As a path, a backend's URL would lose the shape by which its password is found and hidden.
  if (typeof file === 'string' && file !== '' && !file.includes('://')) return resolve(file);
  throw new UsageError('The configuration file, from the option "file" or from ACKORD_CONFIG, must be a path');
}
