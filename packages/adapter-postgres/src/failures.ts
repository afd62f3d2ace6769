import { AckordError, ClosedError, describeError, RefusedError, StoreError, UnavailableError } from '@ackord/core';

/** Raised by `begin_call()`. */
export const WRONG_ISOLATION = 'AK001';
/** Raised by `finish()`. */
export const LEASE_LOST = 'AK002';
/** A prepared statement is missing or there twice: something between us and the server has reset or swapped sessions. */
export const SESSION_CHANGED = /^(26000|42P05)$/;
/** The server has become a standby, so a new connection may reach the new primary. */
export const READ_ONLY = '25006';

/** The connection or the server itself failed, perhaps after the commit. */
const FATAL = /^(08|57P|58|XX|25P03)/;
/** Rolled back for a passing reason: a conflict, a timeout, or a lack of memory or connections. */
const PASSING = /^(40|55P03|57014|25006|53[023])/;

/** The SQLSTATE of an error that the server sent. It goes by shape, since the application may have its own copy of pg. */
export function sqlState(error: unknown): string | undefined {
  const { code, severity } = Object(error);
  return typeof severity === 'string' && typeof code === 'string' ? code : undefined;
}

/** Whether the server rolled the statement back and the session goes on. */
export function wasRolledBack(error: unknown): boolean {
  return !FATAL.test(sqlState(error) ?? '08');
}

export function queryFailure(cause: unknown): Error {
  if (cause instanceof AckordError) return cause;
  const reason = describeError(cause);
  if (!wasRolledBack(cause)) return new StoreError(`A call to PostgreSQL failed: ${reason}`, { cause });
  if (PASSING.test(sqlState(cause) as string)) {
    return new UnavailableError(`PostgreSQL cannot take the call now: ${reason}`, { cause });
  }
  return new RefusedError(`PostgreSQL refused the call: ${reason}`, { cause });
}

export function connectFailure(cause: unknown, address: string): Error {
  if (cause instanceof AckordError) return cause;
  const reason = describeError(cause);
  // A wrong role, password or database, or no right to connect.
  if (/^(28|3D|42)/.test(sqlState(cause) ?? '')) {
    return new RefusedError(`PostgreSQL at ${address} refused the connection: ${reason}`, { cause });
  }
  return new UnavailableError(`PostgreSQL at ${address} cannot be reached: ${reason}`, { cause });
}

export function closedError(): Error {
  return new ClosedError('The PostgreSQL adapter is closed');
}

/** For a call that was given up before it had a connection. */
export function notStarted(signal: AbortSignal): Error {
  return new UnavailableError('PostgreSQL gave no connection in time', { cause: signal.reason });
}
