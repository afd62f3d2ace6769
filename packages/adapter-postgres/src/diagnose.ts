import { randomUUID } from 'node:crypto';
import { describeError, type Finding, sleep, systemClock } from '@ackord/core';
import type { Database } from './database.ts';
import { readAsset } from './sql.ts';
import { listen } from './wake/listener.ts';

interface Facts {
  fsync: string;
  fullPageWrites: string;
  synchronousCommit: string;
  standbys: string;
  autovacuum: string;
  readOnly: string;
  notifyQueueUsed: number;
  /** `seconds` is null for a replication slot, and for another role's session. */
  snapshots: { holder: string; seconds: number | null; transactions: number }[];
}

const OLD_SECONDS = 60;
const OLD_TRANSACTIONS = 10_000;
const ECHO_MS = 3000;

export async function diagnose(database: Database, signal?: AbortSignal): Promise<Finding[]> {
  const [row] = await database.query({ text: readAsset('diagnose.sql') }, signal);
  const facts: Facts = JSON.parse(row?.[0] as string);
  return [
    { check: 'durability', ...durability(facts) },
    { check: 'wake-ups', ...(await wakeUps(database, facts, signal)) },
    { check: 'snapshots', ...snapshots(facts) },
  ];
}

type Verdict = Omit<Finding, 'check'>;
const ok = (message: string): Verdict => ({ level: 'ok', message });
const warning = (message: string): Verdict => ({ level: 'warning', message });
const error = (message: string): Verdict => ({ level: 'error', message });

function durability({ fsync, fullPageWrites, synchronousCommit, standbys, readOnly }: Facts): Verdict {
  if (readOnly === 'on') return error('This connection is read-only. Connect to the primary.');
  if (fsync === 'off') return error('fsync is off: a power cut can corrupt the database. Turn it on.');
  if (synchronousCommit === 'off') {
    return warning('synchronous_commit is off: a crash can lose the last sends and acks. Turn it on for this role.');
  }
  if (fullPageWrites === 'off') {
    return warning('full_page_writes is off: a power cut can corrupt pages, unless the file system prevents that.');
  }
  const isReplicated = standbys !== '' && synchronousCommit !== 'local';
  return ok(`Sends and acks are flushed to disk${isReplicated ? ', and wait for a standby' : ''} before they resolve.`);
}

/** Sends a notification and waits to hear it. */
async function wakeUps(database: Database, { notifyQueueUsed }: Facts, signal?: AbortSignal): Promise<Verdict> {
  if (database.pooled) return ok('A pooler stands before the server, so idle consumers poll every 100 ms, not LISTEN.');
  if (notifyQueueUsed > 0.5) {
    return warning('The notification queue is over half full. End the listening session that is in a transaction.');
  }
  const channel = `ackord_${randomUUID().replaceAll('-', '')}`;
  const over = new AbortController();
  let verdict = warning('A notification did not arrive, so idle consumers wake only by polling, within a second.');
  const listening = listen(database, channel, over.signal, {
    onStart: () =>
      void database.query({ text: `notify ${channel}` }, signal).catch((failure) => {
        verdict = warning(`NOTIFY failed, so idle consumers wake only by polling: ${describeError(failure)}`);
        over.abort();
      }),
    onPayload: () => {
      verdict = ok('LISTEN and NOTIFY work.');
      over.abort();
    },
  });
  await sleep(systemClock, ECHO_MS, over.signal);
  over.abort();
  await listening;
  return verdict;
}

function snapshots({ snapshots, autovacuum }: Facts): Verdict {
  const old = snapshots.find(
    ({ seconds, transactions }) => (seconds ?? 0) >= OLD_SECONDS || transactions >= OLD_TRANSACTIONS,
  );
  if (old) {
    const age = `${old.transactions} transactions${old.seconds === null ? '' : ` and ${old.seconds} s`} old`;
    return warning(`The snapshot of ${old.holder} is ${age}. Vacuum cannot free deleted messages until it ends.`);
  }
  if (autovacuum === 'off') return warning('autovacuum is off, so deleted messages keep their space. Turn it on.');
  return ok('No old snapshot holds back vacuum.');
}
