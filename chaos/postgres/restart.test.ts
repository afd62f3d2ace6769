import { expect, test } from 'vitest';
import { clientOf, numbered, privateServer, until } from './support.ts';

const GROUPS = 20;

test('under load, restarts and crashes lose no message, store none twice and keep each group in order', {
  timeout: 300_000,
}, async () => {
  const server = await privateServer();
  const open = () => clientOf(server.url, { namespace: 'app' });
  const [{ client: sender }, ...workers] = await Promise.all([open(), open(), open()]);

  const handled = new Set<number>();
  const latest = new Map<number, number>();
  let deliveries = 0;
  let overtaken = 0;
  const handle = ({ body: { n }, headers: { group } }) => {
    deliveries++;
    handled.add(n);
    if (group === undefined) return;
    if (n < (latest.get(group) ?? 0)) overtaken++;
    latest.set(group, n);
  };
  for (const { client } of workers) await client.consume('work', handle, { lease: '2s' });

  let sent = 0;
  let sending = true;
  const senders = Array.from({ length: 16 }, async () => {
    while (sending) {
      const n = sent++;
      const group = `g${n % GROUPS}`;
      const options = n % 7 === 0 ? { group, headers: { group } } : {};
      await Promise.all([
        sender.producer('work').send(numbered(n, options)),
        sender.producer('copy').send(numbered(n)),
      ]);
    }
  });
  const progress = async () => {
    const goal = handled.size + 2000;
    await until(() => expect(handled.size).toBeGreaterThan(goal), 60_000);
  };
  for (let round = 0; round < 6; round++) {
    await progress();
    if (round % 2) await server.kill();
    await server.restart();
  }
  await progress();
  sending = false;
  await Promise.all(senders);

  await until(
    async () => expect(await sender.queue('work').stats()).toMatchObject({ ready: 0, active: 0, dead: 0 }),
    60_000,
  );
  expect({ handled: handled.size, overtaken }).toEqual({ handled: sent, overtaken: 0 });
  expect(await sender.queue('copy').stats()).toMatchObject({ ready: sent });
  console.log(`${sent} messages through 3 restarts and 3 crashes: ${deliveries - sent} were delivered again`);
});
