import { isPromiseLike } from '../async.ts';
import { UsageError } from '../errors.ts';
import type { Step } from './attempt.ts';
import type { Middleware } from './handler.ts';

/** What `next` returns: a promise that knows whether anyone has waited for it. */
class Rest extends Promise<undefined> {
  isAwaited = false;

  static override get [Symbol.species](): PromiseConstructor {
    return Promise;
  }

  // biome-ignore lint/suspicious/noThenProperty: it is a promise
  override then<Fulfilled = undefined, Rejected = never>(
    onFulfilled?: ((value: undefined) => Fulfilled | PromiseLike<Fulfilled>) | null,
    onRejected?: ((error: unknown) => Rejected | PromiseLike<Rejected>) | null,
  ): Promise<Fulfilled | Rejected> {
    this.isAwaited = true;
    return super.then(onFulfilled, onRejected);
  }
}

/** `inner`, wrapped in one middleware. */
export function through(inner: Step, middleware: Middleware): Step {
  return async (attempt) => {
    let rest: Rest | undefined;
    let hasEnded = false;
    const end = () => {
      hasEnded = true;
    };
    const result = middleware(attempt.message, attempt.context, () => {
      if (rest) throw new UsageError('A middleware called next twice');
      rest = new Rest((resolve, reject) => {
        // Interrupted while the middleware waited, the message may be running elsewhere by now.
        if (attempt.abortReason) reject(attempt.abortReason);
        else resolve(inner(attempt) as undefined);
      });
      Promise.prototype.then.call(rest, end, end);
      return rest;
    });
    if (isPromiseLike(result)) {
      await result;
      if (hasEnded && rest?.isAwaited) return;
    }
    // Middleware that forgets to await `next` must not acknowledge a message whose handler fails or still runs.
    if (rest) await rest;
  };
}
