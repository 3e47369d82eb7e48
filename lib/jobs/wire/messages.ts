// What one daemon sends to another about jobs. The ring strategy may lose any of it, so each message is
// either numbered or states an absolute position, and its sender can always send it again.

import { binary, flag, text, whole } from '../../overlay/wire/fields.ts';
import * as v from '../../valibot.ts';
import { oneOf, type Schema, tagged } from '../../validation.ts';
import type { HostReport } from '../host-report.ts';
import { rankStateSchema } from '../inspection/states.ts';
import type { LogTime } from '../log/log-clock.ts';
import { parcelSchema } from './entries.ts';
import { attemptIdFields, cpuSchema, numeric } from './fields.ts';
import { type OutputMessage, unpackOutput } from './output.ts';
import { stateSchema } from './snapshot.ts';
import { WORLD_MESSAGES, type WorldMessage } from './world.ts';

/** `session` is that of the job's client. It rises each time that a client attaches. */
const inSession = { job: whole, session: whole };

const hostReport: Schema<HostReport> = v.object({
  cores: numeric,
  memoryBytes: numeric,
  freeMemoryBytes: numeric,
  load: numeric,
  cpus: v.array(cpuSchema),
  gpus: v.optional(whole),
});

const logTime: Schema<LogTime> = v.object({
  loggedMs: numeric,
  holds: v.array(v.object({ id: text, untilMs: numeric, waitMs: numeric })),
});

const wayCheck = { way: oneOf('tree', 'line'), serial: whole };

const messageSchema = tagged({
  /** The client has taken this many of the host's batches of output. */
  confirm: { ...inSession, batches: whole },
  /** An attempt has taken standard input up to `offset`. With `again`, what follows must be sent anew. */
  'stdin-wanted': {
    ...inSession,
    ...attemptIdFields,
    offset: v.union([whole, v.literal('no-more')]),
    again: flag,
  },
  stdin: { ...inSession, ...attemptIdFields, offset: whole, bytes: binary, last: flag },
  /**
   * The controller's state as of the receiver's `hello` entry, or null from a daemon that has none either.
   */
  snapshot: { hello: whole, state: v.nullable(stateSchema), time: logTime, stampMs: numeric },
  /** Asks the root to log these reports. */
  parcel: { parcel: parcelSchema },
  ...WORLD_MESSAGES,
  /** Asks whether messages arrive on this way, and its answer, on the same way: see courier.ts. */
  'way-check': wayCheck,
  'way-open': wayCheck,
  /** The sender has had an answer on the receiver's line before any on the tree, and now uses its own. */
  'line-taken': {},
  /** Asks the root whether the sender is still a member, and its answer. `atMs` is on the asker's clock. */
  'lease-wanted': { atMs: numeric },
  'lease-granted': { atMs: numeric },
  /** The sender has applied the job log up to the receiver's barrier. */
  'barrier-passed': { serial: whole },
  'states-wanted': { job: whole, serial: whole },
  states: { serial: whole, states: v.array(rankStateSchema) },
  describe: { withGpus: flag },
  description: { report: hostReport },
});

/** Not read-only, because the receiver of a snapshot goes on to change the state in it. */
export type JobMessage = v.InferOutput<typeof messageSchema> | WorldMessage;
type MessageOf<Type> = Readonly<Extract<JobMessage, { type: Type }>>;
export type ConfirmMessage = MessageOf<'confirm'>;
export type StdinWantedMessage = MessageOf<'stdin-wanted'>;
export type StdinMessage = MessageOf<'stdin'>;
export type WayMessage = MessageOf<'way-check' | 'way-open' | 'line-taken'>;
export type SnapshotMessage = MessageOf<'snapshot'>;

/** Undefined if the payload is malformed. */
export function readMessage(payload: unknown): JobMessage | OutputMessage | undefined {
  if (Buffer.isBuffer(payload)) return unpackOutput(payload);
  return v.is(messageSchema, payload) ? (payload as JobMessage) : undefined;
}
