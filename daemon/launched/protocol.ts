// What a launcher and the daemons that it starts say to each other, outside the overlay. Both are always of
// one build, because the launcher sends the daemon along.

import type { LaunchOrder } from './order.ts';

/** Arrives on standard input as one line: its length in `LENGTH_DIGITS` characters, and then JSON. */
export interface Manifest {
  readonly order: LaunchOrder;
  /** The daemon's source, and V8's compiled form of it. */
  readonly files: readonly CodeFile[];
  /** The files come next on standard input. Otherwise they come only after the report `no-code`. */
  readonly codeFollows: boolean;
}

export const LENGTH_DIGITS = 10;

export const OLDEST_NODE = { major: 20, minor: 19 } as const;

export interface CodeFile {
  /** On the launcher's machine. A host with the same file system, or the same installation, has it there too. */
  readonly path: string;
  readonly sizeBytes: number;
  readonly sha256: string;
}

/**
 * A report is `<mark> <state> <text>` on standard output. It may follow anything that a login script printed.
 * - `started`: the host's shell runs the boot script. It comes on standard error too. The text is the node's name
 *   under srun.
 * - `no-node`: it follows a line for each Node that would not do.
 * - `node`: a Node that will do runs the loader.
 * - `no-code`: the host has no copy of the daemon's code, and waits for it.
 * - `up`: the text is the daemon's pid and address.
 * - `failed`: the text says why.
 */
export const REPORT_MARK = '@radixd-report';

export type ReportState = 'started' | 'no-node' | 'node' | 'no-code' | 'up' | 'failed';

/** These are meant for the user's programs, and would slow or change the daemon. It starts with them renamed. */
export const HELD_VARIABLES = ['NODE_OPTIONS', 'NODE_EXTRA_CA_CERTS', 'MALLOC_ARENA_MAX'] as const;

export const HELD_PREFIX = 'RADIXRUN_HELD_';
