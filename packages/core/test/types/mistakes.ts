// Compiled, never run. The compiler fails if a line marked as an error is not one.
import { type Client, defineMessage, type MessageOf, untyped } from '@ackord/core';
import type pg from 'pg';
import { expectTypeOf } from 'vitest';
import { z } from 'zod';

declare const client: Client;
declare const pool: pg.Pool;
declare const connection: pg.PoolClient;
declare const standalone: pg.Client;

const producer = client.producer('q');
const Email = defineMessage<{ to: string }>('email');
const Welcome = Email.extend<{ to: string; plan: string }>('welcome');
const Parsed = defineMessage('parsed', z.object({ n: z.string().transform(Number) }));

producer.send(Welcome({ to: 'a', plan: 'b' }), { delay: '5m', ttl: 1000, transaction: connection });
producer.send(untyped(new Uint8Array()), { at: new Date(), transaction: standalone });
client.consume(['a', 'b'], [Email.handler(() => {}), Welcome.batchHandler(() => {}, { size: 5 })]);
client.consume('q', (message, { signal }) => [message.body, signal], { rateLimit: { limit: 1, per: '1s' } });

// @ts-expect-error a bare body
producer.send({ to: 'a' });
// @ts-expect-error a bare body that looks like a message
producer.sendBatch([{ type: 'email', body: { to: 'a' } }]);
// @ts-expect-error a wrong body type
Email({ to: 1 });
// @ts-expect-error a subtype's missing field
Welcome({ to: 'a' });
// @ts-expect-error a subtype that its parent's handler could not read
Email.extend<{ plan: string }>('odd');
// @ts-expect-error a schema's output as its input
Parsed({ n: 1 });
// @ts-expect-error delay with at
producer.send(Email({ to: 'a' }), { delay: 1, at: new Date() });
// @ts-expect-error a duration with no unit
producer.send(Email({ to: 'a' }), { delay: '120' });
// @ts-expect-error a pool as a transaction
producer.send(Email({ to: 'a' }), { transaction: pool });
// @ts-expect-error an unknown send option
producer.send(Email({ to: 'a' }), { dealy: 1 });
// @ts-expect-error an unknown consume option
client.consume('q', () => {}, { concurency: 1 });
// @ts-expect-error a definition as a handler
client.consume('q', [Email]);
Email.handler((message) => {
  // @ts-expect-error a message is read-only
  message.attempt = 2;
  // @ts-expect-error a field of the subtype
  message.body.plan;
});

const Stamped = defineMessage<{ at: Date; list: { when?: Date }[]; id: string | null }>('stamped');
expectTypeOf<MessageOf<typeof Stamped>['body']>().toEqualTypeOf<{
  at: string;
  list: { when?: string }[];
  id: string | null;
}>();
expectTypeOf<MessageOf<typeof Parsed>['body']>().toEqualTypeOf<{ n: number }>();
const Bytes = defineMessage<Uint8Array>('bytes');
expectTypeOf<MessageOf<typeof Bytes>['body']>().toEqualTypeOf<Uint8Array>();
