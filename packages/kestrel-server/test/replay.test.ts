import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Disk } from '../src/journal/disk.ts';
import { crashImage, spyOn, start } from './harness.ts';

/** A queue and one connection's reads, as plainly as they can be put. */
class Model {
  waiting = [];
  /** Leased items that have been returned. */
  returned = [];
  held = [];
  opens = 0;

  get served() {
    return [...this.returned.map(({ item }) => item), ...this.waiting];
  }

  get afterCrash() {
    return [
      ...[...this.held, ...this.returned].sort((a, b) => a.order - b.order).map(({ item }) => item),
      ...this.waiting,
    ];
  }

  open(isLeased) {
    if (this.served.length === 0) return undefined;
    const read = this.returned.shift() ?? { item: this.waiting.shift(), order: this.opens++ };
    this.held.push({ ...read, isLeased });
    return read.item;
  }

  abort() {
    const read = this.held.shift();
    if (read?.isLeased) this.returned = [...this.returned, read].sort((a, b) => a.order - b.order);
    else if (read) this.waiting.unshift(read.item);
  }
}

const kinds = {
  set: 8,
  get: 6,
  peek: 2,
  open: 3,
  lease: 3,
  close: 4,
  abort: 3,
  flush: 1,
  delete: 1,
  crash: 1,
  pack: 4,
};
const step = fc.record({
  kind: fc.oneof(...Object.entries(kinds).map(([kind, weight]) => ({ arbitrary: fc.constant(kind), weight }))),
  count: fc.integer({ min: 1, max: 6 }),
  size: fc.constantFrom(0, 1, 30, 200, 20_000),
});
const options = fc.record({
  maxMemory: fc.constantFrom(0, 1000, 2 ** 20),
  defaults: fc.record({
    maxMemorySize: fc.constantFrom(0, 300, 2 ** 20),
    maxJournalSize: fc.constantFrom(0, 500),
    syncJournal: fc.constant('never'),
  }),
});

test('a queue follows its model through read-behind, rotation, packing and crashes', async () => {
  let packs = 0;
  const packStarts = spyOn(Disk.prototype, 'requireRoom');
  await fc.assert(
    fc.asyncProperty(options, fc.array(step, { minLength: 60, maxLength: 90 }), async (options, steps) => {
      let model = new Model();
      let server = await start(options);
      let [holder, other] = [await server.client(), await server.client()];
      let serial = 0;
      for (const { kind, count, size } of [...steps, { kind: 'crash' }]) {
        if (kind === 'set') {
          const items = Array.from({ length: count }, () => (size ? `${serial++}`.padEnd(size, '.') : ''));
          await other.setAll('q', items);
          model.waiting.push(...items);
        } else if (kind === 'get') {
          const expected = Array.from({ length: count }, () => model.returned.shift()?.item ?? model.waiting.shift());
          expect(await other.getAll('q', count)).toEqual(expected);
        } else if (kind === 'peek') {
          expect(await other.get('q/peek')).toBe(model.served[0]);
        } else if (kind === 'open' || kind === 'lease') {
          expect(await holder.get(kind === 'open' ? 'q/open' : 'q/open/lease=600000')).toBe(
            model.open(kind === 'lease'),
          );
        } else if (kind === 'close' || kind === 'abort') {
          await holder.get(`q/${kind}`);
          if (kind === 'close') model.held.shift();
          else model.abort();
        } else if (kind === 'flush') {
          await other.ask('flush q');
          Object.assign(model, { waiting: [], returned: [] });
        } else if (kind === 'pack') {
          // Packs otherwise finish when they will, and on a slow disk few would.
          await packStarts.mock.contexts.at(-1)?.packs.idle();
        } else if (kind === 'delete') {
          await other.ask('delete q');
          await holder.end();
          holder = await server.client();
          model = new Model();
        } else {
          packs += (await other.stats('q')).journal_rewrites ?? 0;
          const data = crashImage(server.data);
          await server.stop();
          expect(server.logs).toEqual([]);
          server = await start({ ...options, data });
          [holder, other] = [await server.client(), await server.client()];
          model = Object.assign(new Model(), { waiting: model.afterCrash });
        }
      }
      expect(await other.drain('q')).toEqual(model.served);
      await server.stop();
    }),
    { seed: 22133, numRuns: 30 },
  );
  expect(packs).toBeGreaterThan(20);
});
