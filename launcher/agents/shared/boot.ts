// How a host that has only a shell and Node comes to run the daemon, without a file being written.
//
// Its standard input carries, in order:
//   1. one line of sh, which finds Node and execs it (remote hosts only)
//   2. one line for daemon/launched/loader.ts: the launch order, and which code to run
//   3. that code, unless the host has a copy of it
//
// A host that has no Node may be sent a parcel in place of 2 and 3: see send-node/parcel.ts.

import { ARENAS_VARIABLE } from '../../../daemon/address-space.ts';
import type { LaunchOrder } from '../../../daemon/launched/order.ts';
import {
  AS_NODE_VARIABLE,
  HELD_PREFIX,
  HELD_VARIABLES,
  LENGTH_DIGITS,
  type Manifest,
  REPORT_MARK,
} from '../../../daemon/launched/protocol.ts';
import { OPEN_FILES_VARIABLE } from '../../../daemon/open-files.ts';
import { LaunchError } from '../../errors.ts';
import { CACHE_DIRECTORY, CACHED_NODE_PREFIX, PARCEL_MARK, SYSTEM_LABEL } from '../send-node/cache.ts';
import type { Input } from './agent-process.ts';
import { type BuiltFile, daemonCode, type InlineProgram, inlineCode } from './daemon-code.ts';
import { quoteWord } from './shell-words.ts';

const SCRIPT_MARK = 'radixd-boot';

const GOOD_VERSIONS = 'v20.19.*|v20.[2-9][0-9].*|v2[1-9].*|v[3-9][0-9].*|v[1-9][0-9][0-9].*';

/**
 * For `/bin/sh -c`. It passes through the user's login shell, so it holds no text of the user's and nothing that
 * sh, csh and fish quote differently. `read` takes a byte at a time, and so leaves the rest of the input to Node.
 */
export const BOOT_COMMAND = [
  'read -r radixd_mark radixd',
  // If something has read part of the input already, the line holds the secret, and must not be run.
  `if [ "$radixd_mark" = ${SCRIPT_MARK} ]; then eval "$radixd"; fi`,
  'echo "radixd: standard input did not arrive whole; an rc file must not read it, and ssh must not have -n"',
  'exit 1',
].join('; ');

export interface BootOptions {
  /**
   * The first Node that is found is run without being asked its version, which would start it twice. If it does not
   * report `node`, it was too old or broken, and the agent must try again without this.
   */
  readonly trustsNode?: boolean;
  /** For an agent that starts many hosts at once: the variable that holds a host's name, which its first report quotes. */
  readonly nodeVariable?: string;
  /** What Node is to run. By default the loader of a daemon. */
  readonly program?: InlineProgram;
}

/** The line of sh that finds a recent Node and runs the loader in it. */
export function bootScript(
  remoteNode: string | undefined,
  { trustsNode, nodeVariable, program = 'loader' }: BootOptions = {},
): string {
  if (remoteNode?.includes('\n')) throw new LaunchError('--remote-node cannot hold a line break');
  const paths = [...(remoteNode ? [remoteNode] : []), process.execPath]
    .filter((path) => !path.includes('\n'))
    .map((path) => (path.startsWith('~/') ? `"$HOME"${quoteWord(path.slice(1))}` : quoteWord(path)));
  const candidates = [...paths, `${CACHE_DIRECTORY}/${quoteWord(CACHED_NODE_PREFIX)}*`, 'node', 'nodejs'];
  const exec = `exec "$radixd" -e ${quoteWord(inlineCode(program))}`;
  const execIfRecent = [
    'radixd_version=$("$radixd" -v 2>&1 </dev/null)',
    `case $radixd_version in ${GOOD_VERSIONS}) ${exec};; esac`,
    `printf '%s: %s\\n' "$radixd" "$radixd_version"`,
  ];
  const started = `echo "${REPORT_MARK} started ${nodeVariable === undefined ? '' : `$${nodeVariable}`}"`;
  const steps = [
    started,
    `${started} >&2`,
    ...HELD_VARIABLES.map(
      (name) =>
        `if [ -n "\${${name}+set}" ]; then export ${HELD_PREFIX}${name}="$${name}"; unset ${name}; fi`,
    ),
    'set -- $(ulimit -Sn; ulimit -Sv 2>/dev/null)',
    `export ${OPEN_FILES_VARIABLE}="$1" ${AS_NODE_VARIABLE}=1`,
    `case $2 in [0-9]*) export ${ARENAS_VARIABLE}=1; echo "ulimit -v is $2 KiB";; esac`,
    `for radixd in ${candidates.join(' ')}; do command -v "$radixd" >/dev/null || continue`,
    ...(trustsNode ? [exec] : execIfRecent),
    'done',
    'read -r radixd_mark radixd',
    `if [ "$radixd_mark" = ${PARCEL_MARK} ]; then eval "$radixd"; fi`,
    `radixd=$(uname -sm 2>/dev/null) && echo "${SYSTEM_LABEL}$radixd"`,
    `echo "${REPORT_MARK} no-node"`,
    'exit 127',
  ];
  return `${SCRIPT_MARK} ${steps.join('; ')}\n`;
}

/** What daemon/launched/input.ts reads. */
export function orderLine(value: object): string {
  const line = `${JSON.stringify(value)}\n`;
  return String(Buffer.byteLength(line)).padEnd(LENGTH_DIGITS) + line;
}

function manifestLine(order: LaunchOrder, code: readonly BuiltFile[], codeFollows: boolean): string {
  return orderLine({ order, files: code.map(({ file }) => file), codeFollows } satisfies Manifest);
}

export interface BootOrder extends LaunchOrder {
  /** Is sent in place of the order. */
  readonly parcel?: Input | undefined;
}

/** What the loader reads. Sending the code costs more than logging in, so it waits until the host asks. */
export function loaderInput(order: BootOrder): { input: Input; inputOnRequest: Input } {
  if (order.parcel) return { input: order.parcel, inputOnRequest: [] };
  const code = daemonCode(order);
  return { input: [manifestLine(order, code, false)], inputOnRequest: code.map(({ bytes }) => bytes) };
}

/** The same for hosts that share one input, where any that left the code unread would hold up the others. */
export function sharedLoaderInput(order: BootOrder): Input {
  if (order.parcel) return order.parcel;
  const code = daemonCode(order);
  return [manifestLine(order, code, true), ...code.map(({ bytes }) => bytes)];
}
