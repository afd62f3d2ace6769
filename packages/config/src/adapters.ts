import { Module } from 'node:module';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type AdapterFactory, describeError, UsageError } from '@ackord/core';
import { showPath } from './check.ts';
import type { ConfigInput } from './shape.ts';

type Exports = { readonly openAdapter?: unknown; readonly default?: Exports } | undefined;

/** Imports each adapter that is given by name. `file` is the configuration file, if there is one. */
export async function loadAdapters(
  adapters: ConfigInput['adapters'],
  file?: string,
): Promise<Record<string, AdapterFactory>> {
  const entries = Object.entries(adapters ?? {}).map(async ([scheme, adapter]) => [
    scheme,
    typeof adapter === 'string' ? await loadAdapter(adapter, showPath(['adapters', scheme]), file) : adapter,
  ]);
  return Object.fromEntries(await Promise.all(entries));
}

async function loadAdapter(name: string, path: string, file: string | undefined): Promise<AdapterFactory> {
  const exported = await importFromApplication(name, file).catch((cause) => {
    throw new UsageError(`${path}: cannot load "${name}": ${describeError(cause)}`, { cause });
  });
  const factory = exported?.openAdapter ?? exported?.default?.openAdapter ?? exported?.default;
  if (typeof factory === 'function') return factory as AdapterFactory;
  throw new UsageError(`${path}: "${name}" must export its adapter factory, as openAdapter or by default`);
}

/** Ackord may be installed globally or by a strict package manager, where the application's packages are out of sight. */
async function importFromApplication(name: string, file: string | undefined): Promise<Exports> {
  const inWorkingFolder = join(process.cwd(), 'ackord.config');
  if (/^(\.|\/|[a-z]:[\\/])/i.test(name))
    return import(pathToFileURL(resolve(file ?? inWorkingFolder, '..', name)).href);
  let missing: unknown;
  for (const parent of [file, inWorkingFolder, process.argv[1]].filter((each) => each !== undefined)) {
    try {
      return await importFrom(resolve(parent), name);
    } catch (error) {
      if ((error as NodeJS.ErrnoException)?.code !== 'ERR_MODULE_NOT_FOUND') throw error;
      missing ??= error;
    }
  }
  throw missing;
}

/** `import()` as if it stood in `parent`. `createRequire` would miss packages that export only for `import`. */
function importFrom(parent: string, name: string): Promise<Exports> {
  const module = new Module(parent) as Module & { _compile(source: string, filename: string): void };
  module._compile('module.exports = (name) => import(name)', parent);
  return module.exports(name);
}
