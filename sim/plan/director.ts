import { silenceTimeoutMs } from '../../lib/overlay/link/keepalive.ts';
import type { Direction, Harm, Life, Observation, Phase, Sight } from '../history/observation.ts';
import type { Order } from '../history/participant.ts';
import { Random } from '../world/random.ts';
import { type Actor, Cast, type Kin } from './cast.ts';
import type { Cue, Plan, Step, Who } from './plan.ts';
import type { Entrance, Stage } from './stage.ts';

/** In silence timeouts: how long a cue or a count of frames may take, and anything once faults have stopped. */
const CUE_TIMEOUTS = 1.5;
const BRIEF_TIMEOUTS = 0.05;
const FRAMES_TIMEOUTS = 3;
const PATIENCE_TIMEOUTS = 12;
/** A join or a close may use up its own time limit, whatever the keepalive. */
const CALL_LIMIT_MS = 35_000;
/** Long enough for a wrong suspicion to end in an eviction. */
const AFTERMATH_TIMEOUTS = 1.5;
/** The delay on a slow link, which must not be taken for silence. */
const SLOW_TIMEOUTS = 0.01;

/** Plays a plan on a stage: it builds the overlay, causes the faults, and lets everything settle. */
export class Director {
  readonly observations: Observation[] = [];
  readonly cast: Cast;
  readonly #plan: Plan;
  readonly #stage: Stage;
  readonly #random: Random;
  readonly #timeoutMs: number;
  readonly #healings: Array<Promise<void>> = [];
  #phase: Phase | undefined;
  #kin: Kin | undefined;
  #onView: ((life: Life) => void) | undefined;
  #lastActivityMs = 0;
  #stepsTaken = 0;

  constructor(plan: Plan, stage: Stage) {
    this.#plan = plan;
    this.#stage = stage;
    this.#random = new Random(plan.seed + 1);
    this.#timeoutMs = silenceTimeoutMs(plan.keepalive);
    this.cast = new Cast(plan.radix);
  }

  async play(): Promise<void> {
    await this.assemble();
    for (const step of this.#plan.steps) await this.take(step);
    await this.conclude();
  }

  async assemble(): Promise<void> {
    const founder = this.#launch({ contacts: [], rank: 0 });
    await this.settle();
    if (founder.address === undefined) return;
    for (let rank = 1; rank < this.#plan.size; rank++) this.#launch({ contacts: [founder.address], rank });
    await this.settle();
    this.#enter('begun');
    this.#tellAll('begin');
  }

  async take(step: Step): Promise<void> {
    let actor: Life | undefined;
    this.#stepsTaken++;
    if (step.waitTimeouts) await this.#stage.sleep(step.waitTimeouts * this.#timeoutMs);
    if (step.cue) actor = await this.#await(step.cue);
    if (step.burst) this.#tellAll('burst');
    if (step.frames) actor = await this.#stage.next('frame', step.frames, FRAMES_TIMEOUTS * this.#timeoutMs);
    const victim = this.#choose(step.who, actor);
    if (!victim) return;
    this.#kin = this.cast.kinOf(victim);
    this.#strike(step, victim, this.#kin);
  }

  /** Waits until the daemons agree on who is there, or have had more than enough time to. */
  settle(): Promise<void> {
    return this.#until(() => this.cast.isSettled);
  }

  async conclude(): Promise<void> {
    if (this.#random.chance(0.5)) this.#tellAll('burst');
    await Promise.all(this.#healings);
    await this.settle();
    // What a fault has set going may only strike a timeout later. Idle time is costly, so not all runs wait.
    if (this.#healings.length > 0 || this.#plan.seed % 4 === 0) {
      await this.#stage.sleep(AFTERMATH_TIMEOUTS * this.#timeoutMs);
    }
    await this.settle();
    this.#enter('calm');
    this.#tellAll('burst');
    await this.#stage.sleep(BRIEF_TIMEOUTS * this.#timeoutMs);
    this.#tellAll('finish');
    await this.#drain({ slowToo: false });
    this.#enter('released');
    for (const { life, state } of this.cast.actors) if (state !== 'killed') this.#stage.tell(life, 'release');
    await this.#drain({ slowToo: true });
    this.#tellAll('report');
    await this.#until(() => this.cast.up.every((actor) => actor.hasReported));
    this.#enter('ended');
  }

  note(direction: Direction): void {
    this.observations.push({ atMs: this.#stage.now(), ...direction });
  }

  #strike(step: Step, victim: Actor, kin: Kin): void {
    const lives = [victim.life];
    const forMs = 'timeouts' in step ? step.timeouts * this.#timeoutMs : 0;
    const link = kin.parent ? [victim.life, kin.parent.life] : kin.heir && [kin.heir.life, victim.life];
    switch (step.kind) {
      case 'kill':
      case 'crash':
        if (this.#maySpare(victim) && this.#inflict({ kind: step.kind, lives })) victim.state = 'killed';
        return;
      case 'leave':
        if (victim.state !== 'up' || !this.#maySpare(victim)) return;
        victim.state = 'leaving';
        return this.#stage.tell(victim.life, 'leave');
      case 'join':
        return this.#join(undefined, false);
      case 'rejoin':
        return this.#join(this.#random.pick(this.cast.departed), step.sameHost);
      case 'stall':
        return this.#stage.tell(victim.life, 'stall');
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
        return void this.#inflict({ kind: 'pause', lives, forMs });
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

  /** A run in which nobody is left proves little, so the end of the whole overlay is kept for the last step. */
  #maySpare(victim: Actor): boolean {
    if (!this.cast.up.some((actor) => actor !== victim)) return false;
    if (this.#plan.survivors === 'majority' || victim.life !== 0) return true;
    return this.#stepsTaken >= this.#plan.steps.length;
  }

  #inflict(harm: Harm): boolean {
    const atMs = this.#stage.now();
    const undo = this.#stage.inflict(harm);
    if (!undo) return false;
    this.observations.push({ atMs, type: 'harm', harm });
    if (!('forMs' in harm)) return true;
    const actors = harm.lives.map((life) => this.cast.actors[life]!);
    for (const actor of actors) actor.outages++;
    const heal = (): void => {
      undo();
      for (const actor of actors) actor.outages--;
    };
    this.#healings.push(this.#stage.sleep(harm.forMs).then(heal));
    return true;
  }

  #drawSide(victim: Actor, count: number): Life[] {
    const others = this.cast.running.filter((actor) => actor !== victim);
    const side = [victim.life];
    while (side.length < count && side.length + 1 < others.length) {
      side.push(others.splice(this.#random.below(others.length), 1)[0]!.life);
    }
    return side;
  }

  #choose(who: Who, actorLife: Life | undefined): Actor | undefined {
    const { running, actors, root } = this.cast;
    if (typeof who === 'number') return running[who % running.length];
    const roles = { root, actor: actors[actorLife ?? -1], newest: running.at(-1), ...this.#kin };
    return roles[who]?.isRunning ? roles[who] : this.#random.pick(running);
  }

  #join(former: Actor | undefined, sameHost: boolean): void {
    const addresses = this.cast.up.map((actor) => actor.address!);
    if (addresses.length === 0) return;
    const first = this.#random.below(addresses.length);
    const contacts = [...addresses.slice(first), ...addresses.slice(0, first)].slice(0, 3);
    const reuse = sameHost && former !== undefined && former.outages === 0 && !former.hostIsTaken;
    if (reuse) former.hostIsTaken = true;
    this.#launch({ contacts, rank: former?.rank, hostOf: reuse ? former.life : undefined });
  }

  #launch(entrance: Entrance): Actor {
    const actor = this.cast.add(entrance.rank);
    this.#stage.launch(actor.life, entrance, (sight, atMs) => this.#see(actor, sight, atMs));
    return actor;
  }

  #see(actor: Actor, sight: Sight, atMs: number): void {
    if (this.#phase === 'ended') return;
    this.observations.push({ atMs, life: actor.life, ...sight });
    this.#lastActivityMs = this.#stage.now();
    const hasJoined = sight.type === 'settled' && actor.pending.get(sight.id)?.op === 'join';
    actor.see(sight);
    if (sight.type === 'view') this.#onView?.(actor.life);
    if (hasJoined && this.#phase && actor.state === 'up') this.#stage.tell(actor.life, 'begin');
  }

  async #await(cue: Cue): Promise<Life | undefined> {
    const isAnythingAmiss = !this.cast.isSettled || this.cast.actors.some(({ outages }) => outages > 0);
    const withinMs = (isAnythingAmiss ? CUE_TIMEOUTS : BRIEF_TIMEOUTS) * this.#timeoutMs;
    if (cue !== 'view') return this.#stage.next(cue, 1, withinMs);
    return new Promise((resolve) => {
      this.#onView = resolve;
      void this.#stage.sleep(withinMs).then(() => resolve(undefined));
    });
  }

  async #drain(which: { slowToo: boolean }): Promise<void> {
    // A handler may make a call when none is pending, so both have to hold at once.
    await this.#until(() => this.#isQuiet() && !this.cast.hasPendingCalls(which));
  }

  #isQuiet(): boolean {
    return this.#stage.now() - this.#lastActivityMs >= this.#timeoutMs / 4;
  }

  async #until(condition: () => boolean): Promise<void> {
    const startMs = this.#stage.now();
    const patienceMs = PATIENCE_TIMEOUTS * this.#timeoutMs + CALL_LIMIT_MS;
    for (let waitedMs = 0; !condition() && waitedMs < patienceMs; waitedMs = this.#stage.now() - startMs) {
      await this.#stage.sleep(Math.min(2 + waitedMs / 2, this.#timeoutMs / 10));
    }
  }

  #enter(phase: Phase): void {
    this.#phase = phase;
    this.#lastActivityMs = this.#stage.now();
    this.note({ type: 'phase', phase });
  }

  #tellAll(order: Order): void {
    this.#lastActivityMs = this.#stage.now();
    for (const { life } of this.cast.up) this.#stage.tell(life, order);
  }
}
