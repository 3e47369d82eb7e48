// The schemas of the single values that messages between processes are made of.
import * as v from '../../valibot.ts';

export const whole = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
export const real = v.pipe(v.number(), v.finite());
export const text = v.string();
export const flag = v.boolean();
export const binary = v.custom<Uint8Array>((value) => value instanceof Uint8Array, 'bytes');
