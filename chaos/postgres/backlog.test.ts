import { expect, test } from 'vitest';
import { clientOf, drain, fill, median, privateServer, until } from './support.ts';

const MILLION = 1_000_000;
const server = () => privateServer('shared_buffers=512MB', 'max_wal_size=4GB');

test('stats counts a million ready and a million delayed within 100 ms', { timeout: 300_000 }, async () => {
  const { client } = await clientOf((await server()).url);
  await fill(client.producer('work'), MILLION, (n) => ({ delay: 3_600_000 + ((n * 7919) % MILLION) }));
  await fill(client.producer('work'), MILLION);
  const times: number[] = [];
  while (times.length < 9) {
    const start = performance.now();
    expect(await client.queue('work').stats()).toMatchObject({ ready: MILLION, delayed: MILLION });
    times.push(performance.now() - start);
  }
  console.log(`stats took ${Math.round(median(times))} ms`);
  expect(median(times)).toBeLessThan(100);
});

test.each([
  ['at one time', 1],
  ['in no order over a second', 1000],
])(
  'a million messages that fall due %s all run once, in order of due time',
  { timeout: 600_000 },
  async (how, spread) => {
    const { client, errors } = await clientOf((await server()).url);
    const start = Date.now();
    await fill(client.producer('trial'), MILLION / 10, (n) => ({ delay: 3_600_000 + (n % spread) }));
    const at = Date.now() + (Date.now() - start) * 20;
    await fill(client.producer('work'), MILLION, (n) => ({ at: at + ((n * 7919) % spread) }));
    expect(Date.now(), 'the fill must end before the first falls due').toBeLessThan(at);
    await until(() => expect(Date.now()).toBeGreaterThan(at + spread), 300_000);

    const seen = new Uint8Array(MILLION);
    let latest = 0;
    let early = 0;
    const rate = await drain(client, 'work', MILLION, ({ body, dueAt }) => {
      seen[body.n]++;
      if (dueAt < latest) early++;
      latest = dueAt.getTime();
    });
    console.log(`A million due ${how}: ${Math.round(rate)} a second`);
    expect({ once: seen.every((times) => times === 1), early, errors }).toEqual({ once: true, early: 0, errors: [] });
    expect(await client.queue('work').stats()).toMatchObject({ ready: 0, delayed: 0, active: 0 });
  },
);
