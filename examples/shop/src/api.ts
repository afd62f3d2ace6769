import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { z } from 'zod';
import { newOrder } from './messages.ts';
import type { Orders } from './orders.ts';
import type { Records } from './records.ts';

/** The shop's HTTP interface. */
export function api(orders: Orders, records: Records): Hono {
  return new Hono()
    .use(bodyLimit({ maxSize: 10_000 }))
    .post('/orders', async (c) => {
      const order = newOrder.safeParse(await c.req.json().catch(() => undefined));
      if (!order.success) return c.json({ error: z.prettifyError(order.error) }, 400);
      if (!(await records.webhookUrlOf(order.data.merchant))) return c.json({ error: 'No such merchant' }, 400);
      return c.json({ orderId: await orders.place(order.data) }, 202);
    })
    .get('/orders/:id', async (c) => {
      const id = z.uuid().safeParse(c.req.param('id'));
      const status = id.success && (await records.statusOf(id.data));
      return status ? c.json({ status }) : c.json({ error: 'No such order' }, 404);
    })
    .post('/demo-webhook', async (c) => {
      console.log(`The merchant was told: ${JSON.stringify(await c.req.json())}`);
      return c.body(null, 204);
    });
}
