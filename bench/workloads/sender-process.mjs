// Loads a contender, connects, and sends one message.
import { contenders } from '../contenders/index.mjs';
import { childInput, finish } from '../harness/child.mjs';
import { peakMegabytes } from '../harness/meter.mjs';

const { trial, name } = childInput();
const client = await contenders[trial.contender].open(trial);
await (await client.queue(name)).send({ n: 0 });
finish({ peakMb: peakMegabytes() });
