import { LEAST_LIMIT_KIB } from '../../../daemon/address-space.ts';
import { OLDEST_NODE } from '../../../daemon/launched/protocol.ts';
import type { StartFailureKind } from './types.ts';

interface Symptoms {
  readonly kind: StartFailureKind;
  /** All that was printed, followed by the cause of the failure. */
  readonly text: string;
  /** Whether the host got as far as running the boot script. */
  readonly wasReached: boolean;
  /** A command that tests the way to the host. A daemon on this machine has none. */
  readonly probe: string | undefined;
  /** What the agent makes of `text`. It counts only if the host was not reached. */
  readonly agentAdvice: string | undefined;
}

/** What the user should try after a daemon has failed to start, if anything is known to help. */
export function adviceFor({ kind, text, wasReached, probe, agentAdvice }: Symptoms): string | undefined {
  if (kind === 'cancelled') return undefined;
  if (Number(/^ulimit -v is (\d+)/m.exec(text)?.[1]) < LEAST_LIMIT_KIB)
    return `Node needs a ulimit -v of ${LEAST_LIMIT_KIB} or more there. It reserves that many addresses, and uses few.`;
  if (kind === 'no-node') {
    return `Install Node.js ${OLDEST_NODE.major}.${OLDEST_NODE.minor} or later there (https://nodejs.org), or give its path with --remote-node.`;
  }
  if (/cannot listen/.test(text)) return 'Give --ports a range with a free port for each daemon on the host.';
  if (probe === undefined) return wasReached ? undefined : agentAdvice;
  if (wasReached) {
    if (kind !== 'timeout' && !/cannot join/.test(text)) return undefined;
    return 'The host must reach this machine by TCP. Choose the network with --include-interfaces, and open ports with --ports. Without a DVM, ssh can carry the links instead (--transport).';
  }
  return `${agentAdvice === undefined ? '' : `${agentAdvice} `}This must work first: ${probe}`;
}
