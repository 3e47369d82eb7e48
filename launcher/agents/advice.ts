import { OLDEST_NODE } from './boot.ts';
import type { StartFailureKind } from './types.ts';

interface Symptoms {
  readonly kind: StartFailureKind;
  /** The cause, and all that was printed. */
  readonly text: string;
  readonly probe: string | undefined;
  readonly state: string;
}

const SSH_ADVICE: [RegExp, string][] = [
  [/Could not resolve hostname/, 'Check how the name is spelled, or add it to ~/.ssh/config.'],
  [
    /HOST IDENTIFICATION HAS CHANGED/,
    'Its key changed. If you know why, remove the old one with ssh-keygen -R.',
  ],
  [/Host key verification failed/, 'Log in once by hand, to check and accept its key.'],
  [/Permission denied \(/, 'Check the user name, and install your key there with ssh-copy-id.'],
  [/Connection refused/, 'Check that sshd runs there, on that port.'],
  [
    /_exchange_identification|MaxStartups/,
    'If its sshd limits logins (MaxStartups), lower --launch-concurrency.',
  ],
];

/** What to try next, if anything is known to help. */
export function adviceFor({ kind, text, probe, state }: Symptoms): string | undefined {
  if (kind === 'cancelled') return undefined;
  if (kind === 'no-node') {
    return `Install Node.js ${OLDEST_NODE} or later there (https://nodejs.org), or give its path with --remote-node.`;
  }
  if (/cannot listen/.test(text)) return 'Give --ports a range with a free port for each daemon on the host.';
  if (probe === undefined) return undefined;
  if (state === 'running') {
    if (kind !== 'timeout' && !/cannot join/.test(text)) return undefined;
    return 'The host must reach this machine by TCP. Choose the network with --include-interfaces, and open ports with --ports.';
  }
  const specific = SSH_ADVICE.find(([pattern]) => pattern.test(text))?.[1];
  return `${specific === undefined ? '' : `${specific} `}This must work first: ${probe}`;
}
