import type { Context, MessageOf, TransactionalContext } from 'ackord';
import type { Gateway } from './gateway.ts';
import { type OrderPlaced, PaymentSettled, WebhookDue } from './messages.ts';

/** Charges the card. No transaction is open while the gateway takes its time. */
export class TakePayment {
  readonly #gateway: Gateway;

  constructor(gateway: Gateway) {
    this.#gateway = gateway;
  }

  async handle({ body }: MessageOf<typeof OrderPlaced>, { signal, send }: Context): Promise<void> {
    const { orderId, merchant, card, cents } = body;
    // A message can be delivered twice, and the card must be charged once.
    const status = await this.#gateway.charge({ idempotencyKey: orderId, card, cents }, signal);
    await send('ledger', PaymentSettled({ orderId, merchant, status }));
  }
}

/** Records the outcome. The update, the webhook's message and the acknowledgement commit together. */
export class RecordPayment {
  async handle({ body }: MessageOf<typeof PaymentSettled>, { transaction, send }: TransactionalContext): Promise<void> {
    const { rowCount } = await transaction.query(
      "UPDATE shop.orders SET status = $2, settled_at = now() WHERE id = $1 AND status = 'placed'",
      [body.orderId, body.status],
    );
    if (rowCount === 1) await send('webhooks', WebhookDue(body));
  }
}
