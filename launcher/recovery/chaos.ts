/** Faults on purpose, for rehearsing a job's recovery. */
import { createHash, randomInt } from 'node:crypto';
import type { JobHandle } from '../../lib/jobs/client.ts';
import { LaunchError } from '../errors.ts';
import type { LaunchEvent } from '../run/events.ts';
import { parseCount, parseDurationMs, parseInteger, quote } from '../options/values.ts';

export interface Strike {
  readonly kind: 'daemon' | 'rank';
  /** A rank's number, or a daemon's host. Undefined leaves it to the seed. */
  readonly target: string | undefined;
  /** From the start of the first rank. */
  readonly atMs: number;
}

export interface ChaosPlan {
  readonly strikes: readonly Strike[];
  readonly seed: number;
}

const MAX_SEED = 2 ** 32 - 1;

/** Reads items such as `daemon:node3@5s`, `rank@1m` and `seed=7`. */
export function parseChaos(items: readonly string[]): ChaosPlan {
  let seed = randomInt(1_000_000);
  const strikes: Strike[] = [];
  for (const item of items) {
    const [, kind, target, time] = /^(daemon|rank)(?::([^@]+))?@(.+)$/.exec(item) ?? [];
    if (item.startsWith('seed='))
      seed = parseInteger(item.slice('seed='.length), 'the seed of --chaos', 0, MAX_SEED);
    else if ((kind === 'daemon' || kind === 'rank') && time !== undefined) {
      const rank =
        kind === 'rank' && target !== undefined ? parseCount(target, 'the rank of --chaos', 0) : undefined;
      strikes.push({
        kind,
        target: rank?.toString() ?? target,
        atMs: parseDurationMs(time, 'the time of --chaos'),
      });
    } else {
      throw new LaunchError(`--chaos takes daemon[:HOST]@TIME, rank[:N]@TIME and seed=N, not ${quote(item)}`);
    }
  }
  return { strikes, seed };
}

export class Chaos {
  readonly #plan: ChaosPlan;
  readonly #job: JobHandle;
  readonly #daemonOf: (host: string) => number | undefined;
  readonly #tell: (message: string) => void;
  /** The host of each rank that runs. */
  readonly #running = new Map<number, string>();
  #timers: NodeJS.Timeout[] | undefined;

  constructor(
    plan: ChaosPlan,
    job: JobHandle,
    daemonOf: (host: string) => number | undefined,
    tell: (message: string) => void,
  ) {
    this.#plan = plan;
    this.#job = job;
    this.#daemonOf = daemonOf;
    this.#tell = tell;
  }

  event(event: LaunchEvent): void {
    if (event.type === 'rank-exit') this.#running.delete(event.rank);
    if (event.type !== 'rank-start') return;
    this.#running.set(event.rank, event.host);
    this.#timers ??= this.#plan.strikes.map((strike, index) =>
      setTimeout(() => this.#strike(strike, index), strike.atMs),
    );
  }

  close(): void {
    for (const timer of this.#timers ?? []) clearTimeout(timer);
  }

  #strike({ kind, target }: Strike, index: number): void {
    const { seed } = this.#plan;
    const ranks = [...this.#running.keys()].sort((a, b) => a - b);
    const drawn =
      ranks[createHash('sha256').update(`${seed} ${index}`).digest().readUInt32BE() % ranks.length] ?? -1;
    const how = target === undefined ? ` (seed=${seed})` : '';
    if (kind === 'rank') {
      const rank = target === undefined ? drawn : Number(target);
      if (!this.#running.has(rank))
        return this.#tell(`--chaos found ${target ? `rank ${rank} not` : 'no rank'} running`);
      this.#tell(`--chaos kills rank ${rank}${how}`);
      return this.#job.signal('SIGKILL', rank);
    }
    const host = target ?? this.#running.get(drawn);
    const daemon = host === undefined ? undefined : this.#daemonOf(host);
    if (daemon === undefined)
      return this.#tell(`--chaos found no daemon${host ? ` on ${host}` : ''} to kill`);
    this.#tell(`--chaos kills the daemon on ${host}${how}`);
    this.#job.crashDaemon(daemon);
  }
}
