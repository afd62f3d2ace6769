import type { Duration } from '../duration.ts';
import { PermanentError } from '../errors.ts';
import type { ErrorSummary, Message } from '../message/message.ts';
import type { SendOptions, SendResult } from '../message/outgoing.ts';

/** A handler of the child's, as far as its parent needs to know. */
export interface RemoteHandler {
  readonly type: string | undefined;
  readonly rateLimit: { readonly limit: number; readonly per: Duration } | undefined;
}

/** What a parent tells its child. */
export type ToChild =
  | {
      readonly kind: 'run';
      readonly handler: string | undefined;
      readonly message: Message;
      readonly sendsJson: boolean;
    }
  | { readonly kind: 'sent'; readonly call: number; readonly result?: SendResult; readonly error?: ErrorSummary };

/** What a child tells its parent. */
export type ToParent =
  | { readonly kind: 'ready'; readonly handlers: readonly RemoteHandler[] }
  | { readonly kind: 'extend'; readonly duration: Duration }
  | { readonly kind: 'defer'; readonly when: Duration | Date; readonly throttle: boolean }
  | {
      readonly kind: 'send';
      readonly call: number;
      readonly queue: string;
      readonly type: string | undefined;
      readonly body: unknown;
      readonly options: SendOptions | undefined;
    }
  | { readonly kind: 'done' }
  | { readonly kind: 'failed'; readonly error: ErrorSummary; readonly as: 'error' | 'permanent' | 'invalid' }
  /** A failure that belongs to no running message. */
  | { readonly kind: 'report'; readonly error: ErrorSummary }
  /** Its last words, before an uncaught error ends it. */
  | { readonly kind: 'crashed'; readonly error: ErrorSummary };

/** An error from the other process, as one of this. */
export function rebuild({ message, ...rest }: ErrorSummary, isPermanent = false): Error {
  return Object.assign(isPermanent ? new PermanentError(message) : new Error(message), rest);
}
