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
 * - `receiving`: the text is how many bytes the host has of a Node that it is being sent.
 * - `node`: a Node that will do runs the loader, or the host has kept the one that it was sent.
 * - `no-code`: the host has no copy of the daemon's code, and waits for it.
 * - `at`: a daemon that has a tunnel is about to join, and the text is its address.
 * - `tunnel`: the rest of standard output is the tunnel's. Later reports come on standard error.
 * - `vacant`: a later login has found, on the daemon's own machine, that the daemon is dead.
 * - `up`: the text is the daemon's pid and address.
 * - `failed`: the text says why.
 */
export const REPORT_MARK = '@radixd-report';

export const REPORT_STATES = [
  'started',
  'no-node',
  'receiving',
  'node',
  'no-code',
  'at',
  'tunnel',
  'vacant',
  'up',
  'failed',
] as const;

export type ReportState = (typeof REPORT_STATES)[number];

/** Ends the report `failed` of a daemon that needs its tunnel and has none. */
export const NO_TUNNEL = 'its links must go through ssh, whose input has ended';

/** These are meant for the user's programs, and would slow or change the daemon. It starts with them renamed. */
export const HELD_VARIABLES = ['NODE_OPTIONS', 'NODE_EXTRA_CA_CERTS', 'MALLOC_ARENA_MAX'] as const;

export const HELD_PREFIX = 'RADIXRUN_HELD_';

/** Set to 1, it makes radixrun's single executable behave as the Node that it is made of, for `-v` and `-e`. */
export const AS_NODE_VARIABLE = 'RADIXRUN_AS_NODE';
