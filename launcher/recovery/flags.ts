import { choice, count, type Draft, duration, type RuntimeOptions, set } from '../cli/draft.ts';
import type { OptionGroup } from '../cli/scan.ts';
import { parseBoolean, parseChoice, parseCount, parseInteger } from '../values.ts';
import { ON_FAILURE } from './options.ts';

export const RECOVERY_FLAGS: readonly OptionGroup<Draft>[] = [
  {
    title: 'Failures',
    options: [
      {
        names: ['on-failure'],
        values: ['POLICY'],
        help: 'When a rank fails or is lost: abort (default), continue, restart or restart-all',
        apply: choice('onFailure', ON_FAILURE),
      },
      {
        names: ['success'],
        values: ['WHO'],
        help: 'Whose exit 0 makes the job a success: all (default), any or rank:N',
        apply: set('success', (value, flag) =>
          /^rank:/i.test(value)
            ? parseCount(value.slice('rank:'.length), `the N of ${flag} rank:N`, 0)
            : (parseChoice(value, flag, ['all', 'any', 'rank:N']) as 'all' | 'any'),
        ),
      },
      { names: ['timeout'], values: ['D'], help: 'Time limit of the job', apply: duration('timeoutMs') },
      {
        names: ['rank-timeout'],
        values: ['D'],
        help: 'Time limit of one attempt of a rank',
        apply: duration('rankTimeoutMs'),
      },
      {
        names: ['grace'],
        values: ['D'],
        help: 'Time from SIGTERM to SIGKILL (5s)',
        apply: duration('graceMs'),
      },
      {
        names: ['max-restarts'],
        values: ['N'],
        help: 'Restarts for lost hosts, dead daemons and preemption (3)',
        apply: count('maxRestarts', 0),
      },
      {
        names: ['retries'],
        values: ['N'],
        help: "Restarts for the program's own failures (0)",
        apply: count('retries', 0),
      },
      {
        names: ['retry-on'],
        values: ['CODES'],
        help: 'Retry only these exit statuses, as in 1,75',
        apply: set('retryOn', (value, flag) =>
          value.split(',').map((code) => parseInteger(code, flag, 1, 255)),
        ),
      },
      {
        names: ['min-ranks'],
        values: ['N'],
        help: 'Let restart-all shrink the job to N ranks',
        apply: count('minRanks'),
      },
      {
        names: ['max-host-failures'],
        values: ['N'],
        help: 'Give up after losing more than N hosts',
        apply: count('maxHostFailures', 0),
      },
    ],
  },
];

const restarts: RuntimeOptions[string] = ({ options }, { flag, value }) => {
  if (parseBoolean(value || 'true', flag)) options.onFailure = 'restart';
};

/** The words of prterun's --runtime-options that are about failures. */
export const RECOVERY_RUNTIME_OPTIONS: RuntimeOptions = {
  recoverable({ options }, { flag, value }) {
    if (parseBoolean(value || 'true', flag)) options.onFailure ??= 'continue';
  },
  continuous: restarts,
  autorestart: restarts,
  'max-restarts': count('maxRestarts', 0),
};
