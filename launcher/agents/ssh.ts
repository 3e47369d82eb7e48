import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { LaunchError, within } from '../errors.ts';
import { findInstalled } from '../hosts/search-path.ts';
import type { Agent, Carry, CommonOrder } from './agent.ts';
import { BOOT_COMMAND, bootScript, loaderInput } from './boot.ts';
import type { Command, Exit } from './carrier.ts';
import { AGENT_LIMITS } from './limits.ts';
import type { Startup } from './startup.ts';
import type { StarterOptions, Target } from './types.ts';
import { quoteWord, splitWords } from './words.ts';

const SSH_FAILED = 255;

/**
 * ssh shares the terminal, so that it can ask for a passphrase. Ctrl-C is for the job, and ssh leaves alone a
 * signal that it finds ignored.
 */
const IGNORING_INTERRUPTS = ['/bin/sh', '-c', 'trap "" INT QUIT; exec "$@"', 'sh'];

/** An sshd past its MaxStartups hangs up before it greets. So does a proxy, but that says why first. */
function wasTurnedAway(output: string): boolean {
  return (
    /_exchange_identification|MaxStartups|Connection (reset|closed) by \S+ port/.test(output) &&
    !/open failed|refused|denied|resolve|verification failed|No route|timed out|not found/i.test(output)
  );
}

function chooseProgram(sshAgent: string): string[] {
  const choices: string[][] = [[]];
  for (const word of within('--ssh-agent', () => splitWords(sshAgent))) {
    if (word === ':') choices.push([]);
    else choices.at(-1)?.push(word);
  }
  const chosen = choices.find(([program]) => program !== undefined && findInstalled(program));
  if (chosen !== undefined) return chosen;
  throw new LaunchError(
    `cannot find ${JSON.stringify(sshAgent)} to reach hosts with: install OpenSSH's client, or name another with --ssh-agent`,
  );
}

/** Starts each daemon through a connection of its own, made by the user's ssh with the user's configuration. */
export class SshAgent implements Agent {
  readonly collective = false;
  readonly #command: readonly string[];
  readonly #script: string;

  constructor({ sshAgent = 'ssh', sshArgs = '', remoteNode }: StarterOptions) {
    this.#command = [...chooseProgram(sshAgent), ...within('--ssh-args', () => splitWords(sshArgs))];
    this.#script = bootScript(remoteNode);
  }

  async run([startup]: readonly [Startup, ...Startup[]], order: CommonOrder, carry: Carry): Promise<void> {
    const { rank, host } = startup.request;
    const name = basename(this.#command[0] ?? '');
    // A terminal would garble the input, even if the user's configuration asks for one. Other agents lack -T.
    const login = (...options: string[]): string[] => [...this.#command, ...options, ...destination(host)];
    const argv = [...IGNORING_INTERRUPTS, ...(name === 'ssh' ? login('-T') : login())];
    argv.push(`exec /bin/sh -c '${BOOT_COMMAND}'`);
    const { input, inputOnRequest } = loaderInput({ ...order, rank });
    const command = { argv, input: [this.#script, ...input], inputOnRequest, detached: false };
    startup.probe = [...login(), 'true'].map(quoteWord).join(' ');
    for (let retries = 0; !startup.settled; retries++) {
      startup.output = '';
      const exit = await logIn(command, startup, carry);
      const neverRan = startup.state === 'waiting' && exit.status === SSH_FAILED;
      if (neverRan && retries < AGENT_LIMITS.busyRetries && wasTurnedAway(startup.output)) {
        await backOff(retries, startup);
      } else {
        startup.fail(exit.status === SSH_FAILED ? 'unreachable' : 'other', `${name} ${exit.words}`);
      }
    }
  }
}

async function logIn(command: Command, startup: Startup, carry: Carry): Promise<Exit> {
  const carrier = carry(command, [startup], (line) => startup.hear(line));
  // An agent or an rc file may be waiting for the end of the input.
  const held = setTimeout(() => startup.state === 'waiting' && carrier.sendRest(), AGENT_LIMITS.holdInputMs);
  held.unref();
  return carrier.exited.finally(() => clearTimeout(held));
}

function destination({ name, user, port }: Target): string[] {
  return [
    ...(user === undefined ? [] : ['-l', user]),
    ...(port === undefined ? [] : ['-p', `${port}`]),
    name,
  ];
}

/** Random, so that those turned away together do not come back together. A result cuts it short. */
async function backOff(retries: number, startup: Startup): Promise<void> {
  const delayMs = Math.min(AGENT_LIMITS.firstBusyDelayMs * 2 ** retries, AGENT_LIMITS.maxBusyDelayMs);
  const cancel = new AbortController();
  await Promise.race([
    sleep(delayMs * (0.5 + Math.random() / 2), null, { signal: cancel.signal }),
    startup.result,
  ]);
  cancel.abort();
}
