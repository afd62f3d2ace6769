import { expect, test } from 'vitest';
import { Ticks } from '../src/schedule/cron.ts';

function ticks(cron, zone, from, count) {
  const schedule = new Ticks(cron, zone);
  let time = Date.parse(from);
  return Array.from({ length: count }, () => {
    time = schedule.after(time);
    return new Date(time).toISOString().slice(5, 16);
  });
}

const NY = 'America/New_York';

test('a time that the clocks skip ticks at the change', () => {
  expect(ticks('30 2 * * *', NY, '2027-03-13T00:00Z', 3)).toEqual(['03-13T07:30', '03-14T07:00', '03-15T06:30']);
  expect(ticks('0,30 2,3 * * *', NY, '2027-03-14T00:00Z', 3)).toEqual(['03-14T07:00', '03-14T07:30', '03-15T06:00']);
});

test('a time that the clocks repeat ticks the first time only, wherever the search starts', () => {
  expect(ticks('30 1 * * *', NY, '2027-11-06T00:00Z', 3)).toEqual(['11-06T05:30', '11-07T05:30', '11-08T06:30']);
  expect(ticks('30 1 * * *', NY, '2027-11-07T06:10Z', 1)).toEqual(['11-08T06:30']);
  expect(ticks('30 2 * * *', NY, '2027-11-07T00:00Z', 2)).toEqual(['11-07T07:30', '11-08T07:30']);
});

test.each(['2027-03-14', '2027-11-07'])('a schedule for every hour has no gap on %s', (day) => {
  const start = `${day}T04:00Z`;
  expect(ticks('*/15 * * * *', NY, start, 24)).toEqual(ticks('*/15 * * * *', 'UTC', start, 24));
});

test('zones with half-hour offsets and changes', () => {
  expect(ticks('0 9 * * *', 'Asia/Kolkata', '2027-01-01T00:00Z', 1)).toEqual(['01-01T03:30']);
  expect(ticks('15 2 * * *', 'Australia/Lord_Howe', '2027-10-02T00:00Z', 2)).toEqual(['10-02T15:30', '10-03T15:15']);
});

test('a tick on the far side of a change has the offset of its own day', () => {
  expect(ticks('0 12 1 7 *', NY, '2027-01-01T00:00Z', 1)).toEqual(['07-01T16:00']);
});

test('the last tick of a long span is found', () => {
  const end = Date.parse('2027-06-01T00:00:00.500Z');
  expect(new Ticks('* * * * * *', 'UTC').lastBetween(0, end)).toBe(end - 500);
  expect(new Ticks('0 0 1 1 *', 'UTC').lastBetween(0, end)).toBe(Date.parse('2027-01-01Z'));
  expect(new Ticks('0 0 1 1 *', 'UTC').lastBetween(Date.parse('2027-01-01Z'), end)).toBeUndefined();
});
