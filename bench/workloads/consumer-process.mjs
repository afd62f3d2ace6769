// A consumer that starts and stops when its parent says, and tells it which messages it handled.
import { once } from 'node:events';
import { contenders } from '../contenders/index.mjs';
import { childInput } from '../harness/child.mjs';
import { peakMegabytes } from '../harness/meter.mjs';

const { trial, name } = childInput();
const handled = [];
const report = () => handled.length > 0 && process.send({ handled: Int32Array.from(handled.splice(0)) });
const client = await contenders[trial.contender].open(trial);
const consumer = await (await client.queue(name)).consumer(async ({ n }) => void handled.push(n));
setInterval(report, 5);

process.send({});
await once(process, 'message');
await consumer.start();
process.send({});
await once(process, 'message');
await consumer.stop();
report();
process.send({ peakMb: peakMegabytes() });
