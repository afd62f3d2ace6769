import { describeError, sleep, systemClock, UnavailableError } from '@ackord/core';
import { Connection } from '../connection.ts';
import type { Database } from '../database.ts';

const HEARTBEAT_MS = 2000;
const ANSWER_MS = 3000;
const FIRST_RETRY_MS = 50;
const LONGEST_RETRY_MS = 2000;

interface Hearer {
  /** Listening has started or resumed. Nothing sent before then will arrive. */
  onStart(): void;
  onPayload(payload: string): void;
}

/** Listens on a connection of its own until `signal` aborts, and replaces one that breaks or goes silent. */
export async function listen(database: Database, channel: string, signal: AbortSignal, hearer: Hearer): Promise<void> {
  let failures = 0;
  while (!signal.aborted) {
    try {
      await listenOnce(database, channel, signal, hearer, () => {
        failures = 0;
      });
    } catch (error) {
      if (signal.aborted) return;
      if (failures === 0) {
        const message = `Not listening for wake-ups, so polling until that is mended: ${describeError(error)}`;
        database.onError(new UnavailableError(message, { cause: error }));
      }
      const longest = Math.min(FIRST_RETRY_MS * 2 ** failures++, LONGEST_RETRY_MS);
      await sleep(systemClock, longest * (0.5 + Math.random() / 2), signal);
    }
  }
}

async function listenOnce(
  { settings }: Database,
  channel: string,
  signal: AbortSignal,
  hearer: Hearer,
  onHealthy: () => void,
): Promise<void> {
  const connection = Connection.create(settings);
  const ended = new AbortController();
  const stop = () => void connection.close().then(() => ended.abort());
  connection.onBreak = (error) => ended.abort(error);
  signal.addEventListener('abort', stop);
  try {
    await connection.open(settings);
    connection.client.on('notification', ({ payload }) => hearer.onPayload(payload ?? ''));
    for (let beat = 0; !ended.signal.aborted; beat++) {
      // Listening again changes nothing, so it serves as the heartbeat, and pg_stat_activity shows what this is for.
      const cancel = systemClock.after(ANSWER_MS, () => connection.destroy(new Error('the connection went silent')));
      await connection.query({ text: `listen ${channel}` }).finally(cancel);
      if (beat === 0) hearer.onStart();
      else onHealthy();
      await sleep(systemClock, HEARTBEAT_MS, ended.signal);
    }
    throw ended.signal.reason;
  } finally {
    signal.removeEventListener('abort', stop);
    connection.destroy();
  }
}
