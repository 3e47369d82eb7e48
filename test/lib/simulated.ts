import { expect, test } from 'vitest';
import { simulate } from '../../sim/index.ts';

export const upTo = (count) => Array.from({ length: count }, (_, at) => at);

/** A test on a simulated overlay of `size` daemons at radix 2. */
export function onOverlay(title, { size, ...options }, run) {
  test(title, () =>
    simulate({ seed: 1 }, async (sim) => run(await sim.overlay(size, { radix: 2, ...options }), sim)),
  );
}

/** The error of a call that must reject. */
export function errorOf(promise) {
  return promise.then(
    (value) => expect.unreachable(`it resolved to ${JSON.stringify(value)}`),
    (error) => error,
  );
}

export function collect(daemon, event) {
  const seen = [];
  daemon.on(event, (value) => seen.push(value));
  return seen;
}
