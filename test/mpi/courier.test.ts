// Two couriers alone, on ways whose delays the test chooses.

import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Courier } from '../../lib/jobs/courier.ts';

const DAY_MS = 86_400_000;
const idOf = (daemon: number) => ({ daemon, incarnation: 1 });
const roundOf = (bytes: number) => ({
  type: 'world-down',
  next: { batches: [{ notices: Buffer.alloc(bytes) }], lost: [] },
});

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** A delay of Infinity is a silent way, and 'refused' a line that cannot be dialled. Both hosts send once. */
function exchange(delayOf: (way: string, from: number) => number | 'refused', bytes = 10) {
  const posted: string[] = [];
  const after = (delayMs: number, run: () => void) => {
    const timer = setTimeout(run, delayMs);
    return { cancel: () => clearTimeout(timer) };
  };
  const couriers = [0, 1].map((self) => {
    const poster = (way: string) => (_to, message) => {
      const delay = delayOf(way, self);
      posted.push(`${self} ${way} ${message.type}`);
      if (delay === 'refused') after(1, () => couriers[self].lineEnded(1 - self));
      else if (delay < Infinity && message.type !== 'world-down')
        after(delay, () => couriers[1 - self].arrived(message, idOf(self)));
    };
    const lines = { send: poster('line') };
    return new Courier({
      overlay: { clock: { after }, incarnationOf: () => 1, repairBoundMs: 25_000, lines },
      messenger: { send: poster('tree') },
      resend: (to) => couriers[self].send(idOf(to), roundOf(bytes)),
    });
  });
  for (const self of [0, 1]) couriers[self].send(idOf(1 - self), roundOf(bytes));
  vi.advanceTimersByTime(DAY_MS);
  return { posted, copies: posted.filter((each) => each.endsWith('world-down')).sort() };
}

const ONCE_EACH = ['0 tree world-down', '1 tree world-down'];

test('behind a silent relay, each host sends its state once more, on its line', () => {
  const { copies } = exchange((way) => (way === 'tree' ? Infinity : 1));
  expect(copies).toEqual([...ONCE_EACH, '0 line world-down', '1 line world-down'].sort());
  expect(vi.getTimerCount()).toBe(0);
});

test('a check that waits behind much data dials nothing', () => {
  const { posted } = exchange((way) => (way === 'tree' ? 500 : 1), 20 * 2 ** 20);
  expect(posted.filter((each) => each.includes('line'))).toEqual([]);
});

test.each([100, 200, 300, 450, 1000])(
  'ways that both take %i ms come to rest, with no second copy',
  (delayMs) => {
    expect(exchange(() => delayMs).copies).toEqual(ONCE_EACH);
    expect(vi.getTimerCount()).toBe(0);
  },
);

test('a line that only one host can dial puts no further copy on the silent tree', () => {
  const { copies } = exchange((way, from) => (way === 'tree' ? Infinity : from === 0 ? 1 : 'refused'));
  expect(copies).toEqual(ONCE_EACH);
});

test('a day in which nothing answers costs few checks', () => {
  expect(exchange(() => Infinity).posted.length).toBeLessThan(500);
});
