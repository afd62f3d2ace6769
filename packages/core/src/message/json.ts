import { randomUUID } from 'node:crypto';
import { isDate } from 'node:util/types';
import { InvalidMessageError, LimitError } from '../errors.ts';
import { LIMITS } from '../limits.ts';

/** What a body is once it has been through a queue: a `Date` is its ISO string. */
export type Received<Body> = Body extends Uint8Array ? Uint8Array : AfterJson<Body>;

type AfterJson<Value> = unknown extends Value
  ? Value
  : Value extends string | number | boolean | null | undefined
    ? Value
    : Value extends { toJSON(): infer Json }
      ? Json
      : { [Key in keyof Value]: AfterJson<Value[Key]> };

/** Such as `body.items[2].price`. */
export function formatPath(keys: readonly PropertyKey[]): string {
  const step = (key: PropertyKey) => {
    if (typeof key !== 'string') return `[${String(key)}]`;
    return /^[a-z_$][\w$]{0,99}$/i.test(key) ? `.${key}` : `[${JSON.stringify(key.slice(0, 100))}]`;
  };
  return `body${keys.map(step).join('')}`;
}

export function tooLarge(): LimitError {
  return new LimitError(`The message is past the limit of 16 MiB (${LIMITS.messageBytes} bytes)`);
}

/** Unwinds the walk, gathering its path on the way out, so that a sound body pays nothing for paths. */
class Flaw {
  readonly keys: PropertyKey[] = [];
  readonly containers: object[] = [];
  /** Absent if it is the nesting. */
  readonly what: string | undefined;

  constructor(what?: string) {
    this.what = what;
  }

  toError(): Error {
    const hint = 'which JSON would not carry intact';
    if (this.what) return new InvalidMessageError(`${formatPath(this.keys)} is ${this.what}, ${hint}`);
    const repeat = this.containers.findIndex((container, index) => this.containers.indexOf(container) < index);
    if (repeat >= 0) return new InvalidMessageError(`${formatPath(this.keys.slice(0, repeat))} is circular, ${hint}`);
    const start = formatPath(this.keys.slice(0, 5));
    return new LimitError(`${start}… is nested past the limit of ${LIMITS.nesting} levels`);
  }
}

/** Looks through one body for what JSON would damage, and stops as soon as it is surely too large. */
class Inspection {
  hasNegativeZero = false;
  #bytesAtLeast = 0;

  visit(value: unknown, depth: number): void {
    this.#bytesAtLeast += typeof value === 'string' ? value.length + 1 : 1;
    if (this.#bytesAtLeast > LIMITS.messageBytes) throw tooLarge();
    if (typeof value === 'string' || typeof value === 'boolean' || value === null) return;
    if (typeof value === 'object') {
      this.#visitObject(value, depth);
    } else if (typeof value === 'number') {
      if (!Number.isFinite(value)) throw new Flaw(String(value));
      if (value === 0 && 1 / value < 0) this.hasNegativeZero = true;
    } else {
      throw new Flaw(value === undefined ? 'undefined' : `a ${typeof value === 'bigint' ? 'BigInt' : typeof value}`);
    }
  }

  #visitObject(original: object, depth: number): void {
    const value = 'toJSON' in original ? converted(original) : original;
    if (typeof value !== 'object' || value === null) {
      this.visit(value, depth);
      return;
    }
    if (depth >= LIMITS.nesting) throw new Flaw();
    const isArray = Array.isArray(value);
    if (!isArray && Object.getPrototypeOf(value) !== Object.prototype) checkInstance(value);
    let key: string | number = 0;
    try {
      if (isArray) {
        for (; key < value.length; key++) this.visit(value[key], depth + 1);
        return;
      }
      for (key in value) {
        const field = (value as Record<string, unknown>)[key];
        // An undefined field reads the same when it is left out.
        if (field === undefined) continue;
        this.#bytesAtLeast += key.length;
        this.visit(field, depth + 1);
      }
    } catch (flaw) {
      if (flaw instanceof Flaw) {
        flaw.keys.unshift(key);
        flaw.containers.unshift(value);
      }
      throw flaw;
    }
  }
}

function converted(value: object & { toJSON: unknown }): unknown {
  if (isDate(value) && Number.isNaN(value.getTime())) throw new Flaw('an invalid Date');
  return typeof value.toJSON === 'function' && !ArrayBuffer.isView(value) ? value.toJSON() : value;
}

/** An instance passes as plain data only if its own fields are all that there is to read. */
function checkInstance(value: object): void {
  if (ArrayBuffer.isView(value))
    throw new Flaw(`bytes (a ${value.constructor.name}) other than a whole Uint8Array body`);
  const tag = Object.prototype.toString.call(value).slice(8, -1);
  if (tag !== 'Object') throw new Flaw(`${/^[AEIO]/.test(tag) ? 'an' : 'a'} ${tag}`);
  for (
    let type = Object.getPrototypeOf(value);
    type && Object.getPrototypeOf(type);
    type = Object.getPrototypeOf(type)
  ) {
    const hasGetter = Object.values(Object.getOwnPropertyDescriptors(type)).some((member) => member.get);
    if (hasGetter || Object.keys(value).length === 0) {
      throw new Flaw(`an instance of ${value.constructor?.name} with state outside its own fields`);
    }
  }
}

/** `body` as JSON text that parses back to an equal value. Anything else is refused, with its path. */
export function toJson(body: unknown): string {
  const inspection = new Inspection();
  try {
    inspection.visit(body, 0);
  } catch (flaw) {
    throw flaw instanceof Flaw ? flaw.toError() : flaw;
  }
  if (!inspection.hasNegativeZero) return JSON.stringify(body);
  // JSON can say -0, and JSON.parse reads it, but JSON.stringify writes 0.
  const mark = randomUUID();
  return JSON.stringify(body, (_, value) => (Object.is(value, -0) ? mark : value)).replaceAll(`"${mark}"`, '-0');
}

/** The same JSON with every object's keys in one order, so that equal bodies give equal text. */
export function canonicalJson(json: string): string {
  return JSON.stringify(JSON.parse(json), (_, value) => {
    if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
    return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
  });
}
