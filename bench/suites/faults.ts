// Each run has two hosts of its own, and loses the second. The runs for one cell of the table go on side by side.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { signalProcess, start, stop } from '../harness/commands.ts';
import { median, upTo } from '../harness/comparison.ts';
import { clearHosts, daemonOn, hostNames, launchCommand, testnet } from '../harness/hosts.ts';
import { figure } from '../harness/report.ts';
import { type Suite, scaled } from './suite.ts';

const RUNS = 10;
/** Twice radixrun's keepalive timeout, and longer than the stall and the job together. */
const LIMIT_MS = 40_000;
const STALL_MS = 25_000;
const START_LIMIT_MS = 20_000;
const LINES = 20_000;
const FAULTS = ['killed daemon', 'crashed host', 'silent cut', 'stopped daemon', 'stalled reader'] as const;

/** Each launcher is asked to keep going, as far as it has an option for that. */
const LAUNCHERS = {
  radixrun: ['--on-failure', 'continue'],
  prterun: ['--runtime-options', 'recoverable'],
  mpiexec: ['-disable-auto-cleanup'],
} as const;

type Fault = (typeof FAULTS)[number];
type Launcher = keyof typeof LAUNCHERS;

interface Outcome {
  /** Undefined if it hung. */
  readonly status: string | undefined;
  readonly noticedMs: number | undefined;
  /** Lines that are missing from the ranks which the fault did not touch. */
  readonly lostLines: number;
}

/** Each rank announces itself and waits for the fault. Then the ranks on the hosts in `talkers` print their lines. */
function script(talkers: readonly string[]): string {
  return `echo up; sleep 6; case $(hostname) in ${talkers.join('|')}) seq -f "$(hostname) line %g." ${LINES};; esac`;
}

async function inflict(fault: Exclude<Fault, 'stalled reader'>, host: string): Promise<void> {
  if (fault === 'crashed host') await testnet('crash', host);
  else if (fault === 'silent cut') await testnet('cut', host);
  else signalProcess(await daemonOn(host), fault === 'killed daemon' ? 'SIGKILL' : 'SIGSTOP');
}

/** Resolves to undefined if the job did not even start. Such a run says nothing about the fault. */
async function runWithFault(
  launcher: Launcher,
  fault: Fault,
  hosts: [string, string],
): Promise<Outcome | undefined> {
  const child = start([
    ...(launchCommand(launcher, hosts, LAUNCHERS[launcher]) ?? []),
    'sh',
    '-c',
    script([hosts[0]]),
  ]);
  const closed = once(child, 'close').then(([status, signal]) => String(status ?? signal));
  const within = <T>(ms: number, promise: Promise<T>): Promise<T | undefined> =>
    Promise.race([promise, sleep(ms, undefined, { ref: false })]);
  let stdout = '';
  let spokeAtMs: number | undefined;
  // What the launcher prints while it starts is dropped, so that it is not taken for a report of the fault.
  child.stderr?.resume();
  try {
    const up = new Promise((resolve) =>
      child.stdout?.on('data', (chunk) => (stdout += chunk).startsWith('up\nup\n') && resolve(true)),
    );
    if (!(await within(START_LIMIT_MS, up))) return undefined;
    child.stderr?.on('data', () => (spokeAtMs ??= performance.now()));
    child.once('exit', () => (spokeAtMs ??= performance.now()));
    if (fault === 'stalled reader') {
      child.stdout?.pause();
      setTimeout(() => child.stdout?.resume(), STALL_MS);
    } else await inflict(fault, hosts[1]);
    const faultAtMs = performance.now();
    const status = await within(LIMIT_MS, closed);
    const noticedMs =
      spokeAtMs === undefined || fault === 'stalled reader' ? undefined : Math.max(0, spokeAtMs - faultAtMs);
    return { status, noticedMs, lostLines: LINES - new Set(stdout.match(/ line \d+\./g)).size };
  } finally {
    stop(child);
  }
}

function summarize(runs: readonly (Outcome | undefined)[]): string[] {
  const outcomes = runs.filter((each) => each !== undefined);
  const statuses = outcomes.flatMap(({ status }) => status ?? []);
  const counted = [...new Set(statuses)].map(
    (status) => `${status} (${statuses.filter((each) => each === status).length})`,
  );
  const times = outcomes.flatMap(({ noticedMs }) => noticedMs ?? []);
  return [
    `${statuses.length} of ${outcomes.length}`,
    counted.join(', ') || '–',
    times.length > 0 ? `${(median(times) / 1000).toFixed(1)} s` : '–',
    figure(median(outcomes.map(({ lostLines }) => lostLines))),
  ];
}

export const faults: Suite = {
  hosts: 2 * RUNS * Object.keys(LAUNCHERS).length,
  async *run(effort) {
    const runs = scaled(effort, RUNS);
    const launchers = Object.keys(LAUNCHERS) as Launcher[];
    const pairsOf = (nth: number): [string, string][] =>
      upTo(runs).map((run) => hostNames(2, 1 + 2 * (nth * runs + run)) as [string, string]);
    const rows = [];
    for (const fault of FAULTS) {
      const cells = launchers.map(async (launcher, nth) => {
        if (!launchCommand(launcher, [])) return [fault, launcher, 'not installed', '', '', ''];
        // The runs start apart, so that one's launch does not slow another's detection of its fault.
        const outcomes = pairsOf(nth).map((pair, run) =>
          sleep(400 * (run * launchers.length + nth)).then(() => runWithFault(launcher, fault, pair)),
        );
        return [fault, launcher, ...summarize(await Promise.all(outcomes))];
      });
      rows.push(...(await Promise.all(cells)));
      await testnet('heal');
      const pairs = launchers.flatMap((launcher, nth) => (launchCommand(launcher, []) ? pairsOf(nth) : []));
      await clearHosts(pairs.flat());
      if (fault === 'crashed host')
        for (const [, host] of pairs)
          await testnet('crash', host)
            .catch(() => {})
            .then(() => testnet('boot', host));
    }
    yield {
      title: 'Faults',
      header: [
        'fault',
        'launcher',
        `ended within ${LIMIT_MS / 1000} s`,
        'exit status',
        'noticed after',
        `of ${figure(LINES)} healthy lines, lost`,
      ],
      rows,
    };
  },
};
