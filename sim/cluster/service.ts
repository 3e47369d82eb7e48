import type { Cluster } from '../../lib/cluster/cluster.ts';
import type { Leadership, ReplicatedState } from '../../lib/cluster/types.ts';
import { messageOf, type OverlayError } from '../../lib/errors.ts';
import type { Logger } from '../../lib/runtime.ts';
import type { SimHost } from '../daemon.ts';
import type { Simulation } from '../simulation.ts';
import type { Process } from '../world/process.ts';
import type { ClusterHistory, ReplicaLife, ServiceCall, Span } from './history.ts';
import { KEEPALIVE, TIMEOUT_MS } from './plan.ts';

export const REQUEST_TIMEOUT_MS = TIMEOUT_MS / 2;

/** A replica stops calling while so many of its calls are open. */
const MAX_OPEN_CALLS = 6;

/** One run of a replica that submits, syncs, asks and leads, and writes down what it sees. */
export class Service {
  readonly life: ReplicaLife;
  readonly host: SimHost;
  readonly #sim: Simulation;
  readonly #history: ClusterHistory;
  readonly #process: Process;
  #cluster: Cluster | undefined;
  #list: ReplicatedState<string[], string, string[]> | undefined;
  #openCalls = 0;

  constructor(sim: Simulation, history: ClusterHistory, hosts: readonly SimHost[], index: number) {
    this.#sim = sim;
    this.#history = history;
    this.host = hosts[index] as SimHost;
    const name = nameOf(index);
    const parts = { stays: [], terms: [], pauses: [], calls: [], lossWarnings: [] };
    this.life = { name, ...this.#span(), joinedAtMs: Infinity, leftAtMs: Infinity, ...parts };
    history.lives.push(this.life);
    const { radix, strategy, outageMs } = history.plan;
    const seeds = hosts.map(({ address }) => address);
    const options = { seeds, name, radix, strategy, outageMs, keepalive: KEEPALIVE, timeoutMs: Infinity };
    const joining = sim.joinCluster({ ...options, host: this.host, logger: this.#logger() });
    this.#process = sim.network.hostAt(this.host.address)?.process as Process;
    this.#process.onDeath(() => this.#end());
    joining.then((cluster) => this.#serve(cluster)).catch((error: unknown) => this.#end(error));
  }

  get isOver(): boolean {
    return this.life.untilMs < Infinity;
  }

  get isLeading(): boolean {
    return this.life.terms.at(-1)?.untilMs === Infinity;
  }

  /** Whether it sees all replicas as members, and waits for nothing. */
  get isSettled(): boolean {
    return this.#cluster?.members.length === this.#history.plan.size && this.#openCalls === 0;
  }

  /** Makes one call of any kind, as soon as its process runs. */
  act(): void {
    this.#process.perform('timer', () => {
      const [cluster, list, draw] = [this.#cluster, this.#list, this.#sim.random()];
      if (!cluster || !list || this.life.leftAtMs < Infinity || this.#openCalls >= MAX_OPEN_CALLS) return;
      if (draw < 0.5) this.#call({ op: 'submit' }, async (id) => ({ saw: await list.submit(id) }));
      else if (draw < 0.8) this.sync();
      else {
        const to = nameOf(this.#below(this.#history.plan.size));
        const ask = (id: string): Promise<unknown> =>
          cluster.request(to, 'echo', id, { timeoutMs: REQUEST_TIMEOUT_MS });
        this.#call({ op: 'request', to }, async (id) => ({ answer: await ask(id) }));
      }
    });
  }

  sync(): void {
    const list = this.#list;
    if (list) this.#call({ op: 'sync' }, () => list.sync().then(() => ({ saw: [...list.state] })));
  }

  /** Closes the replica, or kills it if it has not joined yet. */
  leave(): void {
    const cluster = this.#cluster;
    if (!cluster) return this.#process.kill(false);
    this.#process.perform('timer', () => {
      this.life.leftAtMs = Math.min(this.life.leftAtMs, this.#sim.now());
      void cluster.close({ timeoutMs: TIMEOUT_MS });
    });
  }

  noteLast(): void {
    const members = this.#cluster?.members.map(({ name }) => name) ?? [];
    this.life.last = { members, state: this.#list && [...this.#list.state] };
  }

  async #serve(cluster: Cluster): Promise<void> {
    const { life } = this;
    life.joinedAtMs = this.#sim.now();
    const noteStay = (): void => {
      const { overlayId } = cluster.stats();
      const stay = life.stays.at(-1);
      if (stay?.untilMs === Infinity && stay.overlayId === overlayId) return;
      this.#close(stay);
      if (overlayId && !this.isOver) life.stays.push({ ...this.#span(), overlayId });
    };
    noteStay();
    cluster.on('members', noteStay);
    cluster.respond('echo', (id: string) => this.#echo(id));
    void cluster.closed.then(({ error }) => this.#end(error));
    this.#list = await cluster.replicate('list', {
      initial: (): string[] => [],
      apply: (state: string[], id: string) => {
        state.push(id);
        return [...state];
      },
    });
    this.#cluster = cluster;
    while (life.leftAtMs === Infinity && !this.isOver)
      await cluster.lead('work', (leadership) => this.#lead(leadership));
  }

  /** Some answers are slow, and some never come. */
  #echo(id: string): unknown {
    const [answer, draw] = [[this.life.name, id], this.#sim.random()];
    if (draw < 0.7) return answer;
    return new Promise(
      (resolve) => draw < 0.9 && this.#process.after(this.#below(100), () => resolve(answer)),
    );
  }

  #lead({ signal, token }: Leadership): Promise<void> {
    const term = { ...this.#span(), token };
    this.life.terms.push(term);
    return new Promise((resolve) => {
      const stop = (): void => {
        timer.cancel();
        this.#close(term);
        resolve();
      };
      const timer = this.#process.after(TIMEOUT_MS * (0.1 + this.#below(8)), stop);
      signal.addEventListener('abort', stop);
    });
  }

  #call(what: Pick<ServiceCall, 'op' | 'to'>, make: (id: string) => Promise<Partial<ServiceCall>>): void {
    const { calls, name } = this.life;
    const call: ServiceCall = { ...what, id: `${name}${this.#process.id}.${calls.length}`, ...this.#span() };
    const settle = (outcome: Partial<ServiceCall>): void => {
      this.#openCalls--;
      if (this.#process.alive) Object.assign(call, outcome, { untilMs: this.#sim.now() });
    };
    calls.push(call);
    this.#openCalls++;
    make(call.id).then(settle, (error: unknown) =>
      settle({ errorCode: (error as OverlayError).code ?? messageOf(error) }),
    );
  }

  #end(error?: unknown): void {
    const { life } = this;
    if (error && !this.isOver) life.error = messageOf(error);
    for (const span of [life, ...life.stays, ...life.terms]) this.#close(span);
  }

  #logger(): Logger {
    const write = (fields: object, text: string): void => {
      const atMs = this.#sim.now();
      if ('code' in fields && fields.code === 'COMMANDS_LOST') this.life.lossWarnings.push(atMs);
      this.#history.lines.push({ atMs, name: this.life.name, text: `${text} ${JSON.stringify(fields)}` });
    };
    return { debug() {}, info: write, warn: write, error: write };
  }

  #below(limit: number): number {
    return Math.floor(this.#sim.random() * limit);
  }

  #span(): Span {
    return { fromMs: this.#sim.now(), untilMs: Infinity };
  }

  #close(span: Span | undefined): void {
    if (span) span.untilMs = Math.min(span.untilMs, this.#sim.now());
  }
}

function nameOf(index: number): string {
  return String.fromCharCode('a'.charCodeAt(0) + index);
}
