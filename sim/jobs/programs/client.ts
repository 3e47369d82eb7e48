// The program of every client in a history: what radixrun and radixctl do, without their terminal.

import { messageOf } from '../../../lib/errors.ts';
import type { JobHandle, JobListener } from '../../../lib/jobs/client/handle.ts';
import { type JobEvent, type JobResult, type OutputChunk, STATUS } from '../../../lib/jobs/events.ts';
import type { RankState } from '../../../lib/jobs/inspection/states.ts';
import { sleep } from '../../../lib/jobs/remote/runtime.ts';
import type { JobHost, JobSpec } from '../../../lib/jobs/spec/spec.ts';
import type { Runtime, Timer } from '../../../lib/runtime.ts';
import type { ClientObservation } from '../observation.ts';
import { type ClientCommand, gpusOn, SLOTS } from '../plan/plan.ts';
import { inputOf } from './rank.ts';
import { CORES, type JobOrder, specOf } from './spec.ts';

export type ClientOrder = { readonly client: number } & (
  | ({ readonly role: 'owner' } & JobOrder)
  | { readonly role: ClientCommand; readonly number: number }
);

export type ClientSignal = 'interrupt' | 'discard' | 'suspend' | 'resume';

/** The daemons of a launch or of a DVM, as a client reaches them. */
export interface JobServer {
  readonly isShared: boolean;
  hosts(): Omit<JobHost, 'slots'>[];
  submit(token: string, spec: JobSpec, listener: JobListener): JobHandle;
  run(command: ClientCommand, job: number, listener: JobListener): Promise<JobResult>;
  rankStates(job: number): Promise<readonly RankState[]>;
  close(): void;
}

export interface ClientSystem {
  readonly clock: Pick<Runtime, 'after'>;
  connect(): Promise<JobServer>;
  record(seen: ClientObservation): void;
}

export class ClientProgram {
  readonly #order: ClientOrder;
  readonly #system: ClientSystem;
  #job: JobHandle | undefined;
  #offerTimer: Timer | undefined;
  #suspensions = 0;

  constructor(order: ClientOrder, system: ClientSystem) {
    const { client } = order;
    this.#order = order;
    this.#system = system;
    this.#run().then(
      (result) => system.record({ what: 'result', client, result }),
      (error: unknown) => system.record({ what: 'error', client, message: messageOf(error) }),
    );
  }

  /** One that comes before the job is submitted, or after its end, does nothing. */
  signal(signal: ClientSignal): void {
    const { client } = this.#order;
    if (signal === 'interrupt') this.#job?.cancel({ status: STATUS.signalBase + 2, signal: 'SIGINT' });
    else if (signal === 'discard') this.#job?.discardOutput();
    else if (signal === 'resume') this.#job?.resume();
    else {
      // The answer to one that has been taken back says nothing of the next.
      const asked = ++this.#suspensions;
      void this.#job?.suspend().then(() => {
        if (asked === this.#suspensions) this.#system.record({ what: 'suspended', client });
      });
    }
  }

  async #run(): Promise<JobResult> {
    const order = this.#order;
    const server = await this.#system.connect();
    try {
      if (order.role === 'owner') return await this.#own(order, server);
      if (order.role === 'status')
        this.#system.record({
          what: 'ranks',
          client: order.client,
          states: await server.rankStates(order.number),
        });
      return await server.run(order.role, order.number, {
        event() {},
        output: (chunks) => this.#take(chunks),
      });
    } finally {
      this.#job = undefined;
      this.#offerTimer?.cancel();
      server.close();
    }
  }

  #own(order: JobOrder, server: JobServer): Promise<JobResult> {
    const { sketch, timeoutMs } = order;
    const { clock } = this.#system;
    const hosts = (): JobHost[] =>
      server.hosts().map((host) => ({ ...host, slots: SLOTS, cpus: CORES, gpus: gpusOn(host.daemon) }));
    if (hosts().length === 0) throw new Error('no host is up');
    const offer = (): void => {
      job.offerHosts(hosts());
      this.#offerTimer = clock.after(timeoutMs / 2, offer);
    };
    const event = (told: JobEvent): void => {
      this.#system.record({ what: 'event', client: this.#order.client, event: told });
      if (told.type !== 'hosts-wanted') return;
      this.#offerTimer?.cancel();
      if (told.slots > 0) offer();
    };
    const output = (chunks: readonly OutputChunk[]): Promise<void> | void =>
      sketch.slowReader ? sleep(clock, timeoutMs / 20).then(() => this.#take(chunks)) : this.#take(chunks);
    const job = server.submit(`job ${order.job}`, specOf(order, hosts(), server.isShared), { event, output });
    this.#job = job;
    if (sketch.reads) void this.#feed(job, inputOf(sketch), sketch.timeouts * timeoutMs);
    return job.result;
  }

  async #feed(job: JobHandle, pieces: readonly string[], overMs: number): Promise<void> {
    for (const piece of pieces) {
      if (!(await job.writeStdin(Buffer.from(piece)))) return;
      await sleep(this.#system.clock, overMs / pieces.length);
    }
    job.endStdin();
  }

  #take(chunks: readonly OutputChunk[]): void {
    const { client } = this.#order;
    for (const { pid, stream, bytes } of chunks) {
      if (stream === 'stdout' && bytes.length > 0)
        this.#system.record({ what: 'output', client, pid, text: Buffer.from(bytes).toString() });
    }
  }
}
