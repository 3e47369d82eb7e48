// What ssh's failures mean.
import { AGENT_LIMITS } from '../limits.ts';

/** The status with which ssh reports a failure of its own, as opposed to one of the remote command. */
export const SSH_FAILED = 255;

const ADVICE: readonly [RegExp, string][] = [
  [/Could not resolve hostname/, 'Check how the name is spelled, or add it to ~/.ssh/config.'],
  [
    /HOST IDENTIFICATION HAS CHANGED/,
    'Its key changed. If you know why, remove the old one with ssh-keygen -R.',
  ],
  [/Host key verification failed/, 'Log in once by hand, to check and accept its key.'],
  [/Permission denied \(/, 'Check the user name, and install your key there with ssh-copy-id.'],
  [/Connection refused/, 'Check that sshd runs there, on that port.'],
];

/** sshd hangs up in the same way for both reasons, but a burst of logins is over by the time that the retries are. */
const TURNED_AWAY_ADVICE =
  'Its sshd hung up at every try. From OpenSSH 9.8 the likely cause is PerSourcePenalties, which shuts an address ' +
  'out for up to 10 minutes after failed or unfinished logins: wait, or have this machine put on its ' +
  'PerSourcePenaltyExemptList. If many logins share that sshd (MaxStartups), lower --launch-concurrency.';

export function adviceForSsh(output: string): string | undefined {
  const advice = ADVICE.find(([pattern]) => pattern.test(output))?.[1];
  return advice ?? (wasTurnedAway(output) ? TURNED_AWAY_ADVICE : undefined);
}

/** Whether more tries are useless, and could get the user's address banned. */
export function isDenial(output: string): boolean {
  return /Permission denied \(|Host key verification failed|Too many authentication failures/.test(output);
}

/** How often to try again a login that ssh failed with this output, before anything ran on the host. */
export function retriesAfter(output: string): number {
  // From OpenSSH 9.5, being turned away is reported only at the level INFO. Silence may have other causes too.
  if (output.trim() === '') return AGENT_LIMITS.silentRetries;
  return wasTurnedAway(output) ? AGENT_LIMITS.busyRetries : 0;
}

/** An sshd that is past its MaxStartups hangs up before its greeting. A failing proxy does too, but prints why. */
function wasTurnedAway(output: string): boolean {
  return (
    /_exchange_identification|MaxStartups|Connection (reset|closed) by \S+ port/.test(output) &&
    !/open failed|refused|denied|resolve|verification failed|No route|timed out|not found/i.test(output)
  );
}
