import { defineMessage, PermanentError } from 'ackord';

export const Email = defineMessage<{ to: string }>('email');
export const Welcome = Email.extend<{ to: string; plan: string }>('welcome');
export const Reminder = Email.extend('reminder');
export const Charge = defineMessage<{ order: string; cents: number }>('charge');
export const Ship = defineMessage<{ order: string; country: string }>('ship');

/** Where the shop delivers. The tour adds a country, and then redrives the parcel that died for want of it. */
export const countries = new Set(['FR', 'DE']);

/** The shop's handlers, which send their follow-ups to `queue` and tell `say` what they did. */
export function shopHandlers(queue: string, say: (text: string) => void) {
  return [
    Welcome.handler(({ body }) => say(`welcomed ${body.to} to the ${body.plan} plan`)),

    // Reminders have no handler of their own, so they come here too.
    Email.handler(({ type, body }) => say(`sent ${type} to ${body.to}`)),

    Charge.handler(async ({ body, attempt }, context) => {
      if (attempt < 3) throw new Error('the payment gateway timed out');
      say(`charged ${body.cents} cents for order ${body.order} on attempt ${attempt}`);
      await context.send(queue, Ship({ order: body.order, country: 'FR' }));
    }),

    Ship.handler(({ body }) => {
      if (!countries.has(body.country)) throw new PermanentError(`no carrier goes to ${body.country}`);
      say(`shipped order ${body.order} to ${body.country}`);
    }),
  ];
}
