import { readdirSync, readFileSync } from 'node:fs';

const MICROSECONDS_A_TICK = 10_000;

/** Scheduler time is exact. Ticks would round each of PostgreSQL's many short-lived processes down to nothing. */
function threadsCpu(pid) {
  const nanoseconds = (thread) => Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'latin1'), 10);
  return readdirSync(`/proc/${pid}/task`).reduce((sum, thread) => sum + nanoseconds(thread) / 1000, 0);
}

/** The CPU microseconds that another process and its children have used, or this one's children. NaN off Linux. */
function treeCpu(root) {
  if (!root || process.platform !== 'linux') return Number.NaN;
  let total = 0;
  for (const pid of readdirSync('/proc').map(Number).filter(Boolean)) {
    try {
      // After the name, proc(5) has the parent as the 2nd field, and reaped children's ticks as the 14th and 15th.
      const fields = readFileSync(`/proc/${pid}/stat`, 'latin1').split(') ').at(-1).split(' ').map(Number);
      if (pid !== root && fields[1] !== root) continue;
      total += (fields[13] + fields[14]) * MICROSECONDS_A_TICK + (pid === process.pid ? 0 : threadsCpu(pid));
    } catch {
      // It has just ended.
    }
  }
  return total;
}

/** Runs `work`, and returns its wall seconds and the CPU microseconds of this process, its children and the server. */
export async function timed(work, { serverPid, profiler }) {
  const server = treeCpu(serverPid);
  const children = treeCpu(process.pid);
  await profiler?.start();
  const own = process.cpuUsage();
  const start = performance.now();
  await work();
  const seconds = (performance.now() - start) / 1000;
  const { user, system } = process.cpuUsage(own);
  await profiler?.stop();
  const clientCpu = user + system + (treeCpu(process.pid) - children || 0);
  const serverCpu = treeCpu(serverPid) - server;
  return { seconds, clientCpu, serverCpu };
}

/** The most memory that this process has had resident. On Linux, `maxRSS` starts at the size of its parent. */
export function peakMegabytes() {
  if (process.platform !== 'linux') return process.resourceUsage().maxRSS / 1024;
  return Number(readFileSync('/proc/self/status', 'latin1').match(/VmHWM:\s*(\d+)/)[1]) / 1024;
}

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.floor(sorted.length / 2)]) / 2;
}
