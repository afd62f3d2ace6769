import { type Context, defineMessage, type Message, type Producer, untyped } from '@ackord/core';
import { CONTEXT, handles, MESSAGE, type MessageOf, PRODUCER } from '@ackord/inversify';
import { inject, injectable, named, preDestroy } from 'inversify';

export const Email = defineMessage<{ to: string }>('email');

export class Receipt {
  @inject(CONTEXT) readonly context!: Context;
  readonly message: Message;

  constructor(@inject(MESSAGE) message: Message) {
    this.message = message;
  }

  @preDestroy()
  file() {
    return this.context.send('audit', untyped(`filed ${this.message.id}`));
  }
}

@handles(Email, { queue: 'emails' })
@injectable()
export class SendEmail {
  readonly #audit: Producer;
  readonly #receipt: Receipt;

  constructor(@inject(PRODUCER) @named('audit') audit: Producer, @inject(Receipt) receipt: Receipt) {
    this.#audit = audit;
    this.#receipt = receipt;
  }

  handle({ body }: MessageOf<typeof Email>) {
    return this.#audit.send(untyped(`sent ${this.#receipt.message.id} to ${body.to}`));
  }
}
