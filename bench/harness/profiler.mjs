import { writeFileSync } from 'node:fs';
import { Session } from 'node:inspector/promises';

/** Profiles from `start` to `stop`. `save` writes the last such stretch to a file, and returns its costliest functions. */
export function createProfiler() {
  const session = new Session();
  session.connect();
  let profile;
  return {
    async start() {
      await session.post('Profiler.enable');
      await session.post('Profiler.setSamplingInterval', { interval: 250 });
      await session.post('Profiler.start');
    },
    async stop() {
      ({ profile } = await session.post('Profiler.stop'));
    },
    save(file) {
      if (!profile) return [];
      writeFileSync(file, JSON.stringify(profile));
      const hits = new Map();
      for (const { callFrame, hitCount } of profile.nodes) {
        const place = callFrame.url && `${callFrame.url.split('/').slice(-3).join('/')}:${callFrame.lineNumber + 1}`;
        const name = `${callFrame.functionName || '(anonymous)'} ${place}`;
        hits.set(name, (hits.get(name) ?? 0) + hitCount);
      }
      const costliest = [...hits].sort((a, b) => b[1] - a[1]).slice(0, 25);
      const share = (count) => ((count / profile.samples.length) * 100).toFixed(1).padStart(6);
      return [file, ...costliest.map(([name, count]) => `${share(count)}% ${name}`)];
    },
  };
}
