import { messageOf, OverlayError, type OverlayErrorCode } from '../../errors.ts';
import { binary, text, whole } from '../../overlay/wire/fields.ts';
import * as v from '../../valibot.ts';
import { type Infer, tagged } from '../../validation.ts';

const failure = v.object({ name: text, message: text, code: v.nullable(v.union([text, v.number()])) });

/** Payloads and answers are encoded. Null stands for undefined. */
export const requestMessage = tagged({
  request: { id: whole, from: text, method: text, payload: v.nullable(binary) },
  cancel: { id: whole },
  answer: { id: whole, value: v.nullable(binary) },
  failure: { id: whole, failure },
});

export type RequestMessage = Infer<typeof requestMessage>;
export type RequestMessageOf<Type> = Extract<RequestMessage, { type: Type }>;

export function failureOf(error: unknown): Infer<typeof failure> {
  const { name = 'Error', code } = error instanceof Error ? (error as Error & { code?: unknown }) : {};
  return {
    name,
    message: messageOf(error),
    code: typeof code === 'string' || typeof code === 'number' ? code : null,
  };
}

/** The handler's error, as far as it travels: its name, its message and its code. */
export function errorOf({ name, message, code }: Infer<typeof failure>): Error {
  if (name === 'OverlayError') return new OverlayError(code as OverlayErrorCode, message);
  return Object.assign(new Error(message), { name }, code === null ? {} : { code });
}
