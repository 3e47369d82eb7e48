import { choice, count, type Draft, duration, list, type RuntimeOptions, set, text } from '../cli/draft.ts';
import type { OptionGroup } from '../cli/scan.ts';
import { LaunchError } from '../errors.ts';
import {
  parseBoolean,
  parseChoice,
  parseCount,
  parseInteger,
  parseSizeBytes,
  quote,
} from '../options/values.ts';
import { ON_FAILURE } from './options.ts';

function numberFrom(min: number): (value: string, flag: string) => number {
  return (value, flag) => {
    if (/^\d*\.?\d+$/.test(value) && Number(value) >= min) return Number(value);
    throw new LaunchError(`${flag} must be a number that is ${min} or more, not ${quote(value)}`);
  };
}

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
        names: ['with-ft'],
        values: ['KIND'],
        help: 'ulfm: tell Open MPI 5 ranks of dead peers, and let them go on',
        apply: set('withFt', (value, flag) =>
          // Open MPI's mpirun takes `mpi` for `ulfm`.
          parseChoice(value, flag, ['ulfm', 'mpi', 'no']) === 'no' ? 'no' : 'ulfm',
        ),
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
      {
        names: ['backoff'],
        values: ['D'],
        help: 'Pause before the first restart, doubled for each further one (250ms)',
        apply: duration('backoffMs'),
      },
      {
        names: ['fresh-dir'],
        values: ['PATH'],
        help: 'Move this directory aside before a rank starts again; takes {rank}',
        apply: text('freshDir'),
      },
      {
        names: ['mem'],
        values: ['SIZE'],
        help: "Each rank's memory: it is placed by that, and killed past it",
        apply: set('memoryBytes', parseSizeBytes),
      },
      {
        names: ['mem-factor'],
        values: ['F'],
        help: 'Retry a rank that was killed for memory with F times as much',
        apply: set('memoryFactor', numberFrom(1)),
      },
      {
        names: ['chaos'],
        values: ['FAULTS'],
        help: 'Kill on purpose: daemon[:HOST]@TIME, rank[:N]@TIME, seed=N',
        apply: list('chaos'),
      },
    ],
  },
  {
    title: 'Replacing hosts',
    options: [
      {
        names: ['spares'],
        values: ['N'],
        help: 'Keep the last N hosts for ranks that lose theirs',
        apply: count('spares', 0),
      },
      {
        names: ['host-wait'],
        values: ['D'],
        help: 'How long ranks wait for a host (30s)',
        apply: duration('hostWaitMs'),
      },
      {
        names: ['host-select'],
        values: ['METHOD'],
        help: 'ordered (default), random, cycle, ranked or ./module.js',
        apply: text('hostSelect'),
      },
      {
        names: ['group-select'],
        values: ['METHOD'],
        help: 'ordered (default), random, cycle, or names of hostfile groups',
        apply: text('groupSelect'),
      },
      {
        names: ['max-load'],
        values: ['L'],
        help: 'Pass over hosts with a higher load for each core',
        apply: set('maxLoad', numberFrom(0)),
      },
      {
        names: ['min-free-mem'],
        values: ['SIZE'],
        help: 'Pass over hosts with less free memory',
        apply: set('minFreeMemoryBytes', parseSizeBytes),
      },
      {
        names: ['preemptible-tries'],
        values: ['N'],
        help: 'Choose no more preemptible hosts after losing N',
        apply: count('preemptibleTries', 0),
      },
    ],
  },
  {
    title: 'Task lists',
    options: [
      {
        names: ['tasks'],
        values: ['FILE'],
        help: 'In place of a program: run one shell command a line over all slots',
        apply: text('tasks'),
      },
      {
        names: ['journal'],
        values: ['FILE'],
        help: 'Record the tasks that are done, and skip those of earlier runs',
        apply: text('journal'),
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
