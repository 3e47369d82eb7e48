import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Life } from '../../../sim/history/observation.ts';
import type { ClientObservation, RankObservation } from '../../../sim/jobs/observation.ts';
import type { JobPlan } from '../../../sim/jobs/plan/plan.ts';
import type { ClientProcess, ClientStart, JobTestbed } from '../../../sim/jobs/testbed.ts';
import { bundleInto } from '../bundle.ts';
import { DaemonChild } from '../daemon-child.ts';
import type { ChaosHosts } from '../hosts.ts';
import { JsonLinesTail } from '../json-lines-tail.ts';
import type { JobOrderLine } from './orders.ts';

const POLL_MS = 10;

type Seen = RankObservation | ClientObservation;

/** The run's daemons, which another testbed has started. */
export interface RealDaemons {
  readonly dir: string;
  readonly secret: string;
  readonly hosts: ChaosHosts;
  childOf(life: Life): DaemonChild;
}

/** Runs a plan's ranks and clients as real processes. */
export class RealJobTestbed implements JobTestbed {
  readonly rankCommand: readonly string[];
  readonly #on: JobPlan['on'];
  readonly #daemons: RealDaemons;
  readonly #file: string;
  readonly #clientProgram: string;
  readonly #clients: DaemonChild[] = [];
  /** The system may give a pid to another process, so a rank is known by its time of start too. */
  readonly #startTimes = new Map<number, string | undefined>();
  #poller: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(on: JobPlan['on'], daemons: RealDaemons) {
    this.#on = on;
    this.#daemons = daemons;
    this.#file = join(daemons.dir, 'jobs');
    this.#clientProgram = bundleInto(daemons.dir, new URL('client.js', import.meta.url));
    this.rankCommand = [
      process.execPath,
      bundleInto(daemons.dir, new URL('rank.js', import.meta.url)),
      this.#file,
    ];
  }

  onObservation(listener: (seen: Seen, atMs: number) => void): void {
    const tail = new JsonLinesTail<[atMs: number, Seen]>(this.#file);
    this.#poller = setInterval(() => {
      for (const [atMs, seen] of tail.read(false)) {
        if (seen.what === 'started') this.#startTimes.set(seen.pid, startTimeOf(seen.pid));
        listener(seen, atMs);
      }
    }, POLL_MS);
  }

  startClient({ order, members, beside }: ClientStart): ClientProcess {
    const { dir, secret, hosts } = this.#daemons;
    const child =
      this.#on === 'launch'
        ? this.#daemons.childOf(0)
        : new DaemonChild(
            this.#clientProgram,
            join(dir, `client-${order.client}`),
            hosts.hostOfClient(beside),
          );
    this.#clients.push(child);
    if (this.#isClosed) child.kill();
    tell(child, { type: 'start', order, members, secret, file: this.#file });
    return {
      signal: (signal) => tell(child, { type: 'signal', signal }),
      pause: () => child.pause(),
      kill: () => child.kill(),
    };
  }

  killRank(pid: number): void {
    try {
      if (this.exists(pid)) process.kill(pid, 'SIGKILL');
    } catch {
      // It has just ended by itself.
    }
  }

  exists(pid: number): boolean {
    const startTime = startTimeOf(pid);
    return startTime !== undefined && startTime === this.#startTimes.get(pid);
  }

  poison(life: Life, job: number): void {
    tell(this.#daemons.childOf(life), { type: 'poison', job });
  }

  close(): Promise<unknown> {
    this.#isClosed = true;
    clearInterval(this.#poller);
    for (const child of this.#clients) child.kill();
    for (const pid of this.#startTimes.keys()) this.killRank(pid);
    return Promise.all(this.#clients.map((child) => child.ended));
  }
}

function tell(child: DaemonChild, line: JobOrderLine): void {
  child.tell(JSON.stringify(line));
}

/** Undefined for a process that is gone, or only waits to be reaped. */
function startTimeOf(pid: number): string | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'latin1');
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    return fields[0] === 'Z' ? undefined : fields[19];
  } catch {
    return undefined;
  }
}
