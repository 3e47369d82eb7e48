import { DVM_LIMITS } from '../../lib/jobs/serving/limits.ts';
import { silenceTimeoutMs } from '../../lib/overlay/link/keepalive.ts';
import type { Life } from '../history/observation.ts';
import type { Plan, Step } from '../plan/plan.ts';
import type { DirectedRun, Director } from '../plan/runner.ts';
import type { Testbed } from '../plan/testbed.ts';
import { endsClient } from './client-death.ts';
import type {
  ClientRole,
  DirectorObservation,
  JobName,
  RankObservation,
  TestbedObservation,
} from './observation.ts';
import type { ClientCommand, JobAction, JobPlan, JobSketch } from './plan/plan.ts';
import type { ClientOrder } from './programs/client.ts';
import type { ClientProcess, JobTestbed } from './testbed.ts';

/** The longest wait for a rank to start or to end, in timeouts. */
const AWAIT_TIMEOUTS = 3;
/** The longest wait for something to happen while a client waits or a rank exists. The checker says what did not. */
const GIVE_UP_TIMEOUTS = 40;
/** Added to that wait, since radixrun gives a lost client a fixed time, whatever the keepalive. */
const CLIENT_LIMIT_MS = 150_000;

interface TrackedClient {
  readonly process: ClientProcess;
  readonly job: JobName;
  readonly beside: Life | undefined;
  isOver: boolean;
  hasResult?: boolean;
  hasSuspended?: boolean;
  /** From a Ctrl-Z until its `fg`. `stop` is called when the client has passed it on. */
  suspension?: { stop(): void } | undefined;
}

interface TrackedJob {
  readonly owner: TrackedClient;
  /** The number that its owner was told. */
  number?: number;
  readonly pids: number[];
}

/** Plays the users of a history of jobs: it takes the plan's actions, and in the end asks what became of each job. */
export class JobDirector implements Director {
  readonly #plan: JobPlan;
  readonly #timeoutMs: number;
  readonly #run: DirectedRun;
  readonly #clock: Pick<Testbed, 'now' | 'sleep'>;
  readonly #testbed: JobTestbed;
  readonly #jobs: TrackedJob[] = [];
  readonly #clients: TrackedClient[] = [];
  /** The actions that last, until they are undone. */
  readonly #lasting: Promise<void>[] = [];
  #awaited: { readonly what: RankObservation['what']; readonly resolve: () => void } | undefined;
  #lastProgressMs = 0;

  constructor(plan: Plan, run: DirectedRun, clock: Pick<Testbed, 'now' | 'sleep'>, testbed: JobTestbed) {
    this.#plan = plan.jobs!;
    this.#timeoutMs = silenceTimeoutMs(plan.keepalive);
    this.#run = run;
    this.#clock = clock;
    this.#testbed = testbed;
    testbed.onObservation((seen, atMs) => this.#observe(seen, atMs));
  }

  async begin(): Promise<void> {
    // A DVM's daemons enlist as they learn of its jobs.
    await this.#clock.sleep(this.#timeoutMs / 10);
    for (const action of this.#plan.first) await this.#take(action);
  }

  async beforeFault({ actions }: Step): Promise<void> {
    for (const action of actions ?? []) await this.#take(action);
  }

  async finish(): Promise<void> {
    const isDone = (): boolean => this.#clients.every((client) => !this.#waits(client));
    await Promise.all(this.#lasting);
    await this.#until(isDone);
    for (const [name, { owner }] of this.#jobs.entries()) {
      // A suspended job may wait for days for a client that nobody saw die.
      this.#command(owner.hasSuspended && !owner.hasResult ? 'kill' : 'wait', name, undefined);
    }
    await this.#until(isDone);
    if (this.#plan.sole) await this.#clock.sleep(DVM_LIMITS.adoptMs + AWAIT_TIMEOUTS * this.#timeoutMs);
    const leftOver = (): number[] =>
      this.#jobs.flatMap(({ pids }) => pids.filter((pid) => this.#testbed.exists(pid)));
    await this.#until(() => leftOver().length === 0);
    this.#record({ what: 'left-over', pids: leftOver() });
    if (!this.#testbed.copiesAgree) return;
    const copiesAgree = (): boolean =>
      this.#testbed.copiesAgree!(this.#run.daemons.up.map(({ life }) => life));
    await this.#until(copiesAgree);
    this.#record({ what: 'compared', copiesAgree: copiesAgree() });
  }

  async #take(action: JobAction): Promise<void> {
    switch (action.kind) {
      case 'submit':
        return this.#submit(action.sketch, action.beside);
      case 'await-start':
        return this.#await('started');
      case 'await-end':
        return this.#await('finished');
      case 'freeze':
        if (this.#plan.on === 'launch') await this.#freeze(action.timeouts);
        return;
      default:
        if (this.#jobs.length > 0) this.#actOnJob(action, action.job % this.#jobs.length);
    }
  }

  #actOnJob(action: Extract<JobAction, { job: number }>, name: JobName): void {
    const { owner, number, pids } = this.#jobs[name]!;
    const did = (): void => this.#record({ what: 'did', job: name, action: action.kind });
    const isOnDvm = this.#plan.on === 'dvm';
    if (
      action.kind === 'wait' ||
      action.kind === 'kill' ||
      action.kind === 'attach' ||
      action.kind === 'status'
    )
      return this.#command(action.kind, name, action.beside);
    if (action.kind === 'kill-rank') {
      const pid = pids.findLast((each) => this.#testbed.exists(each));
      if (pid === undefined) return;
      did();
      return this.#testbed.killRank(pid);
    }
    if (action.kind === 'poison') {
      const [daemon] = this.#run.daemons.up;
      if (!daemon || number === undefined) return;
      did();
      return this.#testbed.poison(daemon.life, number);
    }
    if (!this.#waits(owner)) return;
    if (action.kind === 'suspend' && !owner.suspension) {
      did();
      this.#suspend(owner, action.timeouts);
    } else if ((action.kind === 'interrupt' || (action.kind === 'discard' && isOnDvm)) && !owner.suspension) {
      did();
      owner.process.signal(action.kind);
    } else if (action.kind === 'kill-client' && isOnDvm) {
      did();
      owner.isOver = true;
      owner.process.kill();
    } else if (action.kind === 'reset-client' && isOnDvm && owner.process.reset) {
      did();
      owner.process.reset();
    } else if (action.kind === 'cut-client' && owner.beside === undefined && owner.process.cut) {
      did();
      this.#lasting.push(this.#sleep(action.timeouts).then(owner.process.cut()));
    }
  }

  #submit(sketch: JobSketch, beside: number | undefined): void {
    const job = this.#jobs.length;
    const isLaunch = this.#plan.on === 'launch';
    if (this.#run.daemons.up.length === 0 || ((isLaunch || this.#plan.sole) && job > 0)) return;
    const alone = this.#plan.sole ? { ...sketch, detached: true, reads: undefined } : sketch;
    const fitting = isLaunch ? { ...sketch, detached: undefined } : alone;
    this.#record({ what: 'submitted', job, sketch: fitting });
    const order = { job, sketch: fitting, timeoutMs: this.#timeoutMs, command: this.#testbed.rankCommand };
    const owner = this.#startClient(
      { client: this.#clients.length, role: 'owner', ...order },
      job,
      isLaunch ? 0 : beside,
    );
    this.#jobs.push({ owner, pids: [] });
  }

  #command(role: ClientCommand, job: JobName, beside: number | undefined): void {
    const { number, owner } = this.#jobs[job]!;
    const isServed = this.#plan.on === 'dvm' || (this.#plan.contact === true && this.#waits(owner));
    if (!isServed || number === undefined || this.#run.daemons.up.length === 0) return;
    this.#startClient({ client: this.#clients.length, role, number }, job, beside);
  }

  #startClient(order: ClientOrder, job: JobName, position: number | undefined): TrackedClient {
    const { up, root } = this.#run.daemons;
    const neighbour = position === undefined ? undefined : up[position % up.length];
    const beside = neighbour?.life;
    // A contact file has the root first. A client that shares a daemon's machine stands for one that has moved there.
    const members = [
      ...new Set([neighbour ?? root ?? up[0]!, ...up].flatMap(({ address }) => address ?? [])),
    ];
    const role: ClientRole = order.role;
    this.#record({ what: 'client', client: order.client, job, role, beside });
    const client = {
      process: this.#testbed.startClient({ order, members, beside }),
      job,
      beside,
      isOver: false,
    };
    this.#clients.push(client);
    return client;
  }

  #suspend(client: TrackedClient, timeouts: number): void {
    client.hasSuspended = true;
    let goOn: (() => void) | undefined;
    // An earlier Ctrl-Z may be passed on just as late, and the client stops itself once.
    client.suspension = { stop: () => void (goOn ??= client.process.pause()) };
    client.process.signal('suspend');
    const resume = (): void => {
      client.suspension = undefined;
      this.#record({ what: 'did', job: client.job, action: 'resume' });
      goOn?.();
      client.process.signal('resume');
    };
    this.#lasting.push(this.#sleep(timeouts).then(resume));
  }

  async #freeze(timeouts: number): Promise<void> {
    const thaw = this.#testbed.freeze?.();
    if (!thaw) return;
    this.#record({ what: 'did', job: 0, action: 'freeze' });
    await this.#sleep(timeouts);
    thaw();
  }

  #await(what: RankObservation['what']): Promise<void> {
    if (!this.#clients.some((client) => this.#waits(client)) && this.#plan.on === 'launch')
      return Promise.resolve();
    return new Promise((resolve) => {
      this.#awaited = { what, resolve };
      void this.#sleep(AWAIT_TIMEOUTS).then(resolve);
    });
  }

  #observe(seen: TestbedObservation, atMs: number): void {
    this.#run.record({ type: 'job', seen }, atMs);
    if (seen.what === this.#awaited?.what) this.#awaited.resolve();
    if (seen.what === 'started' || seen.what === 'finished') this.#lastProgressMs = this.#clock.now();
    if (seen.what === 'started') this.#jobs[seen.job]!.pids.push(seen.pid);
    if (!('client' in seen)) return;
    const client = this.#clients[seen.client]!;
    if (seen.what === 'result') client.hasResult = true;
    if (seen.what === 'suspended') client.suspension?.stop();
    else if (seen.what === 'result' || seen.what === 'error') client.isOver = true;
    else if (seen.what === 'event' && 'job' in seen.event) this.#jobs[client.job]!.number ??= seen.event.job;
  }

  /** A client dies with the machine that it shares, and a launch's client with its daemon. */
  #waits({ isOver, beside }: TrackedClient): boolean {
    return !isOver && (beside === undefined || !this.#hasDied(beside));
  }

  #hasDied(life: Life): boolean {
    const isLaunch = this.#plan.on === 'launch';
    return this.#run.observations.some(
      (seen) => seen.type === 'harm' && endsClient(seen.harm, life, isLaunch),
    );
  }

  async #until(condition: () => boolean): Promise<void> {
    const limitMs = GIVE_UP_TIMEOUTS * this.#timeoutMs + CLIENT_LIMIT_MS;
    const startMs = (this.#lastProgressMs = this.#clock.now());
    while (!condition() && this.#clock.now() - this.#lastProgressMs < limitMs)
      await this.#clock.sleep(Math.min(5 + (this.#clock.now() - startMs) / 2, this.#timeoutMs / 4));
  }

  #sleep(timeouts: number): Promise<void> {
    return this.#clock.sleep(timeouts * this.#timeoutMs);
  }

  #record(seen: DirectorObservation): void {
    this.#run.record({ type: 'job', seen });
  }
}
