import { setTimeout as sleep } from 'node:timers/promises';
import { contenders } from '../contenders/index.mjs';
import { startRelay } from '../harness/relay.mjs';

/** What marks one call on the wire: a Redis command, PostgreSQL's ReadyForQuery, a line of Kestrel's. */
const CALLS = {
  redis: ['onRequest', /\*\d+\r\n\$/g],
  postgres: ['onReply', new RegExp(String.fromCharCode(90, 0, 0, 0, 5), 'g')],
  kestrel: ['onRequest', /\n/g],
};

/** Store calls a second from one client that has a consumer on each of `count` empty queues. */
export async function idle({ name, count, settleMs, watchMs, timed, trial }) {
  const [direction, mark] = CALLS[trial.backend];
  let calls = 0;
  const relay = await startRelay(trial.url, {
    [direction](bytes) {
      calls += bytes.toString('latin1').match(mark)?.length ?? 0;
    },
  });
  const client = await contenders[trial.contender].open({ ...trial, url: relay.url });
  const consumers = [];
  for (let index = 0; index < count; index++) {
    consumers.push(await (await client.queue(`${name}_${index}`)).consumer(async () => {}));
  }
  await Promise.all(consumers.map((consumer) => consumer.start()));
  await sleep(settleMs);
  calls = 0;
  const time = await timed(() => sleep(watchMs));
  const value = calls / time.seconds;
  await Promise.all(consumers.map((consumer) => consumer.stop()));
  await client.close();
  relay.close();
  return { ...time, count, value };
}
