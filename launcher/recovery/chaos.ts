// `--chaos`: kills ranks and daemons on purpose, so that users can test a job's recovery.
import { createHash, randomInt } from 'node:crypto';
import { quote } from '../../daemon/cli/kinds.ts';
import type { JobHandle } from '../../lib/jobs/client/handle.ts';
import { LaunchError } from '../errors.ts';
import { parseCount, parseDurationMs, parseInteger } from '../options/values.ts';
import type { LaunchEvent } from '../run/events.ts';

export interface ChaosFault {
  readonly kind: 'daemon' | 'rank';
  /** A rank's number, or a daemon's host. If it is undefined, the seed picks one. */
  readonly target: string | undefined;
  /** The time from the start of the first rank. */
  readonly atMs: number;
}

export interface ChaosPlan {
  readonly faults: readonly ChaosFault[];
  readonly seed: number;
}

const MAX_SEED = 2 ** 32 - 1;

/** Reads items such as `daemon:node3@5s`, `rank@1m` and `seed=7`. */
export function parseChaos(items: readonly string[]): ChaosPlan {
  let seed = randomInt(1_000_000);
  const faults: ChaosFault[] = [];
  for (const item of items) {
    const [, kind, target, time] = /^(daemon|rank)(?::([^@]+))?@(.+)$/.exec(item) ?? [];
    if (item.startsWith('seed='))
      seed = parseInteger(item.slice('seed='.length), 'the seed of --chaos', 0, MAX_SEED);
    else if ((kind === 'daemon' || kind === 'rank') && time !== undefined) {
      const rank =
        kind === 'rank' && target !== undefined ? parseCount(target, 'the rank of --chaos', 0) : undefined;
      faults.push({
        kind,
        target: rank?.toString() ?? target,
        atMs: parseDurationMs(time, 'the time of --chaos'),
      });
    } else {
      throw new LaunchError(`--chaos takes daemon[:HOST]@TIME, rank[:N]@TIME and seed=N, not ${quote(item)}`);
    }
  }
  return { faults, seed };
}

export class Chaos {
  readonly #plan: ChaosPlan;
  readonly #job: JobHandle;
  readonly #daemonOf: (host: string) => number | undefined;
  readonly #report: (message: string) => void;
  /** The host of each rank that runs. */
  readonly #running = new Map<number, string>();
  #timers: NodeJS.Timeout[] | undefined;

  constructor(
    plan: ChaosPlan,
    job: JobHandle,
    daemonOf: (host: string) => number | undefined,
    report: (message: string) => void,
  ) {
    this.#plan = plan;
    this.#job = job;
    this.#daemonOf = daemonOf;
    this.#report = report;
  }

  event(event: LaunchEvent): void {
    if (event.type === 'rank-exit') this.#running.delete(event.rank);
    if (event.type !== 'rank-start') return;
    this.#running.set(event.rank, event.host);
    this.#timers ??= this.#plan.faults.map((fault, index) =>
      setTimeout(() => this.#inject(fault, index), fault.atMs),
    );
  }

  close(): void {
    for (const timer of this.#timers ?? []) clearTimeout(timer);
  }

  #inject({ kind, target }: ChaosFault, index: number): void {
    const { seed } = this.#plan;
    const ranks = [...this.#running.keys()].sort((a, b) => a - b);
    const drawn =
      ranks[createHash('sha256').update(`${seed} ${index}`).digest().readUInt32BE() % ranks.length] ?? -1;
    const how = target === undefined ? ` (seed=${seed})` : '';
    if (kind === 'rank') {
      const rank = target === undefined ? drawn : Number(target);
      if (!this.#running.has(rank))
        return this.#report(`--chaos found ${target ? `rank ${rank} not` : 'no rank'} running`);
      this.#report(`--chaos kills rank ${rank}${how}`);
      return this.#job.signal('SIGKILL', rank);
    }
    const host = target ?? this.#running.get(drawn);
    const daemon = host === undefined ? undefined : this.#daemonOf(host);
    if (daemon === undefined)
      return this.#report(`--chaos found no daemon${host ? ` on ${host}` : ''} to kill`);
    this.#report(`--chaos kills the daemon on ${host}${how}`);
    this.#job.crashDaemon(daemon);
  }
}
