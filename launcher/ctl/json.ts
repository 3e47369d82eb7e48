/** What the commands print with `--json`, one value a line. Scripts rely on it: it is part of the public surface. */

import type { AttemptId, JobEvent, JobResult, StreamName } from '../../lib/jobs/events.ts';
import type { DvmEvent, DvmStatus } from '../../lib/jobs/serving/protocol.ts';
import type { Stamped } from '../run/event-log.ts';

export interface RadixctlJson {
  start: { readonly dvm: string; readonly slots: number; readonly hosts: readonly string[] };
  status: DvmStatus;
  events: Stamped<DvmEvent | { readonly type: 'warning'; readonly message: string }>;
  logs: LogEntry & { readonly from: string };
  metrics: readonly Metric[] | { readonly url: string };
  grow: {
    readonly added: readonly string[];
    readonly failed: readonly { readonly host: string; readonly message: string }[];
  };
  shrink: { readonly removed: readonly string[] };
  attach: Stamped<AttachEvent>;
  wait: JobResult;
  kill: JobResult | { readonly job: number; readonly signal: string };
  stop: { readonly stopped: number; readonly unreachable: readonly string[] };
}

/** @internal */
export type Printed = RadixctlJson[keyof RadixctlJson];

export type AttachEvent =
  | JobEvent
  | ({
      readonly type: 'output';
      readonly stream: StreamName;
      readonly host: string;
      readonly text: string;
    } & AttemptId)
  /** Null is an unknown amount. */
  | { readonly type: 'dropped'; readonly bytes: number | null };

/** A line of a daemon's log, as pino writes it. */
export interface LogEntry {
  readonly level: number;
  readonly time: number;
  readonly msg: string;
  readonly [field: string]: unknown;
}

export interface Metric {
  readonly name: string;
  readonly help: string;
  readonly type: 'counter' | 'gauge';
  readonly samples: readonly {
    readonly labels: Readonly<Record<string, string | number>>;
    readonly value: number;
  }[];
}
