// All that can change the controller's state. Inputs travel in the job log, so each has a schema.

import { flag, text, whole } from '../../overlay/wire/fields.ts';
import * as v from '../../valibot.ts';
import { type Infer, oneOf, tagged } from '../../validation.ts';
import { rankGroupSchema } from '../inspection/states.ts';
import { jobHostSchema } from '../spec/spec.ts';
import { dynamicRequestSchema, noteSchema } from '../wire/dynamic.ts';
import {
  attemptIdFields,
  cpuSchema,
  daemonIdFields,
  exitSchema,
  loggedSpec,
  numeric,
} from '../wire/fields.ts';

/** A job's host, with the incarnation that its daemon had when the client named it. */
export const resolvedHostSchema = v.object({ ...jobHostSchema.entries, incarnation: whole });

/** Where rank 0 may listen for the others. */
export const endpointSchema = v.object({ address: text, port: whole });

/** What a daemon says of its host as it joins a DVM's pool. */
export const enlistmentSchema = v.object({
  name: text,
  /** 0 for a daemon that runs no ranks. */
  slots: whole,
  maxSlots: v.optional(numeric),
  memoryBytes: numeric,
  gpus: v.optional(whole),
  group: v.optional(text),
  preemptible: v.optional(flag),
  /** The user and the port for logging in again, should the daemon die. */
  user: v.optional(text),
  port: v.optional(whole),
  pid: whole,
  cpus: v.array(cpuSchema),
});

const job = whole;
/** An index into the job's hosts. */
const host = whole;

/** What a client asks of its job. */
const COMMANDS = {
  cancel: { job, status: numeric, signal: text, message: v.optional(text) },
  /** The client of this session is gone for good, or drops all further output. */
  abandon: { job, session: whole },
  /** A null rank means all of them. */
  signal: { job, name: text, rank: v.nullable(numeric) },
  suspend: { job, suspended: flag },
  /** Answers the event `hosts-wanted`. */
  offer: { job, hosts: v.array(resolvedHostSchema) },
  crash: { job, daemon: numeric },
  /** The ranks have had more input than the client can keep for another start. */
  'input-spent': { job },
};

/** What a host reports about its part of a job. */
const REPORTS = {
  started: { job, ...attemptIdFields, pid: whole },
  exited: { job, ...attemptIdFields, exit: exitSchema, drained: flag },
  /** The client has all of the attempt's output. */
  drained: { job, ...attemptIdFields },
  /** The next three are about the tasks that a host is handed ahead, which reserve.ts explains. */
  'reserve-wanted': { job, host, upTo: whole },
  'taken-up': { job, task: whole },
  'given-back': { job, tasks: v.array(whole) },
  /**
   * The host is ready for this round of the rendezvous. Only the host that was asked for one has an endpoint.
   */
  prepared: { job, host, round: whole, endpoint: v.nullable(endpointSchema) },
  /** Answers a roll call. */
  present: { job, host, rollCall: whole },
  /** What the host sees of its ranks under a hang timeout: see hangs.ts. */
  progress: {
    job,
    host,
    round: whole,
    isQuiet: flag,
    overdue: v.array(v.object(attemptIdFields)),
    wasDisturbed: flag,
  },
  /** The attempt has passed its time limit, and is to be inspected before it is stopped. */
  overran: { job, ...attemptIdFields },
  inspected: { job, host, id: whole, groups: v.array(rankGroupSchema) },
  /** For MPI's dynamic processes: a rank's request to the controller, and its note to other worlds. */
  ask: { job, ...attemptIdFields, id: whole, request: dynamicRequestSchema },
  tell: { job, ...attemptIdFields, note: noteSchema },
  /** The user is told once for each `topic`, however many hosts report it. */
  warning: { job, topic: text, message: text },
  /** A host cannot write its files of output. */
  'output-failed': { job, message: text },
  /** A daemon's own work for the job has met a bug. */
  'broke-down': { job, bug: text },
  /** The host has killed all that it had of a job that broke down. */
  cleared: { job, host },
};

export const inputSchema = tagged({
  ...COMMANDS,
  ...REPORTS,
  /** Submits a job, or without `submit` only attaches to the job that has this token. */
  attach: {
    token: text,
    client: v.object(daemonIdFields),
    submit: v.nullable(v.object({ spec: loggedSpec, specBytes: whole, hosts: v.array(resolvedHostSchema) })),
  },
  /** The daemon is about to leave, and its ranks are using their grace time. */
  preempted: daemonIdFields,
  'daemon-lost': {
    ...daemonIdFields,
    cause: oneOf('gone', 'silent'),
    heir: v.nullable(whole),
    /** The time after which its ranks are surely dead. */
    deadAfterMs: numeric,
  },
  /** A view in which daemons died or the root changed. Nobody sends it: each replica makes it from the view. */
  view: { epoch: whole, hasNewRoot: flag, deaths: v.array(v.object(daemonIdFields)) },
  /** Every living daemon has applied an entry of the root that came with the view of this epoch. */
  followed: { epoch: whole },
  /** A daemon joins a DVM's pool. */
  enlist: { ...daemonIdFields, host: enlistmentSchema },
  /** These daemons of a DVM get no more ranks. With `preempts` they also stop those that they have. */
  drain: { daemons: v.array(whole), preempts: flag },
  /** Cancels all of a DVM's jobs with this signal, and refuses those that follow. */
  stop: { signal: oneOf('SIGTERM', 'SIGKILL') },
  /** Only moves the controller's time on. */
  tick: {},
});

export type Input = Infer<typeof inputSchema>;
export type ResolvedHost = Infer<typeof resolvedHostSchema>;
export type Endpoint = Infer<typeof endpointSchema>;
export type Enlistment = Infer<typeof enlistmentSchema>;

export type InputOf<Type extends Input['type']> = Extract<Input, { type: Type }>;
export type JobInput = InputOf<keyof typeof COMMANDS | keyof typeof REPORTS>;
export type JobReport = InputOf<keyof typeof REPORTS>;

/** The part that sends a command or a report adds the job's number. */
type WithoutJob<T> = T extends unknown ? Omit<T, 'job'> : never;
export type Command = WithoutJob<InputOf<keyof typeof COMMANDS>>;
export type Report = WithoutJob<JobReport>;
