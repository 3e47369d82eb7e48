import { basename } from 'node:path';
import { LaunchError, within } from '../../errors.ts';
import { findInstalled } from '../../hosts/search-path.ts';
import type { AgentOptions } from '../agent.ts';
import { BOOT_COMMAND } from '../shared/boot.ts';
import { quoteWord, splitWords } from '../shared/shell-words.ts';
import type { TargetHost } from '../shared/types.ts';

/**
 * ssh shares the terminal, so that it can ask for a passphrase. The terminal's signals are for the job, to which ssh may
 * have to carry them. It leaves alone a signal that it finds ignored.
 */
const IGNORING_TERMINAL = ['/bin/sh', '-c', 'trap "" INT QUIT TSTP HUP; exec "$@"', 'sh'];

/** The user's ssh, or what stands in for it, with the user's arguments. */
export class SshProgram {
  readonly name: string;
  readonly #file: string;
  readonly #args: readonly string[];

  /** Throws a LaunchError for a bad option or a missing program. */
  constructor({ sshAgent = 'ssh', sshArgs = '' }: AgentOptions) {
    const [file = '', ...args] = chooseProgram(sshAgent);
    this.name = basename(file);
    this.#file = file;
    this.#args = [...args, ...within('--ssh-args', () => splitWords(sshArgs))];
  }

  /** A stand-in is given no options of OpenSSH's. */
  get isOpenSsh(): boolean {
    return this.name === 'ssh';
  }

  /** The command that runs a boot script on `host`. `settings` are as in ssh_config, and override the user's. */
  boot(host: TargetHost, settings: readonly string[] = []): string[] {
    // ssh takes the first value that it is given for a setting, except that -q beats any LogLevel.
    const setsLevel = settings.some((setting) => setting.startsWith('LogLevel='));
    const args = this.#args.filter((word) => !setsLevel || word !== '-q');
    // A terminal would garble the input, even if the user's configuration asks for one.
    const options = this.isOpenSsh
      ? [...settings.flatMap((setting) => ['-o', setting]), ...args, '-T']
      : this.#args;
    const remote = `exec /bin/sh -c '${BOOT_COMMAND}'`;
    return [...IGNORING_TERMINAL, this.#file, ...options, ...destination(host), remote];
  }

  /** The command that prints what ssh's configuration makes of a host, without contacting it. */
  showSettings(host: Omit<TargetHost, 'local'>): string[] {
    return [this.#file, ...this.#args, '-G', ...destination(host)];
  }

  /** A command with which the user can test the login. */
  probe(host: TargetHost): string {
    return [this.#file, ...this.#args, ...destination(host), 'true'].map(quoteWord).join(' ');
  }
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

function destination({ name, user, port }: Omit<TargetHost, 'local'>): string[] {
  return [
    ...(user === undefined ? [] : ['-l', user]),
    ...(port === undefined ? [] : ['-p', `${port}`]),
    name,
  ];
}
