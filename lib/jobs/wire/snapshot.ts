// The schema of the controller's state, for the copy that a joining daemon is sent. controller/state.ts
// explains the fields, and the compiler checks that none is missing here.

import { flag, text, whole } from '../../overlay/wire/fields.ts';
import * as v from '../../valibot.ts';
import { oneOf, type Schema } from '../../validation.ts';
import { dynamicSchema } from '../controller/dynamic/state.ts';
import { endpointSchema, enlistmentSchema, resolvedHostSchema } from '../controller/inputs.ts';
import type { ControllerState, Job, Rank, Tally } from '../controller/state.ts';
import type { Failure, JobResult } from '../events.ts';
import { rankGroupSchema } from '../inspection/states.ts';
import {
  attemptIdFields,
  daemonIdFields,
  exceptionSchema,
  exitSchema,
  loggedSpec,
  numeric,
} from './fields.ts';

const indexes = v.array(whole);
const attempts = v.array(v.object(attemptIdFields));

const origin = v.object({ rank: whole, host: text, exception: exceptionSchema });

const failure: Schema<Failure> = v.object({
  exit: exitSchema,
  host: text,
  ranks: indexes,
  attempt: whole,
  atMs: numeric,
  origin: v.optional(origin),
});

const outcome = v.picklist(['succeeded', 'failed', 'not-started', 'timed-out', 'cancelled', 'detached']);

const result: Schema<JobResult> = v.object({
  job: whole,
  status: numeric,
  outcome,
  message: text,
  cause: v.nullable(failure),
  failures: v.array(failure),
  failureCount: whole,
  failedTasks: v.optional(v.array(v.object({ task: whole, text, host: text, exit: exitSchema }))),
  failedTaskCount: v.optional(whole),
  size: whole,
  succeeded: whole,
  attempts: whole,
  restartsUsed: whole,
  retriesUsed: whole,
  hostsLost: whole,
});

const rank: Schema<Rank> = v.object({
  host: whole,
  program: whole,
  cpus: indexes,
  memoryBytes: numeric,
  attempt: whole,
  announced: whole,
  process: oneOf('none', 'running', 'draining'),
  exit: v.nullable(exitSchema),
  fate: oneOf('waiting', 'open', 'suspect', 'succeeded', 'over'),
  restarts: whole,
  retries: whole,
  notBeforeMs: numeric,
  failed: v.optional(v.object({ host: whole, exit: exitSchema })),
  condemned: v.optional(v.object({ attempt: whole, exit: exitSchema })),
});

const tally: Schema<Tally> = v.object({
  cause: v.nullable(v.object({ failure, why: text })),
  pending: v.nullable(failure),
  failures: v.array(failure),
  failureCount: whole,
  firstExceptions: v.array(v.object({ attempt: whole, origin })),
  entered: whole,
  succeeded: whole,
  attempts: whole,
  restarts: whole,
  retries: whole,
  hostsLost: whole,
  preemptibleLost: whole,
  warned: v.array(text),
});

const job: Schema<Job> = v.object({
  id: whole,
  token: text,
  spec: loggedSpec,
  weightBytes: numeric,
  submittedMs: numeric,
  client: v.variant('state', [
    v.object({ state: v.literal('attached'), session: whole, ...daemonIdFields }),
    v.object({ state: v.literal('away'), session: whole, untilMs: numeric }),
  ]),
  queue: v.nullable(oneOf('new', 'waiting')),
  choices: v.array(text),
  hosts: v.array(
    v.object({
      ...resolvedHostSchema.entries,
      state: oneOf('up', 'leaving', 'down'),
      active: indexes,
      reserve: indexes,
      aliveMs: numeric,
      paidBy: whole,
      lostMs: v.optional(numeric),
    }),
  ),
  size: whole,
  skipped: whole,
  ranks: v.array(rank),
  waiting: indexes,
  notBeforeMs: numeric,
  straysUntilMs: numeric,
  recovering: flag,
  round: whole,
  rendezvous: v.variant('state', [
    v.object({ state: v.literal('none') }),
    v.object({
      state: v.literal('wanted'),
      at: whole,
      awaiting: indexes,
      endpoint: v.nullable(endpointSchema),
    }),
    v.object({ state: v.literal('used') }),
  ]),
  endpoint: v.nullable(endpointSchema),
  rollCall: v.nullable(v.object({ id: whole, atMs: numeric, awaiting: indexes, suspects: v.array(failure) })),
  rollCalls: whole,
  search: v.nullable(
    v.object({
      slots: whole,
      untilMs: v.nullable(numeric),
      offered: indexes,
      refused: v.array(text),
      regrows: flag,
      shunned: v.array(text),
    }),
  ),
  dropped: v.array(rank),
  growableSinceMs: v.nullable(numeric),
  delay: v.nullable(
    v.object({ reason: oneOf('answer', 'lease', 'grace', 'backoff'), sinceMs: numeric, isTold: flag }),
  ),
  watch: v.nullable(
    v.object({
      round: whole,
      pardons: whole,
      hostsLost: whole,
      awaiting: v.nullable(indexes),
      quiet: indexes,
      overdue: attempts,
      wasDisturbed: flag,
    }),
  ),
  inspection: v.nullable(
    v.object({
      id: whole,
      reason: oneOf('hang', 'timeout', 'rank-timeout'),
      culprits: attempts,
      detail: text,
      untilMs: numeric,
      awaiting: indexes,
      groups: v.array(rankGroupSchema),
    }),
  ),
  inspections: whole,
  overruns: attempts,
  suspended: flag,
  abandoned: flag,
  ending: v.nullable(
    v.object({
      reason: oneOf('not-started', 'timed-out', 'cancelled', 'decided'),
      status: numeric,
      signal: text,
      message: v.optional(text),
    }),
  ),
  breakdown: v.nullable(v.object({ bug: text, awaiting: indexes })),
  over: flag,
  wakeMs: v.nullable(numeric),
  tally,
  dynamic: v.optional(dynamicSchema),
});

export const stateSchema: Schema<ControllerState> = v.object({
  nextJob: whole,
  jobs: v.array(job),
  ended: v.array(
    v.object({
      token: text,
      result,
      command: text,
      detached: flag,
      client: v.nullable(v.object(daemonIdFields)),
    }),
  ),
  outcomes: v.record(outcome, whole),
  pool: v.array(
    v.object({
      ...enlistmentSchema.entries,
      ...daemonIdFields,
      state: oneOf('up', 'draining', 'down'),
      cause: v.nullable(oneOf('gone', 'silent', 'preempted')),
    }),
  ),
  stopping: flag,
  takeover: v.nullable(
    v.object({ epoch: whole, isFollowed: flag, unreported: v.array(v.object(daemonIdFields)) }),
  ),
  strayHosts: v.array(v.object({ name: v.nullable(text), nextJob: whole, untilMs: numeric })),
});
