import { type Context, type MessageOf, PermanentError } from 'ackord';
import type { WebhookDue } from './messages.ts';
import type { Records } from './records.ts';

const LONGEST_RETRY_AFTER = 3600;

/** Tells a merchant what became of an order. */
export class CallWebhook {
  readonly #records: Records;
  readonly #fetch: typeof fetch;

  constructor(records: Records, fetcher: typeof fetch) {
    this.#records = records;
    this.#fetch = fetcher;
  }

  async handle({ id, body }: MessageOf<typeof WebhookDue>, { signal, defer }: Context): Promise<void> {
    const url = await this.#records.webhookUrlOf(body.merchant);
    if (!url) throw new PermanentError(`There is no merchant "${body.merchant}"`);
    const response = await this.#fetch(url, {
      method: 'POST',
      headers: { 'content-type': 'application/json', 'idempotency-key': id },
      body: JSON.stringify(body),
      redirect: 'error',
      signal,
    });
    await response.body?.cancel();
    if (response.status === 429) {
      const asked = Number(response.headers.get('retry-after'));
      // No attempt is spent, and this merchant's other webhooks wait too.
      defer(`${asked > 0 ? Math.min(asked, LONGEST_RETRY_AFTER) : 60}s`, { throttle: true });
    }
    if (response.status === 410) throw new PermanentError(`The webhook of "${body.merchant}" is gone`);
    if (!response.ok) throw new Error(`The webhook of "${body.merchant}" answered ${response.status}`);
  }
}
