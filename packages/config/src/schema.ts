import { CAPABILITIES, checkQueueName, type Duration, defineMessage, nearestName, parseDuration } from '@ackord/core';
import { z } from 'zod';

/** The end of a complaint about a name. */
export function suggest(name: string, valid: readonly string[], prefix = ''): string {
  const bare = (text: string) => text.replace(/[-_]/g, '').toLowerCase();
  const nearest = valid.find((each) => bare(each) === bare(name)) ?? nearestName(name, valid);
  return nearest
    ? `Did you mean "${prefix}${nearest}"?`
    : `Valid are: ${valid.map((each) => prefix + each).join(', ')}`;
}

/** Shows a value only if it is too plain to hold a URL. */
function not(value: unknown): string {
  const isPlain = typeof value === 'string' ? /^[\w .-]{0,24}$/.test(value) : Object(value) !== value;
  return isPlain && value !== undefined ? `, not ${typeof value === 'string' ? `'${value}'` : String(value)}` : '';
}

const mustBe = (expected: string) => ({
  error: ({ input }: { input?: unknown }) => `must be ${expected}${not(input)}`,
});

type Complaint = { error: string | ((issue: { input?: unknown }) => string) };

/** Does not abort, so that the unknown keys beside a wrong value are named too. */
const rule = (holds: (value: unknown) => unknown, complaint: Complaint) =>
  z.custom(holds, { ...complaint, abort: false });

/** Leaves the rule to the core, whose check throws. */
function passing(check: (value: never) => unknown, expected: string) {
  return rule((value) => {
    try {
      check(value as never);
      return true;
    } catch {
      return false;
    }
  }, mustBe(expected));
}

/** An object that names the nearest valid key for each unknown one. `moved` has the keys that belong elsewhere. */
function section<Shape extends z.ZodRawShape>(shape: Shape, moved: (key: string) => string | undefined = () => '') {
  const valid = Object.keys(shape);
  return z.looseObject(shape, mustBe('an object')).superRefine(
    (value, context) => {
      for (const key of Object.keys(value).filter((each) => !valid.includes(each))) {
        const message = `is not a setting. ${moved(key) || suggest(key, valid)}`;
        context.addIssue({ code: 'custom', path: [key], message });
      }
    },
    { when: ({ value }) => typeof value === 'object' && value !== null && !Array.isArray(value) },
  );
}

const table = (key: z.ZodType, value: z.ZodType) =>
  z.record(key as z.ZodString, value, {
    error: (issue) => (issue.code === 'invalid_key' ? issue.issues[0]?.message : 'must be an object'),
  });
const list = (item: z.ZodType) => z.array(item, mustBe('an array'));
const optional = (shape: Record<string, z.ZodType>) =>
  Object.fromEntries(Object.entries(shape).map(([key, schema]) => [key, schema.optional()]));
const text = (pattern: RegExp, error: Complaint) =>
  rule((value) => typeof value === 'string' && pattern.test(value), error);

const isFunction = (value: unknown) => typeof value === 'function';
const aFunction = rule(isFunction, mustBe('a function'));
const count = rule((value) => Number.isSafeInteger(value) && Number(value) >= 1, mustBe('an integer of at least 1'));
const durationFrom = (min: number) => `a duration from ${min} ms to 100 years, as milliseconds or such as '30s'`;
const duration = (min: number) => passing((value: Duration) => parseDuration(value, '', min), durationFrom(min));
const queueName = passing(checkQueueName, 'a queue name: 1 to 80 letters, digits and _ - . : without "::"');
// What is not a URL may still be a password, so it is never shown.
const url = text(/^[a-z][a-z\d+.-]*:/i, { error: 'must be a URL, such as redis://localhost' });
const capability = z.enum(CAPABILITIES, {
  error: ({ input }) => `must be a capability${not(input)}. ${suggest(String(input), CAPABILITIES)}`,
});

const consumeShape = optional({
  concurrency: count,
  maxAttempts: count,
  backoff: passing((value: Duration) => isFunction(value) || parseDuration(value), `${durationFrom(0)}, or a function`),
  timeout: duration(1),
  lease: duration(100),
  errorQueue: queueName,
  rateLimit: section({ limit: count, per: duration(1), by: aFunction.optional() }),
  middleware: list(aFunction),
  activators: list(aFunction),
});

/** One source's part of the configuration. */
export const configSchema = section(
  optional({
    url,
    namespace: text(/^[\w-]{1,40}$/, mustBe('1 to 40 letters, digits, _ and -')),
    migrate: z.boolean(mustBe('true or false')),
    require: list(capability),
    adapters: table(
      text(/^[a-z][a-z\d+.-]*$/i, mustBe('a URL scheme, such as sqs')),
      rule(
        (value) => isFunction(value) || (typeof value === 'string' && /^(?!.*:\/\/)./.test(value)),
        mustBe("a package's name"),
      ),
    ),
    defaults: section(consumeShape),
    queues: table(queueName, section({ url: url.optional(), ...consumeShape })),
    routes: table(passing(defineMessage, 'a message type, with "/" only between its parts'), list(queueName)),
  }),
  (key) => (Object.hasOwn(consumeShape, key) ? `Did you mean "defaults.${key}"?` : undefined),
);
