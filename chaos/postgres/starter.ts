// Connects when its parent says, sends one message and ends.
import { once } from 'node:events';
import { connect, untyped } from '@ackord/core';
import '@ackord/adapter-postgres';

process.send?.('ready');
await once(process, 'message');
const client = await connect();
await client.producer('started').send(untyped(process.pid));
await client.close();
process.disconnect();
