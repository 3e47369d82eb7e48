import type { Harm, Life } from '../history/observation.ts';

/** A client dies with the host that it shares with a daemon, whoever runs there by then. A launcher is that daemon. */
export function endsClient(harm: Harm, beside: Life, isLauncher: boolean): boolean {
  if (harm.kind === 'kill') return isLauncher && harm.lives[0] === beside;
  return harm.kind === 'crash' && [harm.lives[0], ...(harm.before ?? [])].includes(beside);
}
