import type { Life } from '../history/observation.ts';
import type { IndexedHistory } from './indexed-history.ts';

/** Up to this share of the timeout, silence must cost nothing. */
const HARMLESS_TIMEOUTS = 0.5;

/** A time in which some daemons could not be heard, for long enough that they may be taken for dead. */
export interface Outage {
  readonly kind: 'crash' | 'pause' | 'cut' | 'cut-link' | 'partition';
  readonly lives: readonly Life[];
  readonly fromMs: number;
  readonly untilMs: number;
}

/** Short silences add up when they come within a timeout of each other. */
export function findOutages({ harms, terms: { timeoutMs } }: IndexedHistory): Outage[] {
  const silences = harms.flatMap((harm): Outage[] => {
    const { kind, lives, atMs } = harm;
    if (kind === 'crash') return [{ kind, lives, fromMs: atMs, untilMs: atMs + timeoutMs }];
    return 'forMs' in harm && harm.kind !== 'slow'
      ? [{ kind: harm.kind, lives, fromMs: atMs, untilMs: atMs + harm.forMs }]
      : [];
  });
  return silences.filter((silence) => {
    if (silence.kind === 'crash') return true;
    const near = silences.filter(
      ({ kind, fromMs, untilMs }) =>
        kind !== 'crash' && fromMs < silence.untilMs + timeoutMs && untilMs > silence.fromMs - timeoutMs,
    );
    return (
      near.reduce((sum, { fromMs, untilMs }) => sum + untilMs - fromMs, 0) > HARMLESS_TIMEOUTS * timeoutMs
    );
  });
}
