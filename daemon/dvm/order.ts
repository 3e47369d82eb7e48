import { flag, text, whole } from '../../lib/overlay/wire/fields.ts';
import * as v from '../../lib/valibot.ts';
import { checked, type Schema } from '../../lib/validation.ts';
import type { DvmOrder } from '../launched/order.ts';

const host = v.object({
  name: text,
  slots: v.optional(whole),
  maxSlots: v.optional(whole),
  memoryBytes: v.optional(v.number()),
  gpus: v.optional(whole),
  group: v.optional(text),
  preemptible: v.optional(flag),
  user: v.optional(text),
  port: v.optional(whole),
});

const order: Schema<{ dvm: DvmOrder }> = v.object({
  dvm: v.object({
    hosts: v.record(text, host),
    resultBeside: v.optional(text),
    logDirectory: v.optional(text),
    // `Daemon.start` checks these.
    founds: v.optional(v.looseObject({})),
  }),
});

/** Checks the part of a launch order that only a DVM's daemons get. Throws BAD_ARGUMENT. */
export function checkDvmOrder(value: unknown): asserts value is { readonly dvm: DvmOrder } {
  checked('the launch order', order, value);
}
