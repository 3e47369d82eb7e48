// One real daemon of a chaos run. It reads its setup and then its instructions from standard input, a line each, and
// writes what it observes to the file named. Each observation is written before the daemon acts on it, so SIGKILL
// loses none that matters.
import { openSync, writeSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { destination, pino } from 'pino';
import { Daemon } from '../../daemon/index.ts';
import { DaemonDriver, type Instruction } from '../../sim/history/driver.ts';
import type { DaemonObservation, Life } from '../../sim/history/observation.ts';
import { HistoryRecorder } from '../../sim/history/recorder.ts';
import { Workload } from '../../sim/history/workload.ts';
import type { Plan } from '../../sim/plan/plan.ts';
import { overlayOptionsOf, workloadOptionsOf } from '../../sim/plan/settings.ts';
import type { StartRequest } from '../../sim/plan/testbed.ts';
import { machineNow } from './clock.ts';
import { JobApplication } from './jobs/application.ts';

/** The first line of standard input. */
export interface DaemonSetup {
  readonly plan: Plan;
  readonly life: Life;
  readonly request: StartRequest;
  readonly listen: string;
  readonly secret: string;
  readonly ceaseless: boolean;
  /** The entry point of the build whose daemon to run. By default it is the one bundled with this program. */
  readonly library: string | undefined;
}

/** Messages and calls go to a second file, which is read only at the end. Call 0, the join, is needed sooner. */
function writerTo(file: string): (seen: DaemonObservation) => void {
  const membership = openSync(file, 'a');
  const traffic = openSync(`${file}.traffic`, 'a');
  return (seen) => {
    const isTraffic = seen.type === 'message' || ('id' in seen && seen.id > 0);
    writeSync(isTraffic ? traffic : membership, `${JSON.stringify([machineNow(), seen])}\n`);
  };
}

function start({
  plan,
  life,
  request,
  listen,
  secret,
  ceaseless,
  library,
}: DaemonSetup): DaemonDriver<Daemon> {
  const recorder = new HistoryRecorder(life, writerTo(process.argv[2]!));
  const overlay = overlayOptionsOf(plan);
  const common = { secret, listen, logger: pino({ level: 'info' }, destination({ fd: 2, sync: true })) };
  const strategy = typeof overlay.strategy === 'object' ? overlay.strategy : undefined;
  const { contacts, rank } = request;
  return new DaemonDriver(
    recorder,
    async () => {
      const build: { Daemon: typeof Daemon } = library
        ? await import(pathToFileURL(library).href)
        : { Daemon };
      return life === 0
        ? build.Daemon.start({ ...overlay, ...common })
        : build.Daemon.join({ contacts, rank, strategy, ...common });
    },
    (daemon) =>
      plan.jobs
        ? (jobs = new JobApplication(daemon, plan.jobs, common.logger))
        : new Workload(daemon, recorder, { ...workloadOptionsOf(plan), ceaseless }, sleep),
  );
}

let driver: DaemonDriver<Daemon> | undefined;
let jobs: JobApplication | undefined;
createInterface({ input: process.stdin })
  .on('line', (line) => {
    if (!driver) driver = start(JSON.parse(line));
    else if (line.startsWith('{')) jobs?.obey(JSON.parse(line));
    else driver.execute(line as Instruction);
  })
  .on('close', () => process.exit());
