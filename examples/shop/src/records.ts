import { readFile } from 'node:fs/promises';
import type { Pool } from 'pg';

/** The shop's queries that need no transaction. */
export class Records {
  readonly #pool: Pool;

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  async createTables(): Promise<void> {
    await this.#pool.query(await readFile(new URL('schema.sql', import.meta.url), 'utf8'));
  }

  async putMerchant(id: string, webhookUrl: string): Promise<void> {
    await this.#pool.query(
      'INSERT INTO shop.merchants VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET webhook_url = $2',
      [id, webhookUrl],
    );
  }

  async webhookUrlOf(merchant: string): Promise<string | undefined> {
    const { rows } = await this.#pool.query('SELECT webhook_url FROM shop.merchants WHERE id = $1', [merchant]);
    return rows[0]?.webhook_url;
  }

  async statusOf(orderId: string): Promise<string | undefined> {
    const { rows } = await this.#pool.query('SELECT status FROM shop.orders WHERE id = $1', [orderId]);
    return rows[0]?.status;
  }

  /** Sums up what was paid on a day in UTC, such as `2030-01-31`. Doing it twice does no harm. */
  async writeReport(day: string): Promise<void> {
    await this.#pool.query(
      `INSERT INTO shop.reports
       SELECT $1::date, count(*), coalesce(sum(cents), 0) FROM shop.orders
       WHERE status = 'paid' AND (settled_at AT TIME ZONE 'UTC')::date = $1::date
       ON CONFLICT (day) DO UPDATE SET orders = excluded.orders, cents = excluded.cents`,
      [day],
    );
  }
}
