import { memory } from '@ackord/adapter-memory';
import { expect, it } from 'vitest';
import { applies, ConformanceError, cases, runCase, wrapAdapter } from '../src/index.ts';
import { nameLaw } from '../src/laws.ts';
import { BROKEN } from './broken-adapters.ts';

const CAPABILITIES = ['lapses', 'priority', 'unique', 'groups', 'lookup', 'registry'];

function subjectOf({ fault, change = () => ({}), context = () => ({}), claims = [], harness }) {
  const sound = memory();
  return {
    name: fault,
    adapter: wrapAdapter((given) => sound({ ...given, ...context(given) }), change),
    capabilities: [...CAPABILITIES, ...claims],
    harness: { patience: 2000, ...harness },
  };
}

// A starved process cannot tell a late adapter from its own stalls, so a fault of timing can slip through one try.
const optionsOf = ({ law }) => ({ timeout: 120_000, retry: law === 5 || law === 14 ? 2 : 0 });

for (const broken of BROKEN) {
  it.concurrent(`${nameLaw(broken.law)} catches an adapter that ${broken.fault}`, optionsOf(broken), async () => {
    const subject = subjectOf(broken);
    const chosen = cases.filter(
      (each) => each.law === broken.law && applies(each, subject) && (broken.only?.test(each.title) ?? true),
    );
    const outcomes = await Promise.allSettled(chosen.map((each) => runCase(each, subject)));
    const failures = outcomes.filter(({ status }) => status === 'rejected').map(({ reason }) => reason);
    for (const failure of failures) {
      expect(failure).toBeInstanceOf(ConformanceError);
      expect(failure.law).toBe(broken.law);
      expect(failure.message).toContain(`${nameLaw(broken.law)} is broken`);
    }
    const messages = failures.map(({ message }) => message);
    for (const pattern of broken.caught) {
      expect(
        messages.some((message) => pattern.test(message)),
        `${pattern} in:\n${messages.join('\n')}`,
      ).toBe(true);
    }
  });
}

it('has a broken adapter for every law but the two that only the core keeps', () => {
  const laws = Array.from({ length: 21 }, (_, index) => index + 1);
  expect(laws.filter((law) => !BROKEN.some((broken) => broken.law === law))).toEqual([10, 12]);
});
