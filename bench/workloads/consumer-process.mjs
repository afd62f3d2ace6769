// A consumer that takes orders from its parent, and tells it which messages it handled.
import { on } from 'node:events';
import { contenders } from '../contenders/index.mjs';
import { childInput } from '../harness/child.mjs';
import { peakMegabytes } from '../harness/meter.mjs';

const trial = childInput();
const orders = on(process, 'message');
const client = await contenders[trial.contender].open(trial);
const handled = [];
const report = () => handled.length > 0 && process.send({ handled: Int32Array.from(handled.splice(0)) });
setInterval(report, 5);

let consumer;
for await (const [{ order, name }] of orders) {
  if (order === 'prepare') consumer = await (await client.queue(name)).consumer(async ({ n }) => void handled.push(n));
  else await consumer[order]();
  report();
  process.send({ peakMb: peakMegabytes() });
}
