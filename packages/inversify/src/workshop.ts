import type { Config } from '@ackord/config';
import { type Context, type Message, UsageError } from '@ackord/core';
import type { Home, Scope } from './scope.ts';
import type { Survey } from './survey.ts';

/** What the consumers of one container are made from. */
export interface Workshop extends Home {
  readonly config: Config;
  readonly survey: Survey;
  readonly outerScopes: Map<Message, OuterScope>;
}

/** A scope that middleware has open. */
export interface OuterScope {
  readonly scope: Scope;
  /** During `work`, the context that its services hold acts as the handler's, so their sends join its transaction. */
  lendTo(context: Context, work: () => Promise<void>): Promise<void>;
}

/** A bound function, or that method of a bound object. */
export function functionOf<Result>(service: unknown, method: string): Result {
  if (typeof service === 'function') return service as Result;
  const found = (service as Record<string, unknown> | undefined)?.[method];
  if (typeof found === 'function') return found.bind(service);
  throw new UsageError(`${service?.constructor?.name ?? service} has no method "${method}"`);
}
