import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SortedList } from '../src/sorted-list.ts';

test('a sorted list agrees with a sorted array, across many chunks', () => {
  const values = fc.array(fc.nat(2000), { minLength: 3000, maxLength: 3000 });
  const agrees = fc.property(values, fc.nat(2000), (toggles, key) => {
    const list = new SortedList((a, b) => a - b);
    const present = new Set();
    for (const value of [...Array(600).keys(), ...toggles]) {
      if (value % 7 === 0 && list.size > 300) {
        present.delete(list.first());
        list.delete(list.first());
      } else if (present.delete(value)) {
        list.delete(value);
      } else {
        present.add(value);
        list.add(value);
      }
    }
    const sorted = [...present].sort((a, b) => a - b);
    expect(list.size).toBe(sorted.length);
    expect([...list.from(key)]).toEqual(sorted.filter((value) => value >= key));
    expect(list.countBelow(key)).toBe(sorted.filter((value) => value < key).length);
    const drained = [];
    while (list.size > 0) {
      drained.push(list.first());
      list.delete(list.first());
    }
    expect(drained).toEqual(sorted);
    expect([...list.from()]).toEqual([]);
  });
  fc.assert(agrees, { seed: 1, numRuns: 20 });
});
