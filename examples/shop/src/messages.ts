import { defineMessage } from 'ackord';
import { z } from 'zod';

export const newOrder = z.object({
  merchant: z.string().regex(/^[\w-]{1,40}$/),
  cents: z.int32().positive(),
  card: z.string().min(1).max(100),
});
export type NewOrder = z.infer<typeof newOrder>;

export interface Settlement {
  readonly orderId: string;
  readonly merchant: string;
  readonly status: 'paid' | 'declined';
}

export const OrderPlaced = defineMessage('order-placed', newOrder.extend({ orderId: z.uuid() }));
export const PaymentSettled = defineMessage<Settlement>('payment-settled');
export const WebhookDue = defineMessage<Settlement>('webhook-due');
export const ReportDue = defineMessage<null>('report-due');
