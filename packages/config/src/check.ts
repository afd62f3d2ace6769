import { UsageError } from '@ackord/core';
import { configSchema } from './schema.ts';
import type { ConfigInput } from './shape.ts';

const MOST_PROBLEMS = 20;

/** What is wrong with one source's part of the configuration, a line for each mistake. */
export function problemsOf(part: unknown, source: string): string[] {
  const issues = configSchema.safeParse(part).error?.issues ?? [];
  const ownErrorQueues = Object.entries((part as ConfigInput | undefined)?.queues ?? {})
    .filter(([name, queue]) => queue?.errorQueue === name)
    .map(([name]) => ({ path: ['queues', name, 'errorQueue'], message: 'must be another queue' }));
  return [...issues, ...ownErrorQueues].map(({ path, message }) => `${source}: ${showPath(path)} ${message}`);
}

/** Throws one error that names them all, so that a deploy fails once and not once for each. */
export function refuse(problems: readonly string[]): void {
  if (problems.length === 0) return;
  const more = problems.length > MOST_PROBLEMS ? [`and ${problems.length - MOST_PROBLEMS} more`] : [];
  throw new UsageError(['The configuration is wrong:', ...problems.slice(0, MOST_PROBLEMS), ...more].join('\n  '));
}

/** Returns a valid configuration, and throws for any other. */
export function checkConfig(config: ConfigInput): ConfigInput {
  refuse(problemsOf(config, 'code'));
  return config;
}

/** A path as JavaScript would write it: `queues["a.b"].lease`. */
export function showPath(path: readonly PropertyKey[]): string {
  const step = (key: PropertyKey) =>
    /^[a-z_][\w-]*$/i.test(String(key)) ? `.${String(key)}` : `[${JSON.stringify(key)}]`;
  return path.map(step).join('').replace(/^\./, '') || 'the configuration';
}
