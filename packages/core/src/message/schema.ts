import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isPromiseLike } from '../async.ts';
import { describeError, InvalidMessageError, UsageError } from '../errors.ts';
import { show } from '../options.ts';
import { formatPath } from './json.ts';

const ISSUES_SHOWN = 5;

export function checkSchema(schema: StandardSchemaV1, type: string): void {
  if (typeof schema?.['~standard']?.validate === 'function') return;
  throw new UsageError(`The schema of "${type}" must be a Standard Schema, such as Zod's, not ${show(schema)}`);
}

/** The schema's output for `body`. Throws or rejects with `InvalidMessageError`. */
export function validate(schema: StandardSchemaV1, type: string | undefined, body: unknown): unknown {
  const threw = (cause: unknown): never => {
    throw new InvalidMessageError(`The schema of "${type}" threw: ${describeError(cause)}`, { cause });
  };
  let result: StandardSchemaV1.Result<unknown> | Promise<StandardSchemaV1.Result<unknown>>;
  try {
    result = schema['~standard'].validate(body);
  } catch (error) {
    return threw(error);
  }
  return isPromiseLike(result) ? result.then((settled) => outputOf(settled, type), threw) : outputOf(result, type);
}

function outputOf(result: StandardSchemaV1.Result<unknown>, type: string | undefined): unknown {
  if (!result.issues) return result.value;
  const shown = result.issues.slice(0, ISSUES_SHOWN).map(({ path = [], message }) => {
    const keys = Array.from(path, (step) => (typeof step === 'object' ? step.key : step));
    return `${formatPath(keys)}: ${message}`;
  });
  if (result.issues.length > ISSUES_SHOWN) shown.push(`and ${result.issues.length - ISSUES_SHOWN} more`);
  throw new InvalidMessageError(`A "${type}" message fails its schema: ${shown.join('; ')}`, { cause: result.issues });
}

/** A parent's schema for a subtype: it checks, but passes the body on as it is, with the fields that the subtype adds. */
export function checkOnly(schema: StandardSchemaV1): StandardSchemaV1 {
  const check = (value: unknown) => {
    const keep = (result: StandardSchemaV1.Result<unknown>) => (result.issues ? result : { value });
    const result = schema['~standard'].validate(value);
    return isPromiseLike(result) ? result.then(keep) : keep(result);
  };
  return { '~standard': { version: 1, vendor: 'ackord', validate: check } };
}
