import type { Harm, Life, Terms } from '../history/observation.ts';
import type { IndexedHistory } from './indexed-history.ts';

/** Up to this share of the timeout, silence must cost nothing. */
const HARMLESS_TIMEOUTS = 0.5;

/** A time in which some daemons could not be heard, for long enough that they may be taken for dead. */
export interface Outage {
  readonly kind: Harm['kind'];
  readonly lives: readonly Life[];
  readonly fromMs: number;
  readonly untilMs: number;
}

/** Whether the harm ends a daemon in a way that the others may find out only by its silence. */
export function isSilentEnd({ firewalls }: Terms, { kind }: Harm): boolean {
  return kind === 'crash' || (kind === 'kill' && firewalls);
}

/**
 * G12: whether this is an outage that must cost nothing. Of two daemons the root is a majority by itself, and a single
 * silent member gives it no cause to suspect its own network.
 */
export function isOutlived({ terms }: IndexedHistory, harm: Harm): boolean {
  return harm.kind === 'outage' && harm.alone && harm.lives.length > 2 && harm.forMs < terms.outageMs;
}

/** The proof of a kill counts only under a lease, which even a short fault at that time can outlast. */
function isKillAmidFault({ harms, terms }: IndexedHistory, kill: Harm & { readonly atMs: number }): boolean {
  const overlaps = (harm: (typeof harms)[number]): boolean =>
    'forMs' in harm &&
    harm.kind !== 'slow' &&
    harm.atMs <= kill.atMs + HARMLESS_TIMEOUTS * terms.timeoutMs &&
    harm.atMs + harm.forMs >= kill.atMs;
  return kill.kind === 'kill' && harms.some(overlaps);
}

/** Short silences add up when they come within a timeout of each other. */
export function findOutages(history: IndexedHistory): Outage[] {
  const { timeoutMs } = history.terms;
  const silences = history.harms.flatMap((harm): Outage[] => {
    const { kind, lives, atMs } = harm;
    if (isSilentEnd(history.terms, harm) || isKillAmidFault(history, harm))
      return [{ kind: 'crash', lives, fromMs: atMs, untilMs: atMs + timeoutMs }];
    if (kind === 'outage') {
      const all = history.lives.map(({ life }) => life);
      return isOutlived(history, harm)
        ? []
        : [{ kind, lives: all, fromMs: atMs, untilMs: atMs + harm.forMs }];
    }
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
