export type { MessageOf } from '@ackord/core';
export {
  type BatchSize,
  bindHandler,
  type HandlerBinding,
  type HandlerFor,
  type HandlesOptions,
  handles,
} from './handlers.ts';
export { type AckordModuleOptions, ackordModule } from './module.ts';
export { bindPerMessage, type PerMessageFactory } from './per-message.ts';
export {
  ACTIVATOR,
  type ActivatorService,
  type Binder,
  CLIENT,
  CONFIG,
  CONTEXT,
  MESSAGE,
  MESSAGES,
  MIDDLEWARE,
  type MiddlewareService,
  PRODUCER,
  producerOf,
  TRANSACTION,
} from './tokens.ts';
