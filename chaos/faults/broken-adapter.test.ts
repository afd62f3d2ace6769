import { expect, test } from 'vitest';
import { Rig } from '../../conformance/src/faults/rig.ts';
import { storm } from '../../conformance/src/faults/storm.ts';
import { BACKENDS } from '../../test/backends.ts';
import { BREAKAGES } from './broken-adapter.ts';

test.for(Object.keys(BREAKAGES))(
  'a storm on a broken adapter reports: %s',
  { timeout: 180_000 },
  async (kind, context) => {
    const sound = await BACKENDS.redis();
    const adapterModule = new URL('./broken-adapter.ts', import.meta.url);
    const rig = new Rig({ ...sound, adapterModule, urlFor: (port) => `${sound.urlFor(port)}#${kind}` }, 1000);
    context.onTestFinished(() => rig.end().then(sound.store.stop));
    // Two holders meet only if a long handler runs while another worker is free, so there must be enough of both.
    await storm(rig, { seed: 1, messages: 60_000, workers: 4, faults: 8 });
    await expect(rig.verify()).rejects.toThrow(new RegExp(`^\\d+ ${kind}$`, 'm'));
  },
);
