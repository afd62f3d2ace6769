import { readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describeError, UsageError } from '@ackord/core';

const MODULE_EXTENSIONS = ['.js', '.mjs', '.cjs', '.ts', '.mts', '.cts'];

/** What a JSON file holds, or a module exports by default. */
export async function readConfigFile(path: string): Promise<unknown> {
  const bytes = await readFile(path).catch((cause) => {
    throw new UsageError(`Cannot read the configuration file ${path}: ${describeError(cause)}`, { cause });
  });
  return MODULE_EXTENSIONS.includes(extname(path))
    ? importDefault(path)
    : parseJson(new TextDecoder().decode(bytes), path);
}

/** The parser's own error is not passed on: it quotes the text around the mistake, which may be a password. */
export function parseJson(text: string, source: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    const [, reason, position] = /^([^"]*?)(?: in JSON)? at position (\d+)/.exec(describeError(error)) ?? [];
    const line = text.slice(0, Number(position)).split('\n').length;
    const detail = reason
      ? `, at line ${line}: ${reason}`
      : ': look for a stray comma, an unquoted value or an early end';
    throw new UsageError(`${source} is not valid JSON${detail}`);
  }
}

async function importDefault(path: string): Promise<unknown> {
  const { href } = pathToFileURL(path);
  const exported = await import(href).catch((error) => {
    // No cause, since a compiler's error carries the line of source.
    const line = /:(\d+):\d+/.exec(String(error?.stack).split(path)[1] ?? '')?.[1];
    throw new UsageError(
      `Cannot load the configuration file ${path}${line ? `:${line}` : ''}: ${describeError(error)}`,
    );
  });
  if (exported.default === undefined) throw new UsageError(`${path} must export its configuration by default`);
  return exported.default;
}
