// What the hosts of one world say to each other. mpi/world-log.ts explains the rounds in which they say it.

import { pack, unpack } from '../../overlay/wire/codec.ts';
import { binary, flag, text, whole } from '../../overlay/wire/fields.ts';
import * as v from '../../valibot.ts';
import { type Infer, tagged, wholeNumber } from '../../validation.ts';
import { JOB_LIMITS } from '../limits.ts';

/** The owner of the values that belong to no one rank. */
export const EVERYONE = -1;

const rank = wholeNumber(0, JOB_LIMITS.maxRanks);

/** A set of one world's ranks, as `Runs`. */
export const rankRuns = v.array(v.tuple([rank, rank]));

const noticeSchema = tagged({
  put: { rank, owner: wholeNumber(EVERYONE, JOB_LIMITS.maxRanks), key: text, value: binary },
  fence: { rank, name: text, members: rankRuns, data: v.nullable(binary) },
  /** Unless the end is `early`, which only an exit 0 can be, the rank's exit is the one in the job log. */
  ended: { rank, early: flag },
});
const noticesSchema = v.array(noticeSchema);

/** One host's notices. They stay packed, so that passing them on to many hosts costs only a copy for each. */
const batchSchema = v.object({ host: whole, serial: whole, notices: binary });

/** The hosts in `lost` are gone as of the end of this round. */
const roundSchema = v.object({ batches: v.array(batchSchema), lost: v.array(whole) });

/** `world` and `spawn` are the attempt and the spawn of a `WorldId`, and `from` is an index into the job's hosts. */
const address = { job: whole, world: whole, spawn: v.optional(whole), from: whole };
const addressSchema = v.object(address);

const LOG_MESSAGES = {
  /** All of the sender's subtree holds the round numbered `holds`, and has these batches for later ones. */
  'world-up': { epoch: whole, holds: whole, batches: v.array(batchSchema) },
  /** The first `committed` rounds are final, and `next` is proposed as the one after them. */
  'world-down': { epoch: whole, committed: whole, next: v.nullable(roundSchema) },
};
const logMessageSchema = tagged(LOG_MESSAGES);

export const WORLD_MESSAGES = {
  'world-up': { ...address, ...LOG_MESSAGES['world-up'] },
  'world-down': { ...address, ...LOG_MESSAGES['world-down'] },
};

/** What a host tells the world of one of its ranks. */
export type Notice = Infer<typeof noticeSchema>;
/** A rank's put, or its entry into a fence. */
export type Bulletin = Exclude<Notice, { type: 'ended' }>;
export type Batch = Infer<typeof batchSchema>;
export type Round = Infer<typeof roundSchema>;
export type LogMessage = Infer<typeof logMessageSchema>;
export type WorldMessage = LogMessage & Infer<typeof addressSchema>;

export function packNotices(notices: readonly Notice[]): Buffer {
  return Buffer.from(pack(notices));
}

/** Throws `WireError`. */
export function unpackNotices({ notices }: Batch): readonly Notice[] {
  return unpack(notices, noticesSchema, "a host's batch");
}
