import { describeError, FormatError, RefusedError, StoreError, UnavailableError } from '@ackord/core';
import { FORMAT } from './keys.ts';

/** Replies by which a server says that it cannot run a command now, though it or another soon may. */
const NOT_NOW =
  /^(?:READONLY|LOADING|BUSY|MASTERDOWN|NOREPLICAS|CLUSTERDOWN|TRYAGAIN|ERR max number of clients)\b|^Too many Cluster redirections.*\b(?:TRYAGAIN|MOVED|ASK)\b/;
const DENIED = /^(?:NOAUTH|WRONGPASS|NOPERM|MISCONF|CROSSSLOT|MOVED|ERR unknown command)\b/;
/** Marks a failure within a script, which may have written before it. */
const WITHIN_SCRIPT = /\bscript: [0-9a-f]{40}/;

/** Whether the server itself answered with this error. */
export function isReply(error: unknown): error is Error {
  return error instanceof Error && error.name === 'ReplyError';
}

/** ioredis attaches a command's arguments to its error, which would put whole messages into logs. */
function dropArguments(error: unknown): void {
  if (error instanceof Error) Reflect.deleteProperty(error, 'command');
}

export function formatError(version: string, of: string): FormatError {
  return new FormatError(
    version === FORMAT || version === 'unknown'
      ? `${of} is damaged, or was not written by Ackord`
      : `${of} has Redis format version ${version}, and this release reads version ${FORMAT}. Upgrade Ackord`,
  );
}

/** The error of the adapter contract that stands for a command's failure. */
export function commandError(cause: unknown, key: string): Error {
  dropArguments(cause);
  const text = describeError(cause);
  if (text.startsWith('FORMAT ')) return formatError(text.split(' ')[1] as string, `The key "${key}"`);
  if (text.startsWith('ORPHANED ')) {
    return new FormatError(
      `The key "${key}" was deleted or evicted, and its messages are lost. Purge the queue to use it again`,
    );
  }
  if (!WITHIN_SCRIPT.test(text)) {
    if (text.startsWith('OOM ')) {
      return new RefusedError('Redis is full: its memory use is over maxmemory. Consumers can still drain it', {
        cause,
      });
    }
    if (DENIED.test(text)) return new RefusedError(`Redis refused the call: ${text}`, { cause });
    if (NOT_NOW.test(text)) return new UnavailableError(`Redis cannot take the call now: ${text}`, { cause });
  }
  return new StoreError(`A call to Redis failed: ${text}`, { cause });
}

/** The error that stands for a failure to connect. */
export function connectError(failure: unknown, address: string): Error {
  const cause = (failure as { lastNodeError?: unknown } | undefined)?.lastNodeError ?? failure;
  dropArguments(cause);
  const text = describeError(cause);
  return isReply(cause) && !NOT_NOW.test(text)
    ? new RefusedError(`Redis at ${address} refused the connection: ${text}`, { cause })
    : new UnavailableError(`Redis at ${address} could not be reached: ${text}`, { cause });
}
