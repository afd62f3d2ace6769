// The handler of the process-isolation cases. It imports nothing of Ackord, so it runs wherever the suite is installed.
import { appendFileSync } from 'node:fs';

export default async function handle({ body, attempt, headers }) {
  appendFileSync(headers.log, `${JSON.stringify({ body, attempt, pid: process.pid })}\n`);
  if (body === 'throw') throw Object.assign(new RangeError('Thrown in the child'), { code: 'E_CHILD' });
  if (attempt > 1) return;
  if (body === 'crash') process.kill(process.pid, 'SIGKILL');
  // Blocks the event loop without using the processor.
  const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
  if (body === 'block') block(1500);
  if (body === 'hang') block(120_000);
}
