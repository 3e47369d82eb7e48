// Runs a plan on real processes. The runner and the checker are the simulator's own.
import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { deferred } from '../../lib/promises.ts';
import { checkHistory } from '../../sim/check/index.ts';
import type { Instruction } from '../../sim/history/driver.ts';
import type { DaemonObservation, Harm, Life, Terms } from '../../sim/history/observation.ts';
import { checkJobHistory } from '../../sim/jobs/check/index.ts';
import { JobDirector } from '../../sim/jobs/director.ts';
import type { Plan } from '../../sim/plan/plan.ts';
import type { Verdict } from '../../sim/plan/run.ts';
import { PlanRunner } from '../../sim/plan/runner.ts';
import { termsOf } from '../../sim/plan/settings.ts';
import type { StartRequest, Testbed } from '../../sim/plan/testbed.ts';
import { bundleInto } from './bundle.ts';
import { machineNow } from './clock.ts';
import type { DaemonSetup } from './daemon.ts';
import { DaemonChild } from './daemon-child.ts';
import { type ChaosHost, type ChaosHosts, LoopbackHosts } from './hosts.ts';
import { RealJobTestbed } from './jobs/testbed.ts';

const POLL_MS = 10;
/** Frames cannot be counted from outside, so a count of them becomes a time. */
const MS_PER_FRAME = 0.5;
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

class RealTestbed implements Testbed {
  readonly dir = mkdtempSync(join(tmpdir(), 'radixrun-chaos-'));
  /** Resolves, to what happened, when a daemon's process ends by itself. */
  readonly breakdown = deferred<string>();
  readonly jobs: RealJobTestbed | undefined;
  readonly #children: DaemonChild[] = [];
  readonly #hosts: ChaosHosts;
  readonly #common: Pick<DaemonSetup, 'plan' | 'ceaseless' | 'secret'>;
  readonly #libraryOf: RealRunOptions['libraryOf'];
  #isFinishing = false;
  #isClosed = false;
  readonly #program = bundleInto(this.dir, new URL('daemon.js', import.meta.url));
  readonly #poller = setInterval(() => this.#read(), POLL_MS);

  constructor(plan: Plan, { hosts = new LoopbackHosts(), ceaseless = false, libraryOf }: RealRunOptions) {
    this.#hosts = hosts;
    this.#libraryOf = libraryOf;
    this.#common = { plan, ceaseless, secret: randomBytes(24).toString('hex') };
    const daemons = {
      dir: this.dir,
      secret: this.#common.secret,
      hosts,
      childOf: (life: Life) => this.#children[life]!,
    };
    this.jobs = plan.jobs && new RealJobTestbed(plan.jobs.on, daemons);
  }

  now(): number {
    return machineNow();
  }

  sleep(delayMs: number): Promise<void> {
    return sleep(delayMs, undefined, { ref: false });
  }

  launch(life: Life, request: StartRequest, report: (seen: DaemonObservation, atMs: number) => void): void {
    if (this.#isClosed) return;
    const host = this.#hosts.assign(life, request.hostOf);
    while (this.#children.length <= life + this.#hosts.standbys) this.#spawn(host);
    this.#children[life]!.start(
      { ...this.#common, life, request, listen: host.listen, library: this.#libraryOf?.(life) },
      report,
    );
  }

  #spawn(host: ChaosHost): void {
    const life = this.#children.length;
    const child = new DaemonChild(this.#program, join(this.dir, `life-${life}`), host);
    this.#children.push(child);
    void child.ended.then((how) => {
      if (!child.wasKilled)
        this.breakdown.resolve(`the process of life ${life} ended with ${how}: see ${child.log}`);
    });
  }

  /** The traffic is left unread until the end, or the runner would fall behind the daemons. */
  #read(): void {
    for (const child of this.#children) child.read({ trafficToo: this.#isFinishing });
  }

  tell(life: Life, instruction: Instruction): void {
    if (this.#isClosed) return;
    // The poller reads the traffic once all have been told, since daemons that still work write faster than it reads.
    if (instruction === 'finish' || instruction === 'release') this.#isFinishing = true;
    this.#children[life]!.tell(instruction);
  }

  inflict(harm: Harm): (() => void) | undefined {
    if (this.#isClosed) return undefined;
    const child = this.#children[harm.lives[0]!]!;
    if (harm.kind === 'pause') return child.pause();
    if (harm.kind === 'kill') {
      child.kill();
      return () => {};
    }
    const undo = this.#hosts.inflict(harm);
    if (undo && harm.kind === 'crash') child.kill();
    return undo;
  }

  async next(event: string, count: number): Promise<undefined> {
    await this.sleep(event === 'frame' ? count * MS_PER_FRAME : 1);
  }

  /** After a breakdown the runner is still in the middle of its plan. What it asks for from now on is ignored. */
  close(): Promise<unknown> {
    this.#isClosed = true;
    clearInterval(this.#poller);
    for (const child of this.#children) child.kill();
    const clientsEnded = this.jobs?.close();
    this.#hosts.close();
    return Promise.all([clientsEnded, ...this.#children.map((child) => child.ended)]);
  }
}

export interface RealRunOptions {
  readonly hosts?: ChaosHosts;
  /** Each daemon keeps a call of each kind under way at all times. */
  readonly ceaseless?: boolean;
  /** The entry point of the build that each daemon is to run, if not this one. */
  readonly libraryOf?: (life: Life) => string;
  readonly terms?: Partial<Terms>;
  /** Takes the place of the plan's steps. */
  readonly script?: (runner: PlanRunner) => Promise<void>;
}

/**
 * Runs a plan, to its end or until a daemon's process ends by itself, and judges it. The files of a failed run stay
 * in `dir`.
 */
export async function runOnProcesses(
  plan: Plan,
  options: RealRunOptions = {},
): Promise<Verdict & { readonly dir: string }> {
  const testbed = new RealTestbed(plan, options);
  const { jobs } = testbed;
  const runner = new PlanRunner(plan, testbed, jobs && ((run) => new JobDirector(plan, run, testbed, jobs)));
  const interrupt = (signal: NodeJS.Signals): void => {
    void testbed.close();
    rmSync(testbed.dir, { recursive: true, force: true });
    process.exit(128 + constants.signals[signal]);
  };
  for (const signal of SIGNALS) process.on(signal, interrupt);
  try {
    const message = await Promise.race([options.script?.(runner) ?? runner.run(), testbed.breakdown.promise]);
    if (message) runner.record({ type: 'breakdown', message });
  } finally {
    await testbed.close();
    for (const signal of SIGNALS) process.off(signal, interrupt);
  }
  const observations = runner.observations.sort((a, b) => a.atMs - b.atMs);
  const startMs = observations[0]!.atMs;
  // A long run has millions of observations, so they are changed in place.
  for (const observation of observations) Object.assign(observation, { atMs: observation.atMs - startMs });
  const history = { terms: { ...termsOf(plan), timed: false, ...options.terms }, observations };
  const violations = jobs ? checkJobHistory(history) : checkHistory(history);
  if (violations.length === 0) rmSync(testbed.dir, { recursive: true });
  return { history, violations, dir: testbed.dir };
}
