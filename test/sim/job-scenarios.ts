// Histories of jobs that aim at one fault each, most of them too narrow for a few hundred seeds to hit.

import { fixedWorkload } from '../../sim/plan/crash-points.ts';
import type { Plan } from '../../sim/plan/plan.ts';

/** Each scenario runs with this many seeds, which vary the network's delays. */
const SEEDS = 4;

const submit = (sketch = {}, beside?: number) => ({
  kind: 'submit',
  beside,
  sketch: {
    work: 'ranks',
    size: 1,
    timeouts: 1,
    onFailure: 'restart',
    success: 'all',
    layout: 'node',
    ...sketch,
  },
});

/** A step that only waits and acts. */
const after = (waitTimeouts, ...actions) => ({ kind: 'drift', rate: 1, who: 0, waitTimeouts, actions });
const cut = (who, timeouts, more = {}) => ({ kind: 'cut', who, direction: 'both', timeouts, ...more });

function on(where, size, first, steps, more = {}) {
  const survivors = where === 'launch' ? 'root' : 'majority';
  return {
    ...fixedWorkload(size, 'ack'),
    radix: 64,
    activities: [],
    survivors,
    jobs: { on: where, first },
    steps,
    ...more,
  };
}

const SLOW_KEEPALIVE = { keepalive: { timeMs: 5000, intervalMs: 3000, probes: 5 } };
const SPAWNS = { work: 'mpi', spawns: true };
const CTRL_Z = { kind: 'suspend', job: 0, timeouts: 5 };

export const JOB_SCENARIOS = {
  'a root that is cut off takes a job': on(
    'dvm',
    4,
    [],
    [
      cut('root', 4),
      after(0, submit({ detached: true }, 0)),
      after(2, submit({ flaky: true, onFailure: 'abort' }, 2)),
    ],
  ),
  'a root that has no rank of an MPI job is cut off between its fences': on(
    'dvm',
    4,
    [
      submit({ size: 2, layout: 'slot', timeouts: 3 }, 0),
      submit({ work: 'mpi', size: 3, timeouts: 0.6, onFailure: 'abort' }, 1),
    ],
    [cut('root', 4, { waitTimeouts: 0.15 })],
  ),
  'a root that is cut off takes a kill': on(
    'dvm',
    4,
    [submit({ size: 8, timeouts: 2 }), submit({ detached: true })],
    [cut('root', 4, { waitTimeouts: 0.2 }), after(0, { kind: 'kill', job: 1, beside: 0 })],
  ),
  'a root that is cut off sees a job succeed': on(
    'dvm',
    4,
    [submit({ onFailure: 'abort', timeouts: 0.5 }, 0)],
    [cut('root', 4, { waitTimeouts: 0.2, actions: [{ kind: 'wait', job: 0, beside: 0 }] })],
  ),
  'a root that is cut off goes on handing out tasks': on(
    'dvm',
    4,
    [submit({ work: 'tasks', size: 12, timeouts: 2 })],
    [cut('root', 5, { waitTimeouts: 1.8 }), { kind: 'pause', who: 0, timeouts: 4, waitTimeouts: 0.4 }],
  ),
  'a root loses its links one by one, and runs tasks itself': on(
    'dvm',
    3,
    [submit({ work: 'tasks', size: 24 })],
    [
      { kind: 'cut-link', who: 1, direction: 'both', timeouts: 4, waitTimeouts: 0.2 },
      { kind: 'cut-link', who: 2, direction: 'both', timeouts: 4, waitTimeouts: 0 },
    ],
  ),
  'a root and a host that are cut off together go on with tasks': on(
    'dvm',
    5,
    [submit({ work: 'tasks', size: 24, timeouts: 2 }, 0)],
    [{ kind: 'partition', who: 'root', count: 2, timeouts: 5, waitTimeouts: 1.8 }],
  ),
  'a client hears the start of a run that the survivors never do': on(
    'dvm',
    3,
    [submit({ work: 'tasks', size: 12, timeouts: 0.3 }, 0)],
    [
      { kind: 'cut-link', who: 1, direction: 'both', timeouts: 4, waitTimeouts: 0.2 },
      { kind: 'cut-link', who: 2, direction: 'both', timeouts: 4 },
    ],
  ),
  'a daemon wakes with an order to start a rank that runs elsewhere': on(
    'dvm',
    4,
    [],
    [
      { kind: 'pause', who: 1, timeouts: 6 },
      after(0, submit({ size: 2, timeouts: 6 })),
      cut(1, 9, { waitTimeouts: 0.1 }),
    ],
  ),
  'a host is cut off under a long rank': on(
    'launch',
    4,
    [submit({ size: 2, timeouts: 6 })],
    [cut(1, 9, { waitTimeouts: 0.3 })],
  ),
  'a daemon stays stopped for long after its job has ended': on(
    'launch',
    3,
    [submit({ size: 2, timeouts: 12, onFailure: 'abort' })],
    [{ kind: 'pause', who: 1, timeouts: 25, waitTimeouts: 0.3 }],
  ),
  'a host that was cut off during Ctrl-Z hears of the resumption late': on(
    'launch',
    4,
    [submit({ size: 2, timeouts: 4 })],
    [
      after(0.2, { ...CTRL_Z, timeouts: 1 }),
      { kind: 'pause', who: 1, timeouts: 6, waitTimeouts: 0.5 },
      cut(1, 9, { waitTimeouts: 0.6 }),
    ],
  ),
  "a suspended launcher's machine crashes": on(
    'launch',
    4,
    [submit({ size: 3 })],
    [after(0.2, CTRL_Z), { kind: 'crash', who: 'root', waitTimeouts: 0.2 }],
    { radix: 2 },
  ),
  "a suspended client's daemon dies": on(
    'dvm',
    4,
    [submit({ size: 3, timeouts: 0.5 })],
    [after(0.2, CTRL_Z), { kind: 'kill', who: 'root', waitTimeouts: 0.2 }],
    SLOW_KEEPALIVE,
  ),
  'all processes of a launch are stopped and continued': on(
    'launch',
    4,
    [submit({ size: 3, onFailure: 'abort' })],
    [after(0.3, { kind: 'freeze', timeouts: 20 })],
  ),
  'three hosts go silent at once': on(
    'launch',
    8,
    [submit({ size: 6, timeouts: 4, layout: 'ppr', onFailure: 'restart-all', shrinks: true })],
    [
      { kind: 'crash', who: 1, waitTimeouts: 0.3 },
      { kind: 'crash', who: 1 },
      { kind: 'crash', who: 1 },
    ],
  ),
  'bound ranks, one to a host, lose a host': on(
    'dvm',
    4,
    [submit({ size: 3, layout: 'ppr', bound: true })],
    [{ kind: 'kill', who: 1, waitTimeouts: 0.3 }],
  ),
  'a client drops the last output of ranks that have exited': on(
    'dvm',
    3,
    [submit({ size: 2, timeouts: 0.01, slowReader: true })],
    [after(0.03, { kind: 'discard', job: 0 })],
  ),
  "a client's daemon closes while it feeds a job": on(
    'dvm',
    4,
    [],
    [
      // The stopped daemon puts the job's confirmation off, and so the news that sends the client elsewhere.
      { kind: 'pause', who: 2, timeouts: 0.3 },
      after(0, submit({ size: 2, timeouts: 1, reads: true, floods: true }, 3)),
      { kind: 'cut-link', who: 3, direction: 'both', timeouts: 4, waitTimeouts: 0.05 },
    ],
  ),
  "a client's daemon is isolated, and the client is not": on(
    'dvm',
    3,
    [submit({ size: 2, timeouts: 6 })],
    [
      { kind: 'cut-link', who: 1, direction: 'both', timeouts: 10, waitTimeouts: 0.3 },
      { kind: 'cut-link', who: 2, direction: 'both', timeouts: 10 },
    ],
    SLOW_KEEPALIVE,
  ),
  'nobody hears anybody for two minutes': on(
    'dvm',
    4,
    [submit({ size: 4, timeouts: 2, onFailure: 'abort', reads: true })],
    [{ kind: 'outage', who: 0, alone: true, timeouts: 6, waitTimeouts: 0.5 }],
    SLOW_KEEPALIVE,
  ),
  "one job's controller meets a bug": on(
    'dvm',
    3,
    [submit({ size: 2 }), submit({ size: 2, onFailure: 'abort' })],
    [after(0.3, { kind: 'poison', job: 0 })],
  ),
  'a client comes back just after its job was given up': on(
    'dvm',
    3,
    [submit({ size: 2, timeouts: 0.2 })],
    [after(0.1, { kind: 'reset-client', job: 0 }), after(0.01, { kind: 'cut-client', job: 0, timeouts: 6 })],
  ),
  "a detached job's client moves while the root is out of reach": on(
    'dvm',
    4,
    [],
    [
      { kind: 'cut-link', who: 1, direction: 'up', timeouts: 0.3 },
      after(0, submit({ detached: true, timeouts: 2 }, 1)),
      after(0.01, { kind: 'reset-client', job: 0 }),
      after(0.06, { kind: 'reset-client', job: 0 }),
    ],
  ),
  'all daemons that know the jobs die just as another joins': on(
    'dvm',
    2,
    [submit({ detached: true, timeouts: 6 })],
    [
      { kind: 'join', who: 0, waitTimeouts: 0.2 },
      { kind: 'kill', who: 0, cue: 'view', frames: 6 },
      { kind: 'kill', who: 0 },
      after(2, submit()),
    ],
  ),
  'two daemons are killed as a firewall rejects the clients of the third': on(
    'dvm',
    3,
    [submit({ timeouts: 2 }, 0)],
    [
      { kind: 'kill', who: 1, waitTimeouts: 0.2 },
      { kind: 'kill', who: 0, waitTimeouts: 0.01 },
      { kind: 'reject', form: 'reset', count: 1, who: 0, timeouts: 0.5 },
    ],
    { firewalls: true },
  ),
  'a daemon that its client has left takes the job back late': on(
    'dvm',
    3,
    [],
    [
      { kind: 'crash', who: 'root' },
      { kind: 'pause', who: 0, timeouts: 1.4 },
      after(0, submit({ timeouts: 6 })),
      { kind: 'pause', who: 1, timeouts: 5, waitTimeouts: 1.41 },
    ],
    SLOW_KEEPALIVE,
  ),
  'an isolated daemon sends a reader to a dead one again and again': on(
    'dvm',
    3,
    [submit({ timeouts: 0.01 })],
    [
      { kind: 'kill', who: 2, waitTimeouts: 0.1 },
      { kind: 'kill', who: 'root', actions: [{ kind: 'attach', job: 0 }] },
    ],
    { ...SLOW_KEEPALIVE, firewalls: true },
  ),
  'the client of a detached job gives up its output': on(
    'dvm',
    2,
    [],
    [after(0, submit({ detached: true }), { kind: 'discard', job: 0 })],
  ),
  'a rank that never beats hangs': on('launch', 3, [submit({ size: 3, hangs: true })], []),
  'one of the ranks that beat hangs in a fence': on(
    'dvm',
    3,
    [submit({ work: 'mpi', size: 3, onFailure: 'restart-all', hangs: true, beats: true })],
    [],
  ),
  'a task that beats hangs while the others go on': on(
    'launch',
    3,
    [submit({ work: 'tasks', size: 60, timeouts: 0.5, hangs: true, beats: true })],
    [],
  ),
  'a job with a hang timeout is suspended for longer than that': on(
    'dvm',
    3,
    [submit({ size: 3, watched: true, beats: true })],
    [after(0.5, { ...CTRL_Z, timeouts: 8 })],
  ),
  'a job with a hang timeout waits out an outage': on(
    'launch',
    4,
    [submit({ work: 'mpi', size: 3, timeouts: 2, onFailure: 'abort', watched: true, beats: true })],
    [{ kind: 'outage', who: 0, alone: true, timeouts: 10, waitTimeouts: 0.8 }],
  ),
  'a DVM loses its root under a job, and has a spare': on(
    'dvm',
    4,
    [submit({ size: 2, timeouts: 3, onFailure: 'restart-all' })],
    [{ kind: 'crash', who: 'root', waitTimeouts: 0.3 }],
    SLOW_KEEPALIVE,
  ),
  'a launch loses a host, and has a spare': on(
    'launch',
    4,
    [submit({ size: 2, timeouts: 3, onFailure: 'restart-all' })],
    [{ kind: 'crash', who: 1, waitTimeouts: 0.3 }],
    SLOW_KEEPALIVE,
  ),
  ...Object.fromEntries(
    ['launch', 'dvm'].map((where) => [
      `a job that has shrunk on a ${where} gets its host back`,
      on(
        where,
        4,
        [
          submit({
            size: 8,
            timeouts: 20,
            onFailure: 'restart-all',
            shrinks: true,
            regrows: true,
            bound: true,
          }),
        ],
        [
          { kind: 'kill', who: 2, waitTimeouts: 0.3 },
          { kind: 'join', who: 0, waitTimeouts: 5 },
        ],
      ),
    ]),
  ),
  'jobs and tasks wait for GPUs where slots are free': on(
    'dvm',
    3,
    [
      submit({ size: 2, usesGpus: true }),
      submit({ work: 'mpi', size: 3, onFailure: 'restart-all', usesGpus: true }),
      submit({ work: 'tasks', size: 9, timeouts: 0.3, usesGpus: true }),
    ],
    [{ kind: 'kill', who: 1, waitTimeouts: 1.2 }],
  ),
  'others look at a launch, and one kills it': on(
    'launch',
    4,
    [],
    [
      after(0.3, { kind: 'status', job: 0 }, { kind: 'attach', job: 0 }),
      after(1, { kind: 'status', job: 0 }, { kind: 'wait', job: 0 }),
      after(1, { kind: 'kill', job: 0 }),
    ],
    { jobs: { on: 'launch', contact: true, first: [submit({ size: 4, timeouts: 3 })] } },
  ),
  "a DVM's ranks are looked at while one of their hosts is silent": on(
    'dvm',
    4,
    [submit({ size: 6, timeouts: 4 }), submit({ work: 'tasks', size: 9 })],
    [cut(1, 3, { waitTimeouts: 0.3 }), after(0.1, { kind: 'status', job: 0 }, { kind: 'status', job: 1 })],
  ),
  ...Object.fromEntries(
    ['own-disk', 'shared-disk'].map((sole) => [
      `a detached job with its contact file on its ${sole} outlives the machine that started it`,
      on('dvm', 4, [], [{ kind: 'crash', who: 'root', waitTimeouts: 0.3 }], {
        jobs: { on: 'dvm', sole, first: [submit({ size: 4, timeouts: 2, writesFiles: true })] },
      }),
    ]),
  ),
  'a silent host has none of the ranks that meet in a fence': on(
    'dvm',
    4,
    [submit({ work: 'mpi', size: 2, onFailure: 'abort' })],
    [{ kind: 'pause', who: 3, timeouts: 0.9, waitTimeouts: 0.2 }],
  ),
  'a host dies as a spawn starts there': on(
    'launch',
    4,
    [submit({ ...SPAWNS, onFailure: 'continue' })],
    [{ kind: 'kill', who: 2, actions: [{ kind: 'await-start' }, { kind: 'await-start' }] }],
  ),
  "a parent's host dies while its children wait to meet it": on(
    'launch',
    3,
    [submit({ ...SPAWNS, onFailure: 'continue', size: 2, layout: 'slot' })],
    [{ kind: 'kill', who: 1, waitTimeouts: 0.04 }],
  ),
  'a job restarts while its spawned ranks ignore SIGTERM': on(
    'dvm',
    3,
    [submit({ ...SPAWNS, onFailure: 'restart-all', flaky: true, stubborn: true })],
    [after(0.1, submit({ ...SPAWNS, onFailure: 'abort', size: 2 }))],
  ),
};

export function plansOf(scenario): Plan[] {
  return Array.from({ length: SEEDS }, (_, index) => ({ ...scenario, seed: index + 1 }));
}
