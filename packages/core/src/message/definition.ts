import type { StandardSchemaV1 } from '@standard-schema/spec';
import {
  type BatchFunction,
  type BatchOptions,
  batchHandler,
  type Handler,
  type HandlerFunction,
  type HandlerOptions,
  singleHandler,
  type TransactionalContext,
} from '../consumer/handler.ts';
import { checkType } from '../names.ts';
import type { Received } from './json.ts';
import type { Message } from './message.ts';
import { type Outgoing, outgoing, type SendOptions } from './outgoing.ts';
import { checkOnly, checkSchema } from './schema.ts';

type InputOf<Schema extends StandardSchemaV1> = StandardSchemaV1.InferInput<Schema>;
type OutputOf<Schema extends StandardSchemaV1> = StandardSchemaV1.InferOutput<Schema>;

/** A type of message: `Input` is what is sent, and `Output` what its handler gets. */
export interface Definition<Input = unknown, Output = Received<Input>> {
  /** Makes a message to send. */
  (body: Input, options?: SendOptions): Outgoing<Input>;
  readonly type: string;

  /** Defines a subtype. It goes to this type's handler unless it has its own, and must pass this type's schema. */
  extend<Body extends Input = Input>(name: string): Definition<Body>;
  /** Defines a subtype with a schema of its own. */
  extend<Schema extends StandardSchemaV1<Input, unknown>>(
    name: string,
    schema: Schema,
  ): Definition<InputOf<Schema>, OutputOf<Schema>>;

  /** Handles one message at a time. Returning acknowledges it; throwing retries it. */
  handler(handle: HandlerFunction<Output>, options?: HandlerOptions<Output>): Handler;
  /** Handles up to `size` messages in one call. */
  batchHandler(handle: BatchFunction<Output>, options: BatchOptions<Output>): Handler;
  /** Handles a message in a database transaction that commits together with its acknowledgement. */
  transactionalHandler(
    handle: HandlerFunction<Output, TransactionalContext>,
    options?: HandlerOptions<Output>,
  ): Handler;
}

/** The message that a definition's handler gets: `MessageOf<typeof Email>`. */
// biome-ignore lint/suspicious/noExplicitAny: the input is both taken and returned, so only `any` matches every one
export type MessageOf<Of> = Of extends Definition<any, infer Output> ? Message<Output> : never;

/** Defines a type of message whose body is checked by the compiler. */
export function defineMessage<Body = unknown>(type: string): Definition<Body>;
/** Defines a type of message whose body is also checked, when sent and when received, by any Standard Schema. */
export function defineMessage<Schema extends StandardSchemaV1>(
  type: string,
  schema: Schema,
): Definition<InputOf<Schema>, OutputOf<Schema>>;
export function defineMessage(type: string, schema?: StandardSchemaV1): Definition {
  checkType(type);
  if (schema !== undefined) checkSchema(schema, type);
  const extend = (name: string, own = schema && checkOnly(schema)): unknown =>
    defineMessage(`${type}/${checkType(name)}`, own as StandardSchemaV1);
  const members: Pick<Definition, keyof Definition> = {
    type,
    extend: extend as Definition['extend'],
    handler: (handle, options) => singleHandler('plain', { type, schema }, handle, options),
    batchHandler: (handle, options) => batchHandler({ type, schema }, handle, options),
    transactionalHandler: (handle, options) => singleHandler('transactional', { type, schema }, handle, options),
  };
  const make = (body: unknown, options?: SendOptions) => outgoing(type, body, options, schema);
  return Object.freeze(Object.assign(make, members));
}
