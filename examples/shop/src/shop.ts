import type { Producer } from 'ackord';
import { type AckordModuleOptions, ackordModule, bindHandler, CLIENT, producerOf } from 'ackord/inversify';
import { type Container, ContainerModule } from 'inversify';
import pg from 'pg';
import { Gateway, SandboxGateway } from './gateway.ts';
import { OrderPlaced, PaymentSettled, ReportDue, WebhookDue } from './messages.ts';
import { Orders } from './orders.ts';
import { RecordPayment, TakePayment } from './payments.ts';
import { Records } from './records.ts';
import { NIGHTLY, WriteReport } from './report.ts';
import { CallWebhook } from './webhooks.ts';

export const FETCH = Symbol('fetch');

/** What the shop needs from the outside world. Unit tests bind their own instead. */
export function outsideWorld(databaseUrl: string): ContainerModule {
  return new ContainerModule(({ bind }) => {
    bind(pg.Pool)
      .toDynamicValue(() => new pg.Pool({ connectionString: databaseUrl }).on('error', console.error))
      .inSingletonScope()
      .onDeactivation((pool) => pool.end());
    bind(Records)
      .toResolvedValue((pool: pg.Pool) => new Records(pool), [pg.Pool])
      .inSingletonScope();
    bind(Gateway).to(SandboxGateway).inSingletonScope();
    bind(FETCH).toConstantValue(fetch);
  });
}

const shop = new ContainerModule((binder) => {
  binder
    .bind(Orders)
    .toResolvedValue(
      (pool: pg.Pool, payments: Producer) => new Orders(pool, payments),
      [pg.Pool, producerOf('payments')],
    );

  bindHandler(binder, TakePayment, { message: OrderPlaced, queue: 'payments', inject: [Gateway] }).inSingletonScope();
  bindHandler(binder, RecordPayment, { message: PaymentSettled, queue: 'ledger', transactional: true });
  bindHandler(binder, CallWebhook, {
    message: WebhookDue,
    queue: 'webhooks',
    rateLimit: { limit: 5, per: '1s', by: ({ body }) => body.merchant },
    inject: [Records, FETCH],
  }).inSingletonScope();
  bindHandler(binder, WriteReport, { message: ReportDue, queue: 'reports', inject: [Records] });
});

/** Starts the handlers and the nightly schedule. `container.unbindAllAsync()` stops them. */
export async function openShop(container: Container, options: AckordModuleOptions): Promise<void> {
  await container.loadAsync(shop, ackordModule(container, options));
  const nightly = { cron: NIGHTLY, queue: 'reports', message: ReportDue(null) };
  await container.get(CLIENT).schedule('nightly-report', nightly);
}
