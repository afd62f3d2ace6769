import { randomUUID } from 'node:crypto';
import type { Producer } from 'ackord';
import type { Pool } from 'pg';
import { type NewOrder, OrderPlaced } from './messages.ts';

/** Takes orders. An order and its message commit together, so there is never one without the other. */
export class Orders {
  readonly #pool: Pool;
  readonly #payments: Producer;

  constructor(pool: Pool, payments: Producer) {
    this.#pool = pool;
    this.#payments = payments;
  }

  async place(order: NewOrder): Promise<string> {
    const orderId = randomUUID();
    const transaction = await this.#pool.connect();
    // The queries reject too, but without a listener a dropped connection would end the process.
    const ignore = () => {};
    transaction.on('error', ignore);
    try {
      await transaction.query('BEGIN');
      await this.#payments.send(OrderPlaced({ ...order, orderId }), { transaction });
      await transaction.query('INSERT INTO shop.orders VALUES ($1, $2, $3)', [orderId, order.merchant, order.cents]);
      await transaction.query('COMMIT');
      return orderId;
    } catch (error) {
      await transaction.query('ROLLBACK').catch(ignore);
      throw error;
    } finally {
      transaction.off('error', ignore).release();
    }
  }
}
