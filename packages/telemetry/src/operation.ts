import { describeError, hidePasswords } from '@ackord/core';
import { type Attributes, type Counter, type Histogram, type Span, SpanStatusCode } from '@opentelemetry/api';
import { ERROR_TYPE, errorTypeOf } from './conventions.ts';

/** What is recorded when an operation ends. */
export interface Measures {
  readonly duration: Histogram;
  readonly count?: Counter;
}

/** One send or one attempt, from its start to its first ending. */
export class Operation {
  readonly #span: Span;
  readonly #attributes: Attributes;
  readonly #measures: Measures;
  readonly #startedAt = performance.now();
  #hasEnded = false;

  constructor(span: Span, attributes: Attributes, measures: Measures) {
    this.#span = span;
    this.#attributes = attributes;
    this.#measures = measures;
  }

  end(attributes = this.#attributes): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.#measures.duration.record((performance.now() - this.#startedAt) / 1000, attributes);
    this.#measures.count?.add(1, attributes);
    this.#span.end();
  }

  fail(error: unknown): void {
    if (this.#hasEnded) return;
    const name = errorTypeOf(error);
    if (this.#span.isRecording()) {
      const message = hidePasswords(describeError(error));
      const stack = error instanceof Error ? hidePasswords(error.stack ?? '') : undefined;
      this.#span.setAttribute(ERROR_TYPE, name).setStatus({ code: SpanStatusCode.ERROR, message });
      this.#span.recordException({ name, message, stack });
    }
    this.end({ ...this.#attributes, [ERROR_TYPE]: name });
  }
}
