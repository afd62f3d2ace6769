import { type Clock, describeError, type Finding } from '@ackord/core';
import { isBundled } from './dialect.ts';
import type { Names } from './names.ts';
import type { Server } from './server.ts';

/** A server gives its time in whole seconds. */
const CLOCK_TOLERANCE_MS = 2000;
const LOSS_FIELD = /^queue_(.+)_(discarded|expired_items)$/;

/** Checks what a client can see of one server. Its settings are not among those things. */
export async function diagnose(server: Server, names: Names, clock: Clock): Promise<Finding[]> {
  const finding = (check: string, level: Finding['level'], text: string) => ({
    check,
    level,
    message: `${server.address}: ${text}`,
  });
  let version: string;
  let stats: Map<string, string>;
  try {
    [version, stats] = await Promise.all([server.shared().version(), server.shared().stats()]);
  } catch (error) {
    return [finding('server', 'error', `its messages wait until it is back. ${describeError(error)}`)];
  }

  const skew = clock.now() - (Number(stats.get('time')) * 1000 + 500);
  const losing = [...stats].flatMap(([key, count]) => {
    const name = LOSS_FIELD.exec(key)?.[1];
    return name && Number(count) > 0 ? (names.queueOf(name) ?? []) : [];
  });
  return [
    finding('server', 'ok', `answers, as version ${version}`),
    server.leases
      ? finding('leases', 'ok', 'takes messages back from a consumer that has gone silent')
      : finding('leases', 'warning', NO_LEASES),
    ...(isBundled(version) ? [] : [finding('durability', 'warning', durabilityOf(version))]),
    Math.abs(skew) > CLOCK_TOLERANCE_MS
      ? finding(
          'clock',
          'warning',
          `its clock and this machine's differ by ${Math.round(Math.abs(skew) / 1000)} s. ${CLOCKS}`,
        )
      : finding('clock', 'ok', "its clock agrees with this machine's"),
    losing.length > 0
      ? finding('eviction', 'error', `has dropped messages of ${[...new Set(losing)].join(', ')}. ${NO_DROPPING}`)
      : finding('eviction', 'ok', 'has dropped no message since it started'),
  ];
}

const NO_LEASES =
  'a frozen consumer keeps its messages until its connections close, and a message that kills its process is never set aside. Run `ackord kestrel` on every server, without the stock setting';
const CLOCKS = "Delays follow the clients' clocks, so keep them all in step";
const NO_DROPPING = 'Turn off discardOldWhenFull and maxAge for them';

function durabilityOf(version: string): string {
  if (version.startsWith('siberite')) return 'Siberite never syncs to disk, and loses held messages if it crashes';
  if (version.startsWith('2.'))
    return 'a power cut loses recent messages unless syncJournal is 0, which no client can check';
  return 'this server is not known to sync to disk before it answers, so a power cut may lose recent messages';
}
