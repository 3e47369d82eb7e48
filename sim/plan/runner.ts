import type { Instruction } from '../history/driver.ts';
import type {
  DaemonObservation,
  Harm,
  Life,
  Observation,
  Phase,
  RunnerObservation,
} from '../history/observation.ts';
import { Random } from '../world/random.ts';
import type { Cue, Plan, Step, Who } from './plan.ts';
import { termsOf } from './settings.ts';
import type { StartRequest, Testbed } from './testbed.ts';
import { DaemonTracker, type Neighbours, type TrackedDaemon } from './tracker.ts';

// These lengths of time are in silence timeouts.
/** The longest wait for a step's cue while a fault or a repair is under way. */
const CUE_TIMEOUTS = 1.5;
/** The wait for a cue when none is likely to come, and for the last burst of work to get going. */
const BRIEF_TIMEOUTS = 0.05;
/** The longest wait for a step's count of frames. */
const FRAMES_TIMEOUTS = 3;
/** The longest wait for the daemons to settle, beside the outage limit. After it the run goes on, and the checker says what was wrong. */
const GIVE_UP_TIMEOUTS = 12;
/** Long enough for a wrong suspicion to end in an eviction. */
const AFTERMATH_TIMEOUTS = 1.5;
/** The delay on a slow link, which must not be taken for silence. */
const SLOW_TIMEOUTS = 0.01;

/** Added to the wait for the daemons, since a join or a close may use up its own time limit, whatever the keepalive. */
const CALL_LIMIT_MS = 35_000;

/** Leads a workload that is more than an application in each daemon, as jobs with their clients and ranks are. */
export interface Director {
  begin(): Promise<void>;
  beforeFault(step: Step): Promise<void>;
  /** The faults are over. Resolves once the work has had time to end. */
  finish(): Promise<void>;
}

export type DirectedRun = Pick<PlanRunner, 'daemons' | 'observations' | 'record'>;

/** Runs a plan on a testbed: it builds the overlay, causes the faults, and lets everything settle. */
export class PlanRunner {
  readonly observations: Observation[] = [];
  readonly daemons: DaemonTracker;
  readonly #plan: Plan;
  readonly #testbed: Testbed;
  readonly #director: Director | undefined;
  readonly #random: Random;
  readonly #timeoutMs: number;
  readonly #outageMs: number;
  readonly #healings: Array<Promise<void>> = [];
  #phase: Phase | undefined;
  #neighbours: Neighbours | undefined;
  #onView: ((life: Life) => void) | undefined;
  #lastActivityMs = 0;
  #stepsTaken = 0;
  #rejectedMs = 0;

  constructor(plan: Plan, testbed: Testbed, makeDirector?: (run: DirectedRun) => Director) {
    this.#plan = plan;
    this.#testbed = testbed;
    this.#random = new Random(plan.seed + 1);
    ({ timeoutMs: this.#timeoutMs, outageMs: this.#outageMs } = termsOf(plan));
    this.daemons = new DaemonTracker(plan.radix);
    this.#director = makeDirector?.(this);
  }

  async run(): Promise<void> {
    await this.startOverlay();
    for (const step of this.#plan.steps) await this.runStep(step);
    await this.finish();
  }

  /** Starts the plan's daemons, waits until all have joined, and lets the workload begin. */
  async startOverlay(): Promise<void> {
    const founder = this.#launch({ contacts: [], rank: 0 });
    await this.settle();
    if (founder.address === undefined) return;
    for (let rank = 1; rank < this.#plan.size; rank++) this.#launch({ contacts: [founder.address], rank });
    await this.settle();
    this.#enterPhase('begun');
    this.#tellAll('begin');
    if (this.#director) await this.#director.begin();
  }

  async runStep(step: Step): Promise<void> {
    let actorLife: Life | undefined;
    this.#stepsTaken++;
    const isAlone = step.kind === 'outage' && step.alone;
    if (isAlone) await this.#awaitCalm(this.#healings.length > 0);
    if (step.waitTimeouts) await this.#testbed.sleep(step.waitTimeouts * this.#timeoutMs);
    if (step.cue) actorLife = await this.#awaitCue(step.cue);
    if (step.burst) this.#tellAll('burst');
    if (this.#director) await this.#director.beforeFault(step);
    if (step.frames)
      actorLife = await this.#testbed.next('frame', step.frames, FRAMES_TIMEOUTS * this.#timeoutMs);
    const victim = this.#choose(step.who, actorLife);
    if (!victim) return;
    this.#neighbours = this.daemons.neighboursOf(victim);
    this.#applyStep(step, victim, this.#neighbours);
    if (step.kind === 'crash-run')
      await this.#continueCrashes(step.count - 1, step.timeouts * this.#timeoutMs);
    if (isAlone) await this.#awaitCalm(true);
  }

  /** Waits until the daemons agree on who is there, or have had more than enough time to. */
  settle(): Promise<void> {
    return this.#until(() => this.daemons.isSettled);
  }

  /** Lets the faults heal, and takes the workload through its remaining phases. */
  async finish(): Promise<void> {
    if (this.#random.chance(0.5)) this.#tellAll('burst');
    // Simulating idle time is slow, so of the runs without a lasting fault only a quarter wait for an aftermath.
    // A director's work outlasts the faults by itself.
    await this.#awaitCalm(!this.#director && (this.#healings.length > 0 || this.#plan.seed % 4 === 0));
    this.#enterPhase('calm');
    if (this.#director) await this.#director.finish();
    this.#tellAll('burst');
    await this.#testbed.sleep(BRIEF_TIMEOUTS * this.#timeoutMs);
    this.#tellAll('finish');
    await this.#drain({ slowToo: false });
    this.#enterPhase('released');
    for (const { life, state } of this.daemons.all)
      if (state !== 'killed') this.#testbed.tell(life, 'release');
    await this.#drain({ slowToo: true });
    this.#tellAll('report');
    await this.#until(() => this.daemons.up.every((daemon) => daemon.hasReported));
    this.#enterPhase('ended');
  }

  record(observation: RunnerObservation, atMs: number = this.#testbed.now()): void {
    this.observations.push({ atMs, ...observation });
  }

  /** A fault can cause an eviction a whole timeout after it has healed. With `aftermath` this waits for that too. */
  async #awaitCalm(aftermath: boolean): Promise<void> {
    await Promise.all(this.#healings);
    await this.settle();
    if (aftermath) await this.#testbed.sleep(AFTERMATH_TIMEOUTS * this.#timeoutMs);
    await this.settle();
  }

  /** It spares the root, so that the run tests one root's progress and not a series of takeovers. */
  async #continueCrashes(count: number, spacingMs: number): Promise<void> {
    for (let left = count; left > 0; left--) {
      this.#tellAll('burst');
      await this.#testbed.sleep(spacingMs);
      const { up, root } = this.daemons;
      const victim = this.#random.pick(up.filter((daemon) => daemon !== root));
      if (victim && up.length > 3) this.#end(victim, 'crash');
    }
  }

  #end(victim: TrackedDaemon, kind: 'kill' | 'crash'): void {
    const { life, before } = victim;
    if (this.#mayRemove(victim) && this.#inflict({ kind, lives: [life], before })) victim.state = 'killed';
  }

  /** Under `'majority'`, refusals that last for the outage limit may rightly split the overlay, so they stop short of it. */
  #mayReject(forMs: number): boolean {
    if (this.#plan.survivors !== 'majority') return true;
    const totalMs = this.#rejectedMs + forMs + this.#timeoutMs / 2;
    if (totalMs < this.#outageMs) this.#rejectedMs = totalMs;
    return totalMs < this.#outageMs;
  }

  #applyStep(step: Step, victim: TrackedDaemon, neighbours: Neighbours): void {
    const lives = [victim.life];
    const forMs = 'timeouts' in step ? step.timeouts * this.#timeoutMs : 0;
    const link = neighbours.parent
      ? [victim.life, neighbours.parent.life]
      : neighbours.heir && [neighbours.heir.life, victim.life];
    switch (step.kind) {
      case 'kill':
      case 'crash':
        return this.#end(victim, step.kind);
      case 'crash-run':
        return this.#end(victim, 'crash');
      case 'leave':
        if (victim.state !== 'up' || !this.#mayRemove(victim)) return;
        victim.state = 'leaving';
        return this.#testbed.tell(victim.life, 'leave');
      case 'join':
        return void this.#join(undefined, false);
      case 'undialable-join': {
        const joiner = this.#join(undefined, false);
        if (joiner) this.#inflict({ kind: 'undialable', lives: [joiner.life], forMs });
        return;
      }
      case 'rejoin':
        return void this.#join(this.#random.pick(this.daemons.departed), step.sameHost);
      case 'stall':
        return this.#testbed.tell(victim.life, 'stall');
      case 'reset':
        if (link) this.#inflict({ kind: 'reset', lives: link });
        return;
      case 'cut-link': {
        if (!link) return;
        const ends = step.direction === 'down' ? link.toReversed() : link;
        return void this.#inflict({
          kind: 'cut-link',
          lives: ends,
          oneWay: step.direction !== 'both',
          forMs,
        });
      }
      case 'pause':
      case 'suspend':
        return void this.#inflict({ kind: step.kind, lives, forMs });
      case 'outage': {
        const all = this.daemons.running.map(({ life }) => life);
        return void this.#inflict({ kind: 'outage', lives: all, alone: step.alone, forMs });
      }
      case 'reject':
        if (this.#mayReject(forMs))
          this.#inflict({
            kind: 'reject',
            lives: this.#drawSide(victim, step.count),
            form: step.form,
            forMs,
          });
        return;
      case 'cut':
        return void this.#inflict({ kind: 'cut', lives, direction: step.direction, forMs });
      case 'partition':
        return void this.#inflict({ kind: 'partition', lives: this.#drawSide(victim, step.count), forMs });
      case 'slow':
        return void this.#inflict({ kind: 'slow', lives, delayMs: SLOW_TIMEOUTS * this.#timeoutMs, forMs });
      case 'drift':
        return void this.#inflict({ kind: 'drift', lives, rate: step.rate });
    }
  }

  /** A run without survivors proves little, so the last daemon is kept, and only the last step may end the overlay. */
  #mayRemove(victim: TrackedDaemon): boolean {
    if (!this.daemons.up.some((daemon) => daemon !== victim)) return false;
    if (this.#plan.survivors !== 'root' || victim.life !== 0) return true;
    return this.#stepsTaken >= this.#plan.steps.length;
  }

  #inflict(harm: Harm): boolean {
    const atMs = this.#testbed.now();
    const undo = this.#testbed.inflict(harm);
    if (!undo) return false;
    this.observations.push({ atMs, type: 'harm', harm });
    if (!('forMs' in harm)) return true;
    const victims = harm.lives.map((life) => this.daemons.all[life]!);
    for (const daemon of victims) daemon.outages++;
    const heal = (): void => {
      undo();
      for (const daemon of victims) daemon.outages--;
    };
    this.#healings.push(this.#testbed.sleep(harm.forMs).then(heal));
    return true;
  }

  #drawSide(victim: TrackedDaemon, count: number): Life[] {
    const others = this.daemons.running.filter((daemon) => daemon !== victim);
    const side = [victim.life];
    while (side.length < count && side.length + 1 < others.length) {
      side.push(others.splice(this.#random.below(others.length), 1)[0]!.life);
    }
    return side;
  }

  #choose(who: Who, actorLife: Life | undefined): TrackedDaemon | undefined {
    const { running, all, root } = this.daemons;
    if (typeof who === 'number') return running[who % running.length];
    const roles = { root, actor: all[actorLife ?? -1], newest: running.at(-1), ...this.#neighbours };
    return roles[who]?.isRunning ? roles[who] : this.#random.pick(running);
  }

  #join(former: TrackedDaemon | undefined, sameHost: boolean): TrackedDaemon | undefined {
    const addresses = this.daemons.up.map((daemon) => daemon.address!);
    if (addresses.length === 0) return undefined;
    const first = this.#random.below(addresses.length);
    const contacts = [...addresses.slice(first), ...addresses.slice(0, first)].slice(0, 3);
    const reuse = sameHost && former !== undefined && former.outages === 0 && !former.hostIsTaken;
    if (reuse) former.hostIsTaken = true;
    const joiner = this.#launch({ contacts, rank: former?.rank, hostOf: reuse ? former.life : undefined });
    if (reuse) joiner.before = [...former.before, former.life];
    return joiner;
  }

  #launch(request: StartRequest): TrackedDaemon {
    const daemon = this.daemons.add(request.rank);
    this.#testbed.launch(daemon.life, request, (seen, atMs) => this.#observe(daemon, seen, atMs));
    return daemon;
  }

  #observe(daemon: TrackedDaemon, seen: DaemonObservation, atMs: number): void {
    if (this.#phase === 'ended') return;
    this.observations.push({ atMs, life: daemon.life, ...seen });
    this.#lastActivityMs = this.#testbed.now();
    const hasJoined = seen.type === 'settled' && daemon.pending.get(seen.id)?.op === 'join';
    daemon.observe(seen);
    if (seen.type === 'view') this.#onView?.(daemon.life);
    if (hasJoined && this.#phase && daemon.state === 'up') this.#testbed.tell(daemon.life, 'begin');
  }

  async #awaitCue(cue: Cue): Promise<Life | undefined> {
    const isDisturbed = !this.daemons.isSettled || this.daemons.all.some(({ outages }) => outages > 0);
    const withinMs = (isDisturbed ? CUE_TIMEOUTS : BRIEF_TIMEOUTS) * this.#timeoutMs;
    if (cue !== 'view') return this.#testbed.next(cue, 1, withinMs);
    return new Promise((resolve) => {
      this.#onView = resolve;
      void this.#testbed.sleep(withinMs).then(() => resolve(undefined));
    });
  }

  async #drain(which: { slowToo: boolean }): Promise<void> {
    // A handler may make a call when none is pending, so both have to hold at once.
    await this.#until(() => this.#isQuiet() && !this.daemons.hasPendingCalls(which));
  }

  #isQuiet(): boolean {
    return this.#testbed.now() - this.#lastActivityMs >= this.#timeoutMs / 4;
  }

  async #until(condition: () => boolean): Promise<void> {
    const startMs = this.#testbed.now();
    const limitMs = GIVE_UP_TIMEOUTS * this.#timeoutMs + this.#outageMs + CALL_LIMIT_MS;
    for (let waitedMs = 0; !condition() && waitedMs < limitMs; waitedMs = this.#testbed.now() - startMs) {
      await this.#testbed.sleep(Math.min(2 + waitedMs / 2, this.#timeoutMs / 10));
    }
  }

  #enterPhase(phase: Phase): void {
    this.#phase = phase;
    this.#lastActivityMs = this.#testbed.now();
    this.record({ type: 'phase', phase });
  }

  #tellAll(instruction: Instruction): void {
    this.#lastActivityMs = this.#testbed.now();
    for (const { life } of this.daemons.up) this.#testbed.tell(life, instruction);
  }
}
