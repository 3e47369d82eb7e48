// The schemas of the values that several job messages share. They check types, and leave ranges to the parts
// that know them.

import { text, whole } from '../../overlay/wire/fields.ts';
import * as v from '../../valibot.ts';
import { oneOf, type Schema } from '../../validation.ts';
import type { Exit, RaisedException } from '../events.ts';
import type { Cpu } from '../host-report.ts';
import type { JobSpec } from '../spec/spec.ts';

/**
 * Any number, NaN too: a status or a size that the system gave is no reason to lose the message that has it.
 */
export const numeric: Schema<number> = v.custom<number>((value) => typeof value === 'number');

export const daemonIdFields = { daemon: whole, incarnation: whole };
export const attemptIdFields = { rank: whole, attempt: whole };

export const exceptionSchema: Schema<RaisedException> = v.object({ traceback: text, time: numeric });

export const exitSchema: Schema<Exit> = v.object({
  kind: oneOf('exited', 'stopped', 'unstartable', 'time-limit', 'memory-limit', 'hung', 'aborted', 'lost'),
  status: numeric,
  signal: v.optional(text),
  detail: v.optional(text),
  stderr: v.optional(text),
  exception: v.optional(exceptionSchema),
  startTime: v.optional(numeric),
  durationMs: v.optional(numeric),
});

export const cpuSchema: Schema<Cpu> = v.object({
  id: numeric,
  core: numeric,
  socket: numeric,
  numa: numeric,
  l2cache: v.optional(numeric),
  l3cache: v.optional(numeric),
});

/**
 * A spec that is in the job log. The daemon that put it there has checked it with `checkSpec`. The others do
 * not look inside, since it may hold a million tasks and all daemons must accept the same jobs.
 */
export const loggedSpec = v.object({}) as Schema as Schema<JobSpec>;
