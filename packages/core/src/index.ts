export * from './adapter/capabilities.ts';
export type * from './adapter/contract.ts';
export { joinRecord, splitRecord } from './adapter/record-bytes.ts';
export { registerAdapter } from './adapter/schemes.ts';
export type { Client, Health } from './client.ts';
export { type Clock, sleep, systemClock, within } from './clock.ts';
export { type ConnectOptions, connect } from './connect.ts';
export type { Consumer, ConsumerHealth, StopOptions } from './consumer/consumer.ts';
export type {
  BatchContext,
  BatchFunction,
  BatchOptions,
  Context,
  Handler,
  HandlerFunction,
  HandlerOptions,
  Handlers,
  Middleware,
  TransactionalContext,
  Upgradable,
  Upgrade,
} from './consumer/handler.ts';
export type { RateLimit } from './consumer/rate-limit.ts';
export type { Deliveries, Delivery, ReceiveOptions } from './consumer/receive.ts';
export type { Activator, Backoff, ConsumeOptions } from './consumer/settings.ts';
export { type Duration, formatDuration, parseDuration, type When } from './duration.ts';
export * from './errors.ts';
export type { ClientEvents, ListenOptions } from './events.ts';
export { newId } from './id.ts';
export { type Isolated, isolated } from './isolation/isolated.ts';
export { LIMITS } from './limits.ts';
export type { Logger } from './log.ts';
export { type ManualClock, manualClock } from './manual-clock.ts';
export type { Codec } from './message/body.ts';
export { type Definition, defineMessage, type MessageOf } from './message/definition.ts';
export type { Received } from './message/json.ts';
export type { DeadLetter, ErrorSummary, Failure, FailureReason, Headers, Message } from './message/message.ts';
export {
  type ItemResult,
  type Outgoing,
  type SendOptions,
  type SendResult,
  type Unique,
  untyped,
} from './message/outgoing.ts';
export { checkQueueName } from './names.ts';
export { checkChoice, checkInteger, checkOptions, nearestName } from './options.ts';
export type { Producer, SendInfo, SendMiddleware } from './producer/producer.ts';
export type { PublishOptions, Routes } from './producer/topics.ts';
export { type DeadGroup, type DeadSummary, isInDeadGroup, summarizeDead } from './queue/dead-groups.ts';
export type { DeadLetters, RedriveOptions } from './queue/dead-letters.ts';
export type { MoveOptions, MoveProgress, MoveResult } from './queue/move.ts';
export type { Queue, QueueOptions, QueueStats } from './queue/queue.ts';
export type { ListedMessage, ListOptions, MessagePage } from './queue/search.ts';
export type { Schedule, ScheduleOptions } from './schedule/schedules.ts';
