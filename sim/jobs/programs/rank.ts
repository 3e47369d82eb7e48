// The program that every rank and task of a history runs, on a simulated machine or as a real process.

import { JOB_LIMITS } from '../../../lib/jobs/limits.ts';
import type { JobName, RankObservation, RunIdentity } from '../observation.ts';
import type { JobSketch } from '../plan/plan.ts';

/** The program's one argument, as JSON. */
export interface RankOrder {
  readonly job: JobName;
  readonly sketch: JobSketch;
  readonly workMs: number;
}

/** What a rank asks of its system. Once the process is dead, no promise settles. */
export interface RankSystem {
  record(seen: RankObservation): void;
  sleep(delayMs: number): Promise<void>;
  print(text: string): Promise<void>;
  beat(): void;
  readInput(): Promise<string>;
  put(key: string, value: number): Promise<void>;
  /** Gives the data of the ranks that entered, by rank. */
  fence(name: string, data: number): Promise<ReadonlyMap<number, number>>;
  /** Undefined if the rank ended without putting it. */
  get(rank: number, key: string): Promise<number | undefined>;
  /** Gives the new ranks, or none. Only simulated ranks can spawn. */
  spawn?(count: number): Promise<readonly number[]>;
  /** A fence of a parent and its children. Gives the data of those that entered. */
  meetFamily?(data: number): Promise<readonly number[]>;
}

const ROUNDS = 3;
const CHILDREN = 2;
/** The number that the fence of a parent and its children has among the rounds. */
export const FAMILY_ROUND = -1;

export function inputOf({ reads, floods }: JobSketch): string[] {
  return reads ? ['one ', 'two '.padEnd(floods ? JOB_LIMITS.stdinAheadBytes * 1.5 : 0), 'three\n'] : [];
}

/** All that a run prints. It holds the pid, so that the output of two runs cannot pass for that of one. */
export function outputOf(pid: number): string[] {
  return Array.from({ length: ROUNDS }, (_, round) => `${pid} did round ${round}\n`);
}

/** Resolves to the exit status. */
export async function workAsRank(
  { sketch, workMs }: RankOrder,
  self: RunIdentity,
  system: RankSystem,
): Promise<number> {
  const { pid } = self;
  system.record({ what: 'started', ...self });
  const input = sketch.reads && !self.isSpawned ? await system.readInput() : '';
  for (const [round, line] of outputOf(pid).entries()) {
    if (sketch.work === 'mpi') await exchange(pid, round, system);
    if (sketch.spawns && round === 0) await raiseFamily(self, workMs / ROUNDS / 4, system);
    await system.sleep(workMs / ROUNDS);
    await system.print(line);
    if (sketch.beats) system.beat();
    if (sketch.hangs && self.rank === 0 && self.attempt === 1) {
      system.record({ what: 'stuck', pid });
      await new Promise(() => {});
    }
    if (sketch.flaky && self.rank === 0 && self.attempt === 1) return 1;
  }
  system.record({ what: 'finished', pid, input });
  return 0;
}

async function raiseFamily(
  { pid, rank, isSpawned }: RunIdentity,
  pauseMs: number,
  system: RankSystem,
): Promise<void> {
  if (!isSpawned) {
    if (rank > 0) return;
    const children = await system.spawn!(CHILDREN);
    system.record({ what: 'spawned', pid, children });
    if (children.length === 0) return;
    // So that a fault can strike while the children wait.
    await system.sleep(pauseMs);
  }
  system.record({ what: 'entered', pid, round: FAMILY_ROUND });
  const met = (await system.meetFamily!(pid)).toSorted((a, b) => a - b);
  system.record({ what: 'passed', pid, round: FAMILY_ROUND, met, got: met });
}

async function exchange(pid: number, round: number, system: RankSystem): Promise<void> {
  const key = `round ${round}`;
  system.record({ what: 'entered', pid, round });
  await system.put(key, pid);
  const met = await system.fence('round', pid);
  const got = await Promise.all(Array.from(met.keys(), (rank) => system.get(rank, key)));
  system.record({ what: 'passed', pid, round, met: [...met.values()], got: got.map((value) => value ?? 0) });
}
