import { readFileSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { crashImage, fixture, freezeTime, settle, start } from './harness.ts';

// These exchanges are Kestrel's: see fixtures/README.md.
const transcripts = JSON.parse(readFileSync(fixture('transcripts.json'), 'utf8'));

test.each(transcripts.map((each) => [each.id, each.about, each]))('%s: %s', async (_id, _about, { options, steps }) => {
  freezeTime();
  let server = await start(options);
  let probe = await server.client();
  const clients = {};
  for (const step of steps) {
    if (step.disconnect) await clients[step.disconnect].end();
    if (step.crash) {
      server = await start({ ...options, data: crashImage(server.data) });
      probe = await server.client();
    }
    if (step.on) clients[step.on] ??= await server.client();
    const client = clients[step.on];
    if (step.send) client.send(step.send);
    if (step.pass) vi.advanceTimersByTime(step.pass);
    if (!client) continue;
    if (step.pattern)
      expect(await client.readThrough(step.send === 'stats\r\n' ? 'END\r\n' : '\n')).toMatch(new RegExp(step.pattern));
    else expect(await client.read(step.reply.length)).toBe(step.reply);
    await (step.closed ? client.closed : settle(probe));
    expect({ extra: client.received, closed: client.isClosed }).toEqual({ extra: '', closed: step.closed ?? false });
  }
});
