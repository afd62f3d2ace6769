import { defineConfig } from '@ackord/config';
import { type BatchContext, type Context, defineMessage, type Message, type TransactionalContext } from '@ackord/core';
import { bindHandler, bindPerMessage, handles, type MessageOf, MIDDLEWARE, producerOf } from '@ackord/inversify';
import { Container } from 'inversify';

const container = new Container();
const Email = defineMessage<{ to: string }>('email');
const Welcome = Email.extend<{ to: string; plan: string }>('welcome');
const Sms = defineMessage<{ phone: string }>('sms');
const queue = 'jobs';

class Mailer {
  mail(_to: string) {}
}
class Calendar {
  today() {}
}

@handles(Email, { queue, rateLimit: { limit: 1, per: '1s', by: ({ body }) => body.to } })
class SendEmail {
  constructor(_mailer: Mailer) {
    _mailer.mail('');
  }
  handle(_message: MessageOf<typeof Email>, _context: Context) {}
}
@handles(Email, { queue, batch: { size: 10 } })
class SendEmails {
  handle(_messages: readonly MessageOf<typeof Email>[], _context: BatchContext) {}
}
@handles(Email, { queue, transactional: true })
class RecordEmail {
  handle(_message: MessageOf<typeof Email>, _context: TransactionalContext) {}
}
// @ts-expect-error: an email has no plan
@handles(Email, { queue })
class SendWelcome {
  handle(_message: MessageOf<typeof Welcome>) {}
}
// @ts-expect-error: another message
@handles(Sms, { queue })
class Audit {
  handle(_message: Message<{ to: string }>) {}
}
// @ts-expect-error: no handle
@handles(Email, { queue })
class Idle {}
class Anything {
  handle(_message: Message) {}
}

bindHandler(container, SendEmail).inSingletonScope();
bindHandler(container, SendEmail, { message: Email, queue, inject: [Mailer] }).inSingletonScope();
bindHandler(container, SendEmail, { message: Welcome, queue: ['a', 'b'], inject: [Mailer] });
bindHandler(container, SendEmails, { message: Email, queue, batch: { size: 10, wait: '1s' } });
bindHandler(container, RecordEmail, { message: Email, queue, transactional: true });
bindHandler(container, Anything, { queue });
bindHandler(container, Anything, {
  message: Sms,
  queue,
  rateLimit: { limit: 1, per: 1, by: ({ body }) => body.phone },
});

// @ts-expect-error: another message
bindHandler(container, SendEmail, { message: Sms, queue, inject: [Mailer] });
// @ts-expect-error: an email has no plan
bindHandler(container, SendWelcome, { message: Email, queue });
// @ts-expect-error: without a definition the body is unknown
bindHandler(container, Audit, { queue });
// @ts-expect-error: a batch handler needs batch
bindHandler(container, SendEmails, { message: Email, queue });
// @ts-expect-error: a plain handler takes no batch
bindHandler(container, Audit, { message: Email, queue, batch: { size: 10 } });
// @ts-expect-error: only a transactional handler has a transaction
bindHandler(container, RecordEmail, { message: Email, queue });
// @ts-expect-error: a dependency is missing
bindHandler(container, SendEmail, { message: Email, queue, inject: [] });
// @ts-expect-error: a dependency of the wrong class
bindHandler(container, SendEmail, { message: Email, queue, inject: [Calendar] });
// @ts-expect-error: a producer is no mailer
bindHandler(container, SendEmail, { message: Email, queue, inject: [producerOf(queue)] });
// @ts-expect-error: an unknown option
bindHandler(container, Anything, { message: Email, queue, concurrency: 1 });
// @ts-expect-error: no handle
bindHandler(container, Idle);

bindPerMessage(container, SendEmail, [Mailer]);
bindPerMessage(container, Mailer, { create: async () => new Mailer(), dispose: (mailer) => mailer.mail('') });
bindPerMessage(container, 'today', { create: (calendar: Calendar) => calendar.today(), inject: [Calendar] });
// @ts-expect-error: a dependency of the wrong class
bindPerMessage(container, SendEmail, [Calendar]);
// @ts-expect-error: makes something else
bindPerMessage(container, Mailer, { create: () => new Calendar() });

container.bind(MIDDLEWARE).toConstantValue((_message, _context, next) => next());
// @ts-expect-error: no middleware
container.bind(MIDDLEWARE).to(Mailer);

defineConfig({ queues: { emails: { url: 'memory://', lease: '5s' } } });
// @ts-expect-error: an unknown key
defineConfig({ queues: { emails: { concurency: 1 } } });
// @ts-expect-error: no unit
defineConfig({ defaults: { timeout: '120' } });
