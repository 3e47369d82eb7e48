import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { LaunchError, within } from '../errors.ts';
import { findInstalled } from '../hosts/search-path.ts';
import type { Batch, LaunchAgent } from './agent.ts';
import { AGENT_LIMITS } from './limits.ts';
import type { AgentCommand, ProcessExit } from './shared/agent-process.ts';
import { BOOT_COMMAND, bootScript, loaderInput } from './shared/boot.ts';
import type { DaemonStartup } from './shared/daemon-startup.ts';
import { quoteWord, splitWords } from './shared/shell-words.ts';
import type { TargetHost } from './shared/types.ts';

/** Starts each daemon through a connection of its own, made by the user's ssh with the user's configuration. */
export const sshAgent: LaunchAgent<'ssh'> = {
  name: 'ssh',
  help: 'one login for each host (the default)',
  scope: 'any-host',
  startsManyAtOnce: false,
  hostVariables: ['SSH_CLIENT', 'SSH_CONNECTION', 'SSH_TTY', 'SSH_AUTH_SOCK'],
  isDefaultFor: () => true,
  prepare({ sshAgent: programs = 'ssh', sshArgs = '', remoteNode }) {
    const ssh = [...chooseProgram(programs), ...within('--ssh-args', () => splitWords(sshArgs))];
    const scripts = {
      quick: bootScript(remoteNode, { trustsNode: true }),
      careful: bootScript(remoteNode),
    };
    return (batch) => startDaemon(batch, ssh, scripts);
  },
  adviceFor: (output) => ADVICE.find(([pattern]) => pattern.test(output))?.[1],
};

const ADVICE: readonly [RegExp, string][] = [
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

/** The status with which ssh reports a failure of its own, as opposed to one of the remote command. */
const SSH_FAILED = 255;

/**
 * ssh shares the terminal, so that it can ask for a passphrase. Ctrl-C is for the job, and ssh leaves alone a
 * signal that it finds ignored.
 */
const IGNORING_INTERRUPTS = ['/bin/sh', '-c', 'trap "" INT QUIT; exec "$@"', 'sh'];

/** An sshd that is past its MaxStartups hangs up before its greeting. A failing proxy does too, but prints why. */
function wasTurnedAway(output: string): boolean {
  return (
    /_exchange_identification|MaxStartups|Connection (reset|closed) by \S+ port/.test(output) &&
    !/open failed|refused|denied|resolve|verification failed|No route|timed out|not found/i.test(output)
  );
}

/** Reads `--ssh-agent`, in which `a : b` means the first of the two that is installed. */
function chooseProgram(programs: string): string[] {
  const choices: string[][] = [[]];
  for (const word of within('--ssh-agent', () => splitWords(programs))) {
    if (word === ':') choices.push([]);
    else choices.at(-1)?.push(word);
  }
  const chosen = choices.find(([program]) => program !== undefined && findInstalled(program));
  if (chosen !== undefined) return chosen;
  throw new LaunchError(
    `cannot find ${JSON.stringify(programs)} to reach hosts with: install OpenSSH's client, or name another with --ssh-agent`,
  );
}

async function startDaemon(
  { daemons: [daemon], order, spawn }: Batch,
  ssh: readonly string[],
  scripts: { readonly quick: string; readonly careful: string },
): Promise<void> {
  const { rank, host } = daemon.request;
  const name = basename(ssh[0] ?? '');
  // A terminal would garble the input, even if the user's configuration asks for one. Stand-ins for ssh lack -T.
  const login = (...options: string[]): string[] => [...ssh, ...options, ...destination(host)];
  const argv = [...IGNORING_INTERRUPTS, ...(name === 'ssh' ? login('-T') : login())];
  argv.push(`exec /bin/sh -c '${BOOT_COMMAND}'`);
  const { input, inputOnRequest } = loaderInput({ ...order, rank });
  let script = scripts.quick;
  daemon.probe = [...login(), 'true'].map(quoteWord).join(' ');
  for (let retries = 0; !daemon.settled; retries++) {
    daemon.output = '';
    const command = { argv, input: [script, ...input], inputOnRequest, detached: false };
    const exit = await logIn(command, daemon, spawn);
    const neverRan = daemon.state === 'waiting' && exit.status === SSH_FAILED;
    if (neverRan && retries < AGENT_LIMITS.busyRetries && wasTurnedAway(daemon.output)) {
      await backOff(retries, daemon);
    } else if (daemon.state === 'running' && !daemon.hasNode && script === scripts.quick) {
      script = scripts.careful;
      daemon.state = 'waiting';
    } else {
      daemon.fail(exit.status === SSH_FAILED ? 'unreachable' : 'other', `${name} ${exit.description}`);
    }
  }
}

async function logIn(
  command: AgentCommand,
  daemon: DaemonStartup,
  spawn: Batch['spawn'],
): Promise<ProcessExit> {
  const login = spawn(command, (line) => daemon.readLine(line));
  // A stand-in for ssh, or an rc file, may be waiting for the end of the input before it runs anything.
  const held = setTimeout(
    () => daemon.state === 'waiting' && login.sendRequestedInput(),
    AGENT_LIMITS.holdInputMs,
  );
  held.unref();
  return login.exited.finally(() => clearTimeout(held));
}

function destination({ name, user, port }: TargetHost): string[] {
  return [
    ...(user === undefined ? [] : ['-l', user]),
    ...(port === undefined ? [] : ['-p', `${port}`]),
    name,
  ];
}

/** Waits a random time, so that logins that were refused together do not return together. A result ends the wait. */
async function backOff(retries: number, daemon: DaemonStartup): Promise<void> {
  const delayMs = Math.min(AGENT_LIMITS.firstBusyDelayMs * 2 ** retries, AGENT_LIMITS.maxBusyDelayMs);
  const cancel = new AbortController();
  await Promise.race([
    sleep(delayMs * (0.5 + Math.random() / 2), null, { signal: cancel.signal }),
    daemon.result,
  ]);
  cancel.abort();
}
