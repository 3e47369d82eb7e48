import type { Defaulted } from '../../../daemon/cli/option.ts';
import type { LaunchOptions } from '../launch-options.ts';
import { DVM_OPTIONS, LOG_OPTIONS, OVERLAY_OPTIONS, REACH_OPTIONS } from './daemons.ts';
import { HOST_OPTIONS, PLACEMENT_OPTIONS } from './hosts.ts';
import { OUTPUT_OPTIONS, RANK_OPTIONS } from './ranks.ts';
import { FAILURE_OPTIONS, REPLACEMENT_OPTIONS, TASK_OPTIONS } from './recovery.ts';
import type { Declarations } from './table.ts';

/** Every option of `launch()` and of radixrun. A field of `LaunchOptions` that is not declared fails to compile here. */
export const LAUNCH_OPTIONS = {
  ...HOST_OPTIONS,
  ...PLACEMENT_OPTIONS,
  ...RANK_OPTIONS,
  ...OUTPUT_OPTIONS,
  ...FAILURE_OPTIONS,
  ...REPLACEMENT_OPTIONS,
  ...TASK_OPTIONS,
  ...DVM_OPTIONS,
  ...REACH_OPTIONS,
  ...OVERLAY_OPTIONS,
  ...LOG_OPTIONS,
} satisfies Declarations;

/** Options that have been checked, and in which the declared defaults are filled in. */
export type CheckedOptions = LaunchOptions & Defaulted<typeof LAUNCH_OPTIONS>;
