// What a launcher tells a daemon that it starts. A launcher imports only the types, and so loads no schema.

import type { HostSettings } from '../../lib/jobs/serving/membership.ts';
import type { OverlayOptions } from '../../lib/overlay/options.ts';
import { text, whole } from '../../lib/overlay/wire/fields.ts';
import * as v from '../../lib/valibot.ts';
import { checked, oneOf, type Schema } from '../../lib/validation.ts';

export interface LaunchOrder {
  readonly secret: string;
  readonly contacts: readonly string[];
  /** One rank, or under srun, where all tasks get the same input, one for each node's name. */
  readonly rank: number | Readonly<Record<string, number>>;
  readonly listen: string;
  /** The addresses of the launcher's machine. Absent for a daemon on that machine. */
  readonly launcherHosts?: readonly string[] | undefined;
  readonly joinTimeoutMs: number;
  readonly logLevel?: 'debug' | 'info' | 'warn' | 'error' | undefined;
  readonly tunnel?: TunnelOrder | undefined;
  readonly dvm?: DvmOrder | undefined;
}

/** For a daemon whose standard input and output stay open to the launcher, and can carry its links. */
export interface TunnelOrder {
  /** The daemon does not try the network at all. */
  readonly isOnlyWay: boolean;
  /** How often it shows that a tunnel in use still works. */
  readonly beatMs: number;
}

/** For a daemon that outlives its launcher. */
export interface DvmOrder {
  /** By rank. */
  readonly hosts: Readonly<Record<number, HostSettings>>;
  /** For a DVM that ends with its one job: the path of its contact file, beside which the result is stored. */
  readonly resultBeside?: string | undefined;
  readonly logDirectory?: string | undefined;
  /** For the first daemon, which joins nobody. */
  readonly founds?: OverlayOptions;
}

const commonOrder: Schema<Omit<LaunchOrder, 'dvm'>> = v.object({
  secret: text,
  contacts: v.array(text),
  rank: v.union([whole, v.record(text, whole)], 'a rank, or a rank for each node'),
  listen: text,
  launcherHosts: v.optional(v.array(text)),
  joinTimeoutMs: v.number(),
  logLevel: v.optional(oneOf('debug', 'info', 'warn', 'error')),
  tunnel: v.optional(v.object({ isOnlyWay: v.boolean(), beatMs: v.number() })),
});

/** Checks all but `dvm`, which daemon/dvm/order.ts checks for the daemons that have it. Throws BAD_ARGUMENT. */
export function checkOrder(order: unknown): asserts order is Omit<LaunchOrder, 'dvm'> {
  checked('the launch order', commonOrder, order);
}
