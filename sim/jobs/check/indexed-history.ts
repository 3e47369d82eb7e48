import type { JobEvent, JobResult } from '../../../lib/jobs/events.ts';
import type { RankState } from '../../../lib/jobs/inspection/states.ts';
import type { Harm, History, Life, Observation, Terms } from '../../history/observation.ts';
import { nameOfJob } from '../describe.ts';
import {
  type ClientRole,
  type DirectorObservation,
  hostNameOf,
  type JobObservation,
  type RankObservation,
  type RunIdentity,
} from '../observation.ts';
import type { JobSketch } from '../plan/plan.ts';

/** These tell of a plan's faults: a pause, and a close whose time ran out while others were out of reach. */
const FAULT_WARNINGS: readonly string[] = ['LOOP_PAUSED', 'UNDELIVERED'];

export type Timed<T> = T & { readonly atMs: number };

export interface RunRecord extends RunIdentity {
  readonly startedMs: number;
  /** The times at which it was seen to execute, in order. */
  readonly signsMs: number[];
  readonly fences: Timed<Extract<RankObservation, { what: 'entered' | 'passed' }>>[];
  finished?: Timed<{ readonly input: string }>;
  /** What its host has put in a file. */
  readonly written: Timed<{ readonly text: string }>[];
  stuckMs?: number;
  spawn?: Timed<{ readonly children: readonly number[] }>;
  goneMs?: number;
  isLeftOver?: boolean;
}

export interface ClientRecord {
  readonly id: number;
  readonly role: ClientRole;
  readonly startedMs: number;
  readonly beside: Life | undefined;
  readonly events: Timed<{ readonly event: JobEvent }>[];
  readonly output: Timed<{ readonly pid: number; readonly text: string }>[];
  readonly stopsMs: number[];
  ranks?: Timed<{ readonly states: readonly RankState[] }>;
  told?: Timed<{ readonly result: JobResult }>;
  error?: Timed<{ readonly message: string }>;
}

export interface JobRecord {
  /** For messages, such as "job A". */
  readonly title: string;
  readonly sketch: JobSketch;
  /** In the order of their starts. */
  readonly runs: RunRecord[];
  /** The owner first. */
  readonly clients: ClientRecord[];
  readonly deeds: Timed<Extract<DirectorObservation, { what: 'did' }>>[];
}

export interface DaemonRecord {
  readonly life: Life;
  readonly host: string;
  readonly upMs: number;
  /** When it was killed, closed or told to leave. */
  endedMs: number;
}

/** A history of jobs, arranged by job, run and client. */
export class IndexedJobHistory {
  readonly terms: Terms;
  readonly jobs: JobRecord[] = [];
  readonly daemons: DaemonRecord[] = [];
  readonly harms: Timed<Harm>[] = [];
  /** When daemons were told to leave. */
  readonly preemptionsMs: number[] = [];
  /** What shows a bug by itself: a daemon that failed, or a run that could not go on. */
  readonly failures: string[] = [];
  readonly breakdowns: string[] = [];
  /** The results that the daemons of a DVM for one job have stored. */
  readonly stored: JobResult[] = [];
  /** Some daemon has closed in order, though nobody told it to leave. */
  hasStopped = false;
  hasEnded = false;
  copiesAgree = true;
  readonly #runs = new Map<number, RunRecord>();
  readonly #clients: ClientRecord[] = [];

  constructor({ terms, observations }: History) {
    this.terms = terms;
    for (const observation of observations) this.#add(observation);
  }

  daemonOn(host: string): DaemonRecord | undefined {
    return this.daemons.find((daemon) => daemon.host === host);
  }

  #add(seen: Observation): void {
    const { atMs } = seen;
    const end = (life: Life | undefined): void => {
      const daemon = this.daemons.find((each) => each.life === life);
      if (daemon) daemon.endedMs = Math.min(daemon.endedMs, atMs);
    };
    if (seen.type === 'job') this.#addOfJob(seen.seen, atMs);
    else if (seen.type === 'up')
      this.daemons.push({ life: seen.life, host: hostNameOf(seen), upMs: atMs, endedMs: Infinity });
    else if (seen.type === 'breakdown') this.breakdowns.push(seen.message);
    else if (seen.type === 'phase') this.hasEnded = seen.phase === 'ended';
    else if (seen.type === 'warning' && !FAULT_WARNINGS.includes(seen.code))
      this.failures.push(`a daemon warned of ${seen.code}: ${seen.message}`);
    else if (seen.type === 'harm') {
      this.harms.push({ ...seen.harm, atMs });
      if (seen.harm.kind === 'kill' || seen.harm.kind === 'crash') end(seen.harm.lives[0]);
    } else if (seen.type === 'call' && seen.call.op === 'close') {
      this.preemptionsMs.push(atMs);
      end(seen.life);
    } else if (seen.type === 'closed') {
      const wasUp = this.daemons.some(({ life, endedMs }) => life === seen.life && endedMs === Infinity);
      this.hasStopped ||= wasUp && seen.reason === 'closed';
      end(seen.life);
      if (seen.reason === 'error') this.failures.push(`a daemon closed for a bug: ${seen.message}`);
    }
  }

  #addOfJob(seen: JobObservation, atMs: number): void {
    if (seen.what === 'submitted') {
      this.jobs[seen.job] = {
        title: `job ${nameOfJob(seen.job)}`,
        sketch: seen.sketch,
        runs: [],
        clients: [],
        deeds: [],
      };
    } else if (seen.what === 'client') {
      const { client: id, role, beside } = seen;
      this.#clients[id] = { id, role, beside, startedMs: atMs, events: [], output: [], stopsMs: [] };
      this.jobs[seen.job]!.clients.push(this.#clients[id]);
    } else if (seen.what === 'did') {
      this.jobs[seen.job]?.deeds.push({ ...seen, atMs });
    } else if (seen.what === 'compared') {
      this.copiesAgree = seen.copiesAgree;
    } else if (seen.what === 'left-over') {
      for (const pid of seen.pids) this.#runs.get(pid)!.isLeftOver = true;
    } else if (seen.what === 'written') {
      this.#runs.get(seen.pid)!.written.push({ ...seen, atMs });
    } else if (seen.what === 'stored') {
      this.stored.push(seen.result);
    } else if ('client' in seen) {
      const client = this.#clients[seen.client]!;
      if (seen.what === 'event') client.events.push({ ...seen, atMs });
      else if (seen.what === 'output') client.output.push({ ...seen, atMs });
      else if (seen.what === 'ranks') client.ranks = { ...seen, atMs };
      else if (seen.what === 'suspended') client.stopsMs.push(atMs);
      else if (seen.what === 'result') client.told = { ...seen, atMs };
      else client.error = { ...seen, atMs };
    } else this.#addOfRank(seen, atMs);
  }

  #addOfRank(seen: RankObservation, atMs: number): void {
    if (seen.what === 'started') {
      const started = { ...seen, startedMs: atMs, signsMs: [], fences: [], written: [] };
      this.#runs.set(seen.pid, started);
      this.jobs[seen.job]!.runs.push(started);
    }
    const run = this.#runs.get(seen.pid)!;
    if (seen.what === 'gone') run.goneMs = atMs;
    else run.signsMs.push(atMs);
    if (seen.what === 'finished') run.finished = { ...seen, atMs };
    else if (seen.what === 'stuck') run.stuckMs = atMs;
    else if (seen.what === 'spawned') run.spawn = { ...seen, atMs };
    else if (seen.what === 'entered' || seen.what === 'passed') run.fences.push({ ...seen, atMs });
  }
}

export function nameOfRun({ pid, attempt, rank, host }: RunRecord): string {
  return `process ${pid} (attempt ${attempt} of rank ${rank} on ${host})`;
}

/** The last time that it was seen to execute. */
export function lastSignMs({ signsMs }: RunRecord): number {
  return signsMs.at(-1)!;
}

/** What the job's clients were told of its end, earliest first. A detached job's owner is told only its number. */
export function resultsOf({ clients }: JobRecord): Timed<{ readonly result: JobResult }>[] {
  return clients
    .flatMap(({ told }) => (told && told.result.outcome !== 'detached' ? [told] : []))
    .sort((a, b) => a.atMs - b.atMs);
}
