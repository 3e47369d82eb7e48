// How a job asks for its ranks to be placed on hosts and bound to CPUs.

import * as v from '../../valibot.ts';
import { type Infer, oneOf } from '../../validation.ts';
import { count, flag, text } from './fields.ts';

const hostSlots = v.object({
  name: text,
  slots: count(),
  /** Oversubscription stops here. */
  maxSlots: v.union([count(), v.literal(Infinity)], 'a whole number or Infinity'),
});

const SOME_HOSTS = 'a list of at least one host';

const layout = v.variant('kind', [
  /**
   * `slot` fills each host before the next. `node` gives each host one rank, round after round. `cycle` fills each
   * host's slots, and goes round again when all are full.
   */
  v.object({
    kind: v.picklist(['slot', 'node', 'cycle']),
    hosts: v.pipe(v.array(hostSlots), v.nonEmpty(SOME_HOSTS)),
  }),
  /** Each host gets a fixed number of ranks. */
  v.object({
    kind: v.literal('ppr'),
    hosts: v.pipe(v.array(v.object({ ...hostSlots.entries, ranks: count() })), v.nonEmpty(SOME_HOSTS)),
  }),
  /** Rank i runs on entry i, whatever the slots. */
  v.object({ kind: v.literal('seq'), sequence: v.array(text) }),
]);

const rankBy = oneOf('slot', 'node');

const programRequest = v.object({
  /** Without it the program takes all that its layout offers. */
  count: v.optional(count()),
  layout,
  /** Programs with the same pool share the slots of its hosts. */
  pool: count(),
  /** In place of the job's. */
  rankBy: v.optional(rankBy),
});

const level = oneOf('hwthread', 'core', 'l2cache', 'l3cache', 'numa', 'socket', 'host');

/** Cores by their place in the host, or in one socket of it, as a rankfile names them. */
const coreRange = v.object({
  socket: v.optional(count()),
  first: count(),
  /** Without it, all the rest. */
  last: v.optional(count()),
});

const bindingPolicy = v.object({
  /** A host's ranks are spread evenly over its objects of this level. */
  spreadOver: level,
  /** In place of an even spread: this many ranks on each object, until none is left. */
  ranksPerObject: v.optional(count(1)),
  /** Numbers the ranks across the objects in turn, and not one object after the other. */
  interleave: flag,
  /** A rank takes `width` of these for itself. */
  unit: oneOf('core', 'hwthread'),
  width: count(1),
  /** A rank may run anywhere in the objects of this level that hold its units. */
  bindTo: level,
  /** Ranks may share units when there are too few. */
  overload: flag,
  /** The only units that are used. */
  cpuSet: v.optional(v.array(coreRange)),
});

const binding = v.object({
  binding: v.nullable(bindingPolicy),
  /** Ranks that cannot be bound run unbound. */
  bindingIsOptional: flag,
});

const bindings = v.object({
  ...binding.entries,
  /** By program, in place of the two fields above, if the programs are not all bound alike. */
  programBindings: v.optional(v.array(binding)),
});

export function bindingOf(job: Bindings, program: number): Binding {
  return job.programBindings?.[program] ?? job;
}

export const placementSchema = v.object({
  /** One for each of the job's programs. */
  programs: v.array(programRequest),
  rankBy,
  ...bindings.entries,
});

/** Where a rankfile or a `seq` list puts one rank. */
const pin = v.object({ host: text, cores: v.optional(v.array(coreRange)) });

/** What must still hold when ranks move to other hosts, or a task list gets new ones. */
export const constraintsSchema = v.object({
  /** For each program, the most ranks that a host takes for each of its objects of this level. */
  perHost: v.array(v.nullable(v.object({ ranks: count(), per: level }))),
  ...bindings.entries,
  /** By rank, or by slot of a task list. A pinned rank runs only on its own host, or on one of `spares`. */
  pins: v.nullable(v.array(pin)),
  spares: v.array(text),
});

/** Whether a host can be judged only by its CPUs. */
export function needsCpus({ perHost, binding, programBindings, pins }: Constraints): boolean {
  const countsObjects = perHost.some((pattern) => pattern !== null && pattern.per !== 'host');
  const binds = binding !== null || programBindings !== undefined;
  return countsObjects || binds || pins?.some(({ cores }) => cores !== undefined) === true;
}

export type Constraints = Infer<typeof constraintsSchema>;
export type Pin = Infer<typeof pin>;
export type CoreRange = Infer<typeof coreRange>;
export type HostSlots = Infer<typeof hostSlots>;
export type Layout = Infer<typeof layout>;
export type ProgramRequest = Infer<typeof programRequest>;
export type RankBy = Infer<typeof rankBy>;
export type Level = Infer<typeof level>;
export type BindingPolicy = Infer<typeof bindingPolicy>;
export type Binding = Infer<typeof binding>;
export type Bindings = Infer<typeof bindings>;
