// The program of a child process: loads a module of handlers, and runs one message at a time for its parent.
import { Worker } from 'node:worker_threads';
import { ignore } from '../async.ts';
import { lateSend } from '../consumer/context.ts';
import { type Context, type Handler, listHandlers } from '../consumer/handler.ts';
import { Unfit } from '../consumer/verdict.ts';
import { parseDelayOrDate, parseDuration } from '../duration.ts';
import { Deferred, isPermanent, NoHandlerError, UsageError } from '../errors.ts';
import { decodeBody, encodeBody } from '../message/body.ts';
import { summarize } from '../message/envelope.ts';
import type { Message } from '../message/message.ts';
import { checkOutgoing, type Outgoing, type SendOptions, type SendResult } from '../message/outgoing.ts';
import { validate } from '../message/schema.ts';
import { checkOptions } from '../options.ts';
import { mergeOptions } from '../producer/draft.ts';
import { type RemoteHandler, rebuild, type ToChild, type ToParent } from './protocol.ts';

const [moduleUrl = '', parentId] = process.argv.slice(2);
const replies = new Map<number, (reply: ToChild & { kind: 'sent' }) => void>();
let calls = 0;

function tell(news: ToParent, then: () => void = ignore): void {
  process.send?.(news, then);
}

/** A thread of its own, since a handler that blocks the event loop would never see the parent go. */
function dieWithParent(): void {
  const watch = `setInterval(() => process.ppid === ${Number(parentId)} || process.kill(process.pid, 'SIGKILL'), 200)`;
  new Worker(watch, { eval: true, execArgv: [], env: {} }).unref();
  process.on('disconnect', () => process.exit());
  // A terminal or a supervisor signals the whole group, and it is the parent that stops gracefully.
  process.on('SIGINT', ignore).on('SIGTERM', ignore);
  process.on('uncaughtException', (error) => tell({ kind: 'crashed', error: summarize(error) }, () => process.exit(1)));
}

function describe({ kind, type, rateLimit }: Handler): RemoteHandler {
  if (kind !== 'plain') throw new UsageError(`The ${kind} handler of "${type}" cannot run in a child process`);
  if (rateLimit?.by)
    throw new UsageError(`rateLimit.by runs in the parent: move that of "${type}" to the consumer's options`);
  return { type, rateLimit: rateLimit && { limit: rateLimit.limit, per: rateLimit.per } };
}

/** The schema cannot cross to the parent, so it is applied here. Sends leave in call order, after `turn`. */
async function send(
  queue: string,
  message: Outgoing,
  overrides: SendOptions | undefined,
  asJson: boolean,
  turn: Promise<unknown>,
) {
  checkOutgoing(message);
  const { type, schema } = message;
  const options = structuredClone(mergeOptions(message.options, overrides));
  const encoded = asJson ? encodeBody(message.body, undefined) : undefined;
  const copy = () => (encoded ? decodeBody(encoded.text, encoded.encoding, undefined) : structuredClone(message.body));
  const body = copy();
  if (schema) await validate(schema, type, copy());
  await turn;
  return new Promise<SendResult>((resolve, reject) => {
    replies.set(++calls, ({ result, error }) => (error ? reject(rebuild(error)) : resolve(result as SendResult)));
    tell({ kind: 'send', call: calls, queue, type, body, options });
  });
}

async function refuseLate(queue: string): Promise<never> {
  const error = lateSend(queue);
  tell({ kind: 'report', error: summarize(error) });
  throw error;
}

async function run(
  { schema, handle }: Handler & { kind: 'plain' },
  message: Message,
  sendsJson: boolean,
): Promise<void> {
  const sends: Promise<unknown>[] = [];
  // The parent takes what it hears to be about the message that is running now.
  let isOver = false;
  const context: Context = {
    // It never aborts: the parent kills this process instead.
    signal: new AbortController().signal,
    defer(when, options = {}) {
      checkOptions(options, ['throttle'], 'defer');
      parseDelayOrDate(when, Date.now());
      if (!isOver) tell({ kind: 'defer', when, throttle: options.throttle === true });
      throw new Deferred('The message was deferred');
    },
    extendTimeout(duration) {
      const extra = parseDuration(duration, 'The extension');
      if (!isOver) tell({ kind: 'extend', duration: extra });
    },
    send(queue, outgoing, options) {
      const sent = isOver
        ? refuseLate(queue)
        : send(queue, outgoing, options, sendsJson, Promise.allSettled(sends.slice(-1)));
      sent.catch(ignore);
      sends.push(sent);
      return sent;
    },
  };
  let { body } = message;
  try {
    if (schema) body = await validate(schema, message.type, body);
  } catch (error) {
    throw new Unfit(error);
  }
  try {
    await handle({ ...message, body }, context);
  } finally {
    // One send may lead to another.
    for (let settled = 0; settled < sends.length; ) settled = (await Promise.allSettled(sends)).length;
    isOver = true;
  }
  await Promise.all(sends);
}

function fail(error: unknown): void {
  if (error instanceof Unfit) tell({ kind: 'failed', error: summarize(error.cause), as: 'invalid' });
  else tell({ kind: 'failed', error: summarize(error), as: isPermanent(error) ? 'permanent' : 'error' });
}

async function serve(): Promise<void> {
  dieWithParent();
  const exported = (await import(moduleUrl)).default;
  if (exported === undefined)
    throw new UsageError('It has no default export. Export a function, or an array of handlers');
  const handlers = listHandlers(exported);
  const described = handlers.map(describe);
  process.on('message', (order: ToChild) => {
    if (order.kind === 'run') {
      const handler = handlers.find(({ type }) => type === order.handler);
      if (handler?.kind === 'plain')
        run(handler, order.message, order.sendsJson).then(() => tell({ kind: 'done' }), fail);
      else fail(new NoHandlerError(`The module no longer has a handler for "${order.handler}"`));
    } else {
      replies.get(order.call)?.(order);
      replies.delete(order.call);
    }
  });
  tell({ kind: 'ready', handlers: described });
}

serve().catch(fail);
