// Every value that comes from outside (an argument, an option, a file, a frame) is checked against a valibot
// schema. This file adds the schemas that many parts share, and the wording of a refusal.
//
// A schema's message completes the sentence "<name> must be …", as in `v.boolean('true or false')`.

import { OverlayError } from './errors.ts';
import * as v from './valibot.ts';

export type Schema<T = unknown> = v.GenericSchema<unknown, T>;

/** A schema that is one test. A hot path can call `check` itself, and run the schema only to word a refusal. */
export type Simple<T> = Schema<T> & { readonly check: (value: unknown) => boolean };

type DeepReadonly<T> = T extends Uint8Array
  ? T
  : T extends object
    ? { readonly [K in keyof T]: DeepReadonly<T[K]> }
    : T;

/** The type of the plain data that a schema accepts. */
export type Infer<S extends v.GenericSchema> = DeepReadonly<v.InferOutput<S>>;

export function wholeNumber(min: number, max: number): Simple<number> {
  const fits = (value: unknown): boolean =>
    Number.isInteger(value) && Number(value) >= min && Number(value) <= max;
  return v.custom<number>(fits, `a whole number from ${min} to ${max}`);
}

export function milliseconds(minMs = -Infinity): Schema<number> {
  const expected = `a number of milliseconds${minMs > -Infinity ? `, at least ${minMs}` : ''}`;
  return v.custom<number>((value) => Number.isFinite(value) && Number(value) >= minMs, expected);
}

export const abortSignal: Schema<AbortSignal> = v.custom<AbortSignal>(
  (value) => value instanceof AbortSignal,
  'an AbortSignal',
);

export function oneOf<const Words extends readonly string[]>(...words: Words): Schema<Words[number]> {
  return v.picklist(words, words.map((word) => `'${word}'`).join(' or '));
}

/** An object that is neither null nor an array. */
export const plainObject: Schema<object> = v.custom<object>(
  (value) => typeof value === 'object' && value !== null && !Array.isArray(value),
  'an object',
);

const UNKNOWN_KEY = 'a known key';

/** An object of options. An unknown key is refused, because it is most often a misspelt one. */
export function optionsObject<const Entries extends v.ObjectEntries>(
  entries: Entries,
): Schema<v.InferOutput<v.ObjectSchema<Entries, undefined>>> {
  return v.pipe(
    plainObject,
    // `v.strictObject` would also refuse the keys that an object inherits.
    v.rawCheck(({ dataset, addIssue }) => {
      const key = dataset.typed
        ? Object.keys(dataset.value).find((own) => !Object.hasOwn(entries, own))
        : undefined;
      if (key !== undefined)
        addIssue({ input: key, expected: UNKNOWN_KEY, message: Object.keys(entries).join(', ') });
    }),
    v.object(entries, 'an object'),
  );
}

type Tagged<Variants extends Record<string, v.ObjectEntries>> = {
  [Type in keyof Variants]: { type: Type } & v.InferOutput<v.ObjectSchema<Variants[Type], undefined>>;
}[keyof Variants];

/** Objects told apart by their `type`. It looks the variant up, where `v.variant` would try each in turn. */
export function tagged<Variants extends Record<string, v.ObjectEntries>>(
  variants: Variants,
): Schema<Tagged<Variants>> {
  const byType = new Map<unknown, v.GenericSchema>(
    Object.entries(variants).map(([type, entries]) => [type, v.object({ type: v.string(), ...entries })]),
  );
  const unknownType = v.object({ type: oneOf(...Object.keys(variants)) }, 'an object');
  const typeOf = (value: unknown): unknown => (value as { type?: unknown } | null | undefined)?.type;
  return v.lazy((value) => byType.get(typeOf(value)) ?? unknownType) as Schema<Tagged<Variants>>;
}

/** A value as an error shows it: short, and with a string's control characters escaped. */
export function show(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.slice(0, 80));
  if (typeof value === 'function') return 'a function';
  if (Array.isArray(value)) return value.length === 0 ? 'an empty array' : 'an array';
  return typeof value === 'object' && value !== null ? 'an object' : String(value);
}

/** `members[2]` for an item of the value called `name`, and `keepalive.probes` for a field. */
function placeOf(name: string, path: readonly { readonly key: unknown }[]): string {
  const steps = path.map(({ key }) => (typeof key === 'string' ? `.${key}` : `[${Number(key)}]`)).join('');
  return steps.startsWith('.') ? steps.slice(1) : `${name}${steps}`;
}

/** Says what is wrong with the value called `name`, in one sentence. */
export function describeIssue(name: string, issue: v.GenericIssue): string {
  const { path = [], input, message } = issue;
  if (issue.expected === UNKNOWN_KEY)
    return `${placeOf(name, path)} has no ${show(input)}; it takes ${message}`;
  if (issue.path?.at(-1)?.origin === 'key' && input === undefined) return `${placeOf(name, path)} is missing`;
  return `${placeOf(name, path)} must be ${message}, not ${show(input)}`;
}

/** For `v.safeParse`: it stops at the first issue, and words those of a schema that has no message. */
export const FIRST_ISSUE: v.Config<v.GenericIssue> = {
  abortEarly: true,
  message: ({ expected, type }) => expected ?? `a valid ${type}`,
};

/** Returns the schema's output, with its defaults filled in, or throws BAD_ARGUMENT. */
export function checked<S extends v.GenericSchema>(
  name: string,
  schema: S,
  value: unknown,
): v.InferOutput<S> {
  const result = v.safeParse(schema, value, FIRST_ISSUE);
  if (result.success) return result.output;
  throw new OverlayError('BAD_ARGUMENT', describeIssue(name, result.issues[0]));
}

/** For a schema that only checks, and neither fills in nor transforms. */
export function conforms<S extends v.GenericSchema>(schema: S, value: unknown): value is Infer<S> {
  return v.is(schema, value);
}
