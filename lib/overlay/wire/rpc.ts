// Requests from one daemon to another, and their answers. They are payloads of reliable sends on a topic of their own.
import * as v from '../../valibot.ts';
import { type Infer, oneOf, tagged } from '../../validation.ts';
import { binary, text, whole } from './fields.ts';

/** A user's topic cannot start with NUL. */
export const RPC_TOPIC = '\0questions';

/** `value` asks for a key's encoded value. `absentees` asks the root who has not entered a fence. */
const subject = oneOf('value', 'absentees');

const answer = v.nullable(v.union([binary, v.array(whole)]));

export const rpcMessage = tagged({
  ask: { id: whole, subject, name: text },
  answer: { id: whole, answer },
  /** The caller has stopped waiting. */
  withdraw: { id: whole, name: text },
});

export type RpcSubject = Infer<typeof subject>;
export type RpcAnswer = Infer<typeof answer>;
export type RpcMessage = Infer<typeof rpcMessage>;
