import { inspect } from 'node:util';
import { closest, distance } from 'fastest-levenshtein';
import { ignore, isPromiseLike } from './async.ts';
import { hidePasswords, UsageError } from './errors.ts';

/** A value, short enough for an error message. */
export function show(value: unknown): string {
  // Masked first, since a URL that is cut short before its `@` no longer looks like one with a password.
  const safe = typeof value === 'string' ? hidePasswords(value.slice(0, 4000)) + value.slice(4000) : value;
  return inspect(safe, { depth: -1, maxStringLength: 100, breakLength: Number.POSITIVE_INFINITY });
}

/** The valid name that `name` is most likely a slip for, if any is close. */
export function nearestName(name: string, valid: readonly string[]): string | undefined {
  if (valid.length === 0 || name.length > 100) return undefined;
  const nearest = closest(name, [...valid]);
  return distance(name, nearest) <= Math.max(2, name.length / 2) ? nearest : undefined;
}

export function isPlain(value: unknown): boolean {
  return Object.prototype.toString.call(value) === '[object Object]';
}

/** Refuses anything but an object whose keys are all in `valid`. */
export function checkOptions(options: unknown, valid: readonly string[], owner: string): void {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw new UsageError(`The options of ${owner} must be an object, not ${show(options)}`);
  }
  // A Date, a Map or a promise has no keys to object to, and would be taken for no options at all.
  if (!isPlain(options)) throw new UsageError(`The options of ${owner} must be a plain object, not ${show(options)}`);
  for (const key in options) {
    if (valid.includes(key)) continue;
    const nearest = nearestName(key, valid);
    const hint = nearest ? `Did you mean "${nearest}"?` : `It takes: ${valid.join(', ')}`;
    throw new UsageError(`${show(key)} is not an option of ${owner}. ${hint}`);
  }
}

export function checkInteger(value: unknown, name: string, min: number, max = Number.MAX_SAFE_INTEGER): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= min && value <= max) return value;
  const range = max === Number.MAX_SAFE_INTEGER ? `of at least ${min}` : `from ${min} to ${max}`;
  throw new UsageError(`${name} must be an integer ${range}, not ${show(value)}`);
}

export function checkChoice<const Choice>(value: Choice, name: string, choices: readonly Choice[]): Choice {
  if (choices.includes(value)) return value;
  throw new UsageError(`${name} must be ${choices.map(show).join(' or ')}, not ${show(value)}`);
}

export function checkFunction<Value>(value: Value, name: string): Value {
  if (typeof value === 'function') return value;
  throw new UsageError(`${name} must be a function, not ${show(value)}`);
}

/** Refuses a promise from a hook that must answer at once, and keeps its failure from going unhandled. */
export function checkSynchronous<Answer>(answer: Answer, hook: string): Answer {
  if (!isPromiseLike(answer)) return answer;
  answer.then(undefined, ignore);
  throw new UsageError(`${hook} must be synchronous`);
}

/** An optional filter, made to refuse an answer that is a promise, which would count as yes. */
export function checkWhere<Item>(where: ((item: Item) => boolean) | undefined): ((item: Item) => boolean) | undefined {
  if (where === undefined) return undefined;
  checkFunction(where, 'where');
  return (item) => checkSynchronous(where(item), 'where');
}

export function checkSignal(signal: AbortSignal | undefined): AbortSignal | undefined {
  if (signal === undefined || signal instanceof AbortSignal) return signal;
  throw new UsageError(`signal must be an AbortSignal, not ${show(signal)}`);
}

/** A copy of an optional list of functions. */
export function checkFunctions<Value>(values: readonly Value[] | undefined, name: string): Value[] {
  if (values === undefined) return [];
  if (!Array.isArray(values)) throw new UsageError(`${name} must be an array of functions, not ${show(values)}`);
  return values.map((value, index) => checkFunction(value, `${name}[${index}]`));
}

/** The entries of an optional object whose keys are the user's own. */
export function entriesOf<Value>(record: Readonly<Record<string, Value>> | undefined, name: string): [string, Value][] {
  if (record === undefined) return [];
  if (isPlain(record)) return Object.entries(record);
  throw new UsageError(`${name} must be a plain object, not ${show(record)}`);
}
