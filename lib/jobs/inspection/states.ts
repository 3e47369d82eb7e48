// What a host can say about its ranks: for `radixctl status --ranks`, and for the report of a hang or a time limit.

import { flag, text, whole } from '../../overlay/wire/fields.ts';
import * as v from '../../valibot.ts';
import type { Schema } from '../../validation.ts';

/** What the operating system says about a rank together with its descendants. Null is what it does not tell. */
export interface ProcessState {
  /** `running`, `sleeping`, `blocked` (in the kernel, mostly for a disk), `stopped`, `starting` or `exited`. */
  readonly state: string;
  /** Over a short sample. 100 is one core. */
  readonly cpuPercent: number | null;
  readonly memoryBytes: number | null;
  /** The time since it last touched its heartbeat file, or null if it never has. */
  readonly sinceBeatMs: number | null;
  /** As its environment names them. */
  readonly gpus: readonly string[];
  /** Other ranks are in a fence that it has not entered. */
  readonly missesFence: boolean;
  /** Only if stack traces were asked for. It says so if there is none to be had. */
  readonly stack: string | null;
}

/**
 * A rank that has no process has one of the states `waiting`, `succeeded` and `failed`. One whose host did not answer
 * has `unknown`.
 */
export interface RankState extends ProcessState {
  readonly rank: number;
  readonly attempt: number;
  readonly host: string;
  readonly pid: number | null;
  /** The time since it last wrote output, or null if it never has. */
  readonly sinceOutputMs: number | null;
  /** It is kept only in a job that may have to report it. */
  readonly lastLine: string | null;
}

/** Ranks that are alike. The line and the stack are those of one of them, and null where they differ too much. */
export interface RankGroup extends Pick<RankState, 'state' | 'missesFence' | 'lastLine' | 'stack'> {
  readonly ranks: readonly number[];
  readonly hosts: readonly string[];
  readonly isHung: boolean;
  /** The highest among them. */
  readonly cpuPercent: number | null;
}

export const NO_PROCESS = {
  cpuPercent: null,
  memoryBytes: null,
  sinceBeatMs: null,
  gpus: [],
  missesFence: false,
  stack: null,
} as const satisfies Omit<ProcessState, 'state'>;

const measure = v.nullable(v.number());
const alike = {
  state: text,
  cpuPercent: measure,
  missesFence: flag,
  lastLine: v.nullable(text),
  stack: v.nullable(text),
};

export const rankGroupSchema: Schema<RankGroup> = v.object({
  ...alike,
  ranks: v.array(whole),
  hosts: v.array(text),
  isHung: flag,
});

export const rankStateSchema: Schema<RankState> = v.object({
  ...alike,
  rank: whole,
  attempt: whole,
  host: text,
  pid: v.nullable(whole),
  memoryBytes: measure,
  sinceOutputMs: measure,
  sinceBeatMs: measure,
  gpus: v.array(text),
});
