import { expect, test } from 'vitest';
import { wakingClock } from '../../daemon/waking-clock.ts';

test('the clock counts a suspension, and ignores a calendar that is slewed or set back', () => {
  const time = { monotonic: 5, calendar: 1e12 };
  const now = wakingClock(
    () => time.monotonic,
    () => time.calendar,
  );
  const passes = (monotonicMs, calendarMs) => {
    const beforeMs = now();
    time.monotonic += monotonicMs;
    time.calendar += calendarMs;
    return now() - beforeMs;
  };
  expect(passes(1000, 1000)).toBe(1000);
  expect(passes(1000, 1001)).toBe(1000);
  expect(passes(10, 60_010)).toBe(60_010);
  expect(passes(10, -3_600_000)).toBe(10);
  expect(passes(10, 30_010)).toBe(30_010);
});
