/** The two clocks are read at slightly different moments, and the calendar's is slewed. A larger gain is a jump. */
const MIN_JUMP_MS = 250;

/**
 * Returns a monotonic clock that also counts the time for which the machine was suspended, as `performance.now` does
 * not. It adds every forward jump of the calendar's clock. If that clock was only set, the daemon takes itself to have
 * been paused, which costs it its lease for a moment and nothing else.
 */
export function wakingClock(
  monotonic: () => number = () => performance.now(),
  calendar: () => number = () => Date.now(),
): () => number {
  let sleptMs = 0;
  let leadMs = calendar() - monotonic();
  return () => {
    const calendarMs = calendar();
    const nowMs = monotonic();
    const gainMs = calendarMs - nowMs - leadMs;
    if (gainMs >= MIN_JUMP_MS) sleptMs += gainMs;
    leadMs += gainMs;
    return nowMs + sleptMs;
  };
}
