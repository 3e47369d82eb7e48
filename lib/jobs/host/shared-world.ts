import { Queue } from '../../queue.ts';
import { describeBug } from '../controller/breakdown.ts';
import { hostAt } from '../controller/job.ts';
import type { Job } from '../controller/state.ts';
import type { Courier } from '../courier.ts';
import type { Exit } from '../events.ts';
import type { LogWriter } from '../log/writer.ts';
import { WorldLog } from '../mpi/world-log.ts';
import type { Overlay } from '../overlay.ts';
import type { WorldId } from '../wire/dynamic.ts';
import { type Notice, type Bulletin, unpackNotices, type WorldMessage } from '../wire/world.ts';
import type { WorldListener } from './machine.ts';

export interface WorldContext {
  readonly job: Job;
  readonly hostIndex: number;
  readonly overlay: Pick<Overlay, 'clock' | 'parentOf'>;
  readonly courier: Pick<Courier, 'send'>;
  readonly writer: Pick<LogWriter, 'put'>;
}

/** The world's ranks are the job's from `first` on. Everything here counts them from 0. */
interface WorldPart {
  readonly id: WorldId;
  readonly first: number;
  readonly size: number;
  /** The ends that the job log has told, by rank. Call `exitLogged` for each one that is added. */
  readonly exits: ReadonlyMap<number, Exit>;
  readonly listener: Pick<WorldListener, 'rankEnded' | 'heard'>;
}

const EXIT_ZERO: Exit = { kind: 'exited', status: 0 };

/**
 * Joins this host to the log of one world, and tells the listener what that log says.
 *
 * A rank's end goes into the log behind its bulletins. An exit 0 does so at once. Any other end waits for the job
 * log, both where it is announced and where it is heard, because the job's policy comes first: a peer that is
 * about to be stopped must not take the end for a failure of its own.
 */
export class SharedWorld {
  readonly #context: WorldContext;
  readonly #log: WorldLog;
  readonly #listener: WorldPart['listener'];
  readonly #exits: ReadonlyMap<number, Exit>;
  readonly #ranksByHost = new Map<number, number[]>();
  /** The ranks of this host whose end has not been announced. */
  readonly #unannounced: Set<number>;
  readonly #finished = new Set<number>();
  /** The log's notices that the listener has yet to hear. The first is an end that the job log has yet to tell. */
  readonly #unheard = new Queue<Notice>();
  readonly #ended = new Set<number>();
  #closed = false;

  constructor(context: WorldContext, { id, first, size, exits, listener }: WorldPart) {
    const { job, hostIndex: self, overlay, courier } = context;
    this.#context = context;
    this.#listener = listener;
    this.#exits = exits;
    for (const [number, rank] of job.ranks.slice(first, first + size).entries()) {
      // A rank that was given up before the start has no host to speak for it.
      if (rank.attempt === 0) this.#unheard.push({ type: 'ended', rank: number, early: false });
      else if (!this.#ranksByHost.get(rank.host)?.push(number)) this.#ranksByHost.set(rank.host, [number]);
    }
    this.#unannounced = new Set(this.#ranksByHost.get(self));
    const address = { job: job.id, world: id.attempt, spawn: id.spawn, from: self };
    this.#log = new WorldLog({
      self,
      hosts: Array.from(this.#ranksByHost.keys(), (host) => ({ host, daemon: hostAt(job, host).daemon })),
      parentOf: overlay.parentOf,
      defer: (run) => overlay.clock.defer(() => this.#guarded(run)),
      send: (host, message) => courier.send(hostAt(job, host), { ...message, ...address }),
      woken: () => this.#announceEnds(),
      apply: (batch) => this.#hear(unpackNotices(batch)),
      applyLoss: (host) =>
        this.#hear(
          (this.#ranksByHost.get(host) ?? []).map((rank) => ({ type: 'ended', rank, early: false })),
        ),
    });
  }

  listen(): void {
    this.#log.wake();
  }

  announce(bulletin: Bulletin): void {
    this.#log.append(bulletin);
  }

  /** A rank of this host has exited 0, and nothing is left of it. */
  rankFinished(rank: number): void {
    this.#finished.add(rank);
    this.#announceEnd(rank);
  }

  /** The job log has told of this rank's end. */
  exitLogged(rank: number): void {
    this.#announceEnd(rank);
    this.#hear([]);
  }

  jobChanged(): void {
    const { job } = this.#context;
    for (const host of this.#ranksByHost.keys())
      if (hostAt(job, host).state === 'down') this.#log.hostLost(host);
  }

  /** Returns false if the message is ahead of this host's copy of the job log. */
  received(message: WorldMessage): boolean {
    return this.#guarded(() => this.#log.received(message.from, message)) ?? true;
  }

  resend(daemon: number): void {
    const { job } = this.#context;
    for (const host of this.#ranksByHost.keys())
      if (hostAt(job, host).daemon === daemon) this.#log.resend(host);
  }

  close(): void {
    this.#closed = true;
  }

  #announceEnds(): void {
    for (const rank of this.#unannounced) this.#announceEnd(rank);
  }

  #announceEnd(rank: number): void {
    const early = this.#finished.has(rank);
    if (!this.#log.isAwake || !(early || this.#exits.has(rank))) return;
    if (this.#unannounced.delete(rank)) this.#log.append({ type: 'ended', rank, early });
  }

  #hear(notices: readonly Notice[]): void {
    for (const notice of notices) this.#unheard.push(notice);
    for (let notice = this.#unheard.first; notice; notice = this.#unheard.first) {
      if (notice.type !== 'ended') this.#listener.heard(notice);
      else if (!this.#ended.has(notice.rank)) {
        const exit = notice.early ? EXIT_ZERO : this.#exits.get(notice.rank);
        if (!exit) return;
        this.#ended.add(notice.rank);
        this.#listener.rankEnded(notice.rank, exit);
      }
      this.#unheard.shift();
    }
  }

  /** A bug in a job's exchange ends that job, and not the daemon, which may serve others. */
  #guarded<T>(work: () => T): T | undefined {
    if (this.#closed) return undefined;
    try {
      return work();
    } catch (error) {
      const { job, writer } = this.#context;
      this.close();
      writer.put({ type: 'broke-down', job: job.id, bug: describeBug(error) });
      return undefined;
    }
  }
}
