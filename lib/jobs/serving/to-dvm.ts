// What a client says to a DVM. A client imports only the types, and so loads no schema.

import { binary, flag, text, whole } from '../../overlay/wire/fields.ts';
import * as v from '../../valibot.ts';
import { type Infer, tagged } from '../../validation.ts';
import { jobHostSchema } from '../spec/spec.ts';

const signalName = v.pipe(text, v.regex(/^SIG[A-Z\d]+$/));

const request = tagged({
  status: { ranks: v.optional(flag) },
  logs: { daemons: v.nullable(v.array(whole)) },
  describe: { daemon: whole },
  find: { job: whole },
  wait: { job: whole },
  kill: { job: whole, signal: signalName },
  signal: { job: whole, signal: signalName },
  drain: { daemons: v.array(whole), preempts: flag },
  /** Answers once all living daemons know what this one does. */
  sync: {},
  /** While it is held, the end of this connection stops the DVM. */
  hold: { held: flag },
  stop: {},
});

const command = tagged({
  stdin: { bytes: v.nullable(binary) },
  signal: { name: signalName, rank: v.nullable(whole) },
  suspend: {},
  resume: {},
  cancel: { status: whole, signal: signalName },
  discard: {},
  offer: { hosts: v.array(jobHostSchema) },
  crash: { daemon: whole },
});

/** The part of the job's standard input that its ranks may not have read yet. */
const input = v.object({ offset: whole, pieces: v.array(binary), ended: flag });

export const toDvm = tagged({
  ping: {},
  call: { id: whole, request },
  /**
   * Submits a job, or with a null `spec` takes up again one that this client has submitted. A connection has one job
   * at most. The spec is checked later, so that the client is told what is wrong with it and is not just dropped.
   */
  own: { token: text, spec: v.unknown(), input },
  /** Follows a job's events and output, with no control over it. */
  read: { token: text },
  command: { command },
  /** The client has written out the `output` that was marked `confirm`. */
  confirm: {},
  /** Answers `file-wanted`. Without bytes or an error, the file has ended. */
  piece: { bytes: v.nullable(binary), error: v.nullable(text) },
  watch: {},
});

export type ToDvm = Infer<typeof toDvm>;
export type Request = Infer<typeof request>;
export type OwnerCommand = Infer<typeof command>;
export type KeptInput = Infer<typeof input>;
