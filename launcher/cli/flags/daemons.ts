/** The flags that say how new daemons are started. radixrun and radixctl both take them. */
import type { FlagGroup } from '../../../daemon/cli/flag.ts';
import { flagsOf } from '../../../daemon/cli/option.ts';
import { KEEPALIVE_OPTIONS } from '../../../daemon/cli/shared-options.ts';
import { LOG_OPTIONS, OVERLAY_OPTIONS, REACH_OPTIONS } from '../../options/declared/daemons.ts';
import { type Draft, declaredFlags, fixed, type LaunchFlag } from '../draft.ts';

/** A command line cannot name a profile, so the keepalive of a draft is always an object of parts. */
export function keepaliveIn({ options }: Draft): object {
  return (options.keepalive ??= {}) as object;
}

export const REACH_FLAGS: FlagGroup<LaunchFlag> = {
  title: 'Reaching hosts',
  options: declaredFlags(REACH_OPTIONS),
};

export const OVERLAY_FLAGS: FlagGroup<LaunchFlag> = {
  title: 'Overlay',
  options: [
    ...declaredFlags(OVERLAY_OPTIONS),
    ...flagsOf(KEEPALIVE_OPTIONS, keepaliveIn),
    ...declaredFlags(LOG_OPTIONS),
    { names: ['v', 'verbose'], apply: fixed('logLevel', 'info') },
    { names: ['debug-daemons'], apply: fixed('logLevel', 'debug') },
  ],
};
