import { randomBytes } from 'node:crypto';
import { contenders } from '../contenders/index.mjs';
import { bodyMaker } from './bodies.mjs';
import { peakMegabytes, timed } from './meter.mjs';

/**
 * Runs one workload for one contender in this process, and returns the figures of its last round.
 * `trial` is plain data: `{ contender, backend, url, serverPid, params, seconds, knownRate }`.
 */
export async function measure(workload, trial, { profiler, open = contenders[trial.contender].open } = {}) {
  const { params } = trial;
  const sender = await open(trial);
  const worker = await open(trial);
  const round = (count) =>
    workload({
      ...params,
      count,
      trial,
      sender,
      worker,
      name: `bench_${randomBytes(6).toString('hex')}`,
      bodyOf: bodyMaker(params.bytes),
      timed: (work) => timed(work, { serverPid: trial.serverPid, profiler }),
    });
  try {
    const result = await round(await warmUp(round, trial));
    const rate = result.count / result.seconds;
    return {
      count: result.count,
      seconds: result.seconds,
      value: result.value ?? rate,
      clientUs: result.clientCpu / result.count,
      serverUs: result.serverCpu / result.count,
      peakMb: result.peakMb ?? peakMegabytes(),
      statsMs: result.statsMs,
    };
  } finally {
    await Promise.all([sender.close(), worker.close()]);
  }
}

/**
 * Warms a contender up, and returns how many messages the measured round gets. Unless the workload fixes that, it is
 * what takes this contender about `seconds`, so that the slowest does not run for minutes, nor the fastest cold.
 */
export async function warmUp(round, { params, seconds, knownRate }) {
  const { count: fixed, warmUp: warmUpCount, least = 200, most = 1_000_000 } = params;
  if (fixed) {
    if (warmUpCount) await round(warmUpCount);
    return fixed;
  }
  const lasting = (time, rate) => Math.min(most, Math.max(least, Math.round(time * rate)));
  const roundSeconds = Math.min(0.3, seconds * 0.6);
  let best = knownRate ?? 0;
  for (;;) {
    const count = lasting(roundSeconds, best);
    const rate = count / (await round(count)).seconds;
    // It is warm once a round is hardly faster than the best before it.
    if (rate < best * 1.4) return lasting(seconds, Math.max(rate, best));
    best = rate;
  }
}
