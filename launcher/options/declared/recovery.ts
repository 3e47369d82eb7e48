/** The options that say what a job does when a rank fails or a host is lost. */

import {
  choice,
  integer,
  type Kind,
  LIST,
  NON_EMPTY_STRING,
  numberFrom,
  readValue,
  SIZE,
  STRING,
  SWITCH,
  TEXT,
} from '../../../daemon/cli/kinds.ts';
import { DEFAULT_POLICY } from '../../../lib/jobs/spec/policy.ts';
import * as v from '../../../lib/valibot.ts';
import { oneOf } from '../../../lib/validation.ts';
import type { HostSelector } from '../../recovery/hosts/selector.ts';
import { count, DURATION, parseChoice } from '../values.ts';
import type { Section } from './table.ts';

const FAULT_TOLERANCE: Kind<'ulfm' | 'no'> = {
  schema: oneOf('ulfm', 'no'),
  placeholder: 'KIND',
  // Open MPI's mpirun takes `mpi` for `ulfm`.
  parse: (text, flag) => (parseChoice(text, flag, ['ulfm', 'mpi', 'no']) === 'no' ? 'no' : 'ulfm'),
};

const SUCCESS: Kind<'all' | 'any' | number> = {
  schema: v.union([oneOf('all', 'any'), count(0).schema], "'all', 'any' or a rank's number"),
  placeholder: 'WHO',
  parse: (text, flag) =>
    /^rank:/i.test(text)
      ? readValue(count(0), text.slice('rank:'.length), `the N of ${flag} rank:N`)
      : parseChoice(text, flag, ['all', 'any', 'rank:N']),
};

const EXIT_STATUSES: Kind<readonly number[]> = {
  schema: v.array(count(1).schema, 'an array of exit statuses'),
  placeholder: 'CODES',
  parse: (text, flag) => text.split(',').map((status) => readValue(integer(1, 255), status, flag)),
};

const HOST_SELECTION: Kind<string | HostSelector> = {
  schema: v.union(
    [NON_EMPTY_STRING, v.custom<HostSelector>((value) => typeof value === 'function')],
    'a string that is not empty, or a function',
  ),
  placeholder: 'METHOD',
  parse: (text) => text,
};

const TASKS: Kind<string | readonly string[]> = {
  schema: v.union([NON_EMPTY_STRING, v.array(STRING)], "a file's path, or an array of strings without NUL"),
  placeholder: 'FILE',
  parse: (text) => text,
};

export const FAILURE_OPTIONS = {
  // Other options change the policy that applies without this one, so it declares no default.
  onFailure: {
    names: ['on-failure'],
    kind: choice(['abort', 'continue', 'restart', 'restart-all'], { abort: 'default' }),
    placeholder: 'POLICY',
    help: 'When a rank fails or is lost',
  },
  withFt: {
    names: ['with-ft'],
    kind: FAULT_TOLERANCE,
    help: 'ulfm: tell Open MPI 5 ranks of dead peers, and let them go on',
  },
  success: {
    names: ['success'],
    kind: SUCCESS,
    help: 'Whose exit 0 makes the job a success: all (default), any or rank:N',
  },
  timeoutMs: { names: ['timeout'], kind: DURATION, help: 'Time limit of the job' },
  rankTimeoutMs: { names: ['rank-timeout'], kind: DURATION, help: 'Time limit of one attempt of a rank' },
  hangTimeoutMs: {
    names: ['hang-timeout'],
    kind: DURATION,
    help: 'The job is hung after this long without output or a heartbeat',
  },
  reportStateOnTimeout: {
    names: ['report-state-on-timeout'],
    kind: SWITCH,
    help: 'Say where the ranks are before a time limit stops them',
  },
  getStackTraces: {
    names: ['get-stack-traces'],
    kind: SWITCH,
    help: 'The same with their stacks, for hangs too',
  },
  graceMs: {
    names: ['grace'],
    kind: DURATION,
    default: DEFAULT_POLICY.graceMs,
    help: 'Time from SIGTERM to SIGKILL',
  },
  maxRestarts: {
    names: ['max-restarts'],
    kind: count(0),
    default: DEFAULT_POLICY.maxRestarts,
    help: 'Restarts for lost hosts, dead daemons, preemption and hangs',
  },
  retries: {
    names: ['retries'],
    kind: count(0),
    default: DEFAULT_POLICY.retries,
    help: "Restarts for the program's own failures",
  },
  retryOn: { names: ['retry-on'], kind: EXIT_STATUSES, help: 'Retry only these exit statuses, as in 1,75' },
  minRanks: { names: ['min-ranks'], kind: count(1), help: 'Let restart-all shrink the job to N ranks' },
  regrow: { names: ['regrow'], kind: SWITCH, help: 'Start again at a larger size when hosts are back' },
  maxHostFailures: {
    names: ['max-host-failures'],
    kind: count(0),
    help: 'Give up after losing more than N hosts',
  },
  backoffMs: {
    names: ['backoff'],
    kind: DURATION,
    default: DEFAULT_POLICY.backoffMs,
    help: 'Pause before the first restart, doubled for each further one',
  },
  freshDir: {
    names: ['fresh-dir'],
    kind: TEXT,
    placeholder: 'PATH',
    help: 'Move this directory aside before a rank starts again; takes {rank}',
  },
  memoryBytes: {
    names: ['mem'],
    kind: SIZE,
    help: "Each rank's memory: it is placed by that, and killed past it",
  },
  memoryFactor: {
    names: ['mem-factor'],
    kind: numberFrom(1),
    placeholder: 'F',
    help: 'Retry a rank that was killed for memory with F times as much',
  },
  gpusPerRank: { names: ['gpus-per-rank'], kind: count(1), help: 'Give each rank or task N GPUs of its own' },
  chaos: {
    names: ['chaos'],
    kind: LIST,
    placeholder: 'FAULTS',
    help: 'Kill on purpose: daemon[:HOST]@TIME, rank[:N]@TIME, seed=N',
  },
} satisfies Section;

export const REPLACEMENT_OPTIONS = {
  spares: { names: ['spares'], kind: count(0), help: 'Keep the last N hosts for ranks that lose theirs' },
  hostWaitMs: {
    names: ['host-wait'],
    kind: DURATION,
    default: DEFAULT_POLICY.hostWaitMs,
    help: 'How long ranks wait for a host',
  },
  hostSelect: {
    names: ['host-select'],
    kind: HOST_SELECTION,
    help: 'ordered (default), random, cycle, ranked or ./module.js',
  },
  groupSelect: {
    names: ['group-select'],
    kind: TEXT,
    placeholder: 'METHOD',
    help: 'ordered (default), random, cycle, or names of hostfile groups',
  },
  maxLoad: {
    names: ['max-load'],
    kind: numberFrom(0),
    placeholder: 'L',
    help: 'Pass over hosts with a higher load for each core',
  },
  minFreeMemoryBytes: {
    names: ['min-free-mem'],
    kind: { ...SIZE, schema: numberFrom(0).schema },
    help: 'Pass over hosts with less free memory',
  },
  preemptibleTries: {
    names: ['preemptible-tries'],
    kind: count(0),
    help: 'Choose no more preemptible hosts after losing N',
  },
} satisfies Section;

export const TASK_OPTIONS = {
  tasks: {
    names: ['tasks'],
    kind: TASKS,
    help: 'Run each line as a shell command, or put it in place of {} in the program',
  },
  columnSeparator: {
    names: ['colsep'],
    kind: TEXT,
    placeholder: 'REGEX',
    help: 'Split each line into columns, for {1}, {2} and so on',
  },
  shell: {
    names: ['shell'],
    kind: TEXT,
    placeholder: 'COMMAND',
    help: 'The shell of all tasks (default: /bin/sh, and bash for lines that need it)',
  },
  journal: {
    names: ['journal'],
    kind: TEXT,
    placeholder: 'FILE',
    help: 'Record the tasks that are done, and skip those of earlier runs',
  },
} satisfies Section;
