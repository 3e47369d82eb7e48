// The keeper of the supervisor in Node: a shell that runs the rank and tells its status. Node itself reports a death by
// a real-time signal as an exit 0, and cannot pass on bytes that are not UTF-8.

export interface ShellStart {
  readonly stopAtMs: number;
  readonly mergesOutput: boolean;
  /** The rank's `RADIXRUN_ATTEMPT_DIR`. */
  readonly mark: string;
  /** For the shell's input. The rank's three streams are its descriptors 4 to 6. It prints the pid, then the status. */
  readonly script: string;
}

/**
 * Reads the body of a start order. All strings hold bytes, as Latin-1. A rank that opens its own `inputPath` is that
 * pipe's only reader, so the daemon can tell when it closes it.
 * The supervisor in Node gets this function as text, so it must refer to nothing outside itself.
 */
export function shellStart(order: string, openFiles: number, inputPath?: string): ShellStart {
  const [stopAtMs, merges, ignoresSigpipe, directory = '', file = '', count, ...rest] = order.split('\0');
  const [name = '', ...args] = rest.splice(0, Number(count));
  const variables = rest.slice(0, -1);
  const valueOf = (wanted: string): string | undefined =>
    variables.find((variable) => variable.startsWith(`${wanted}=`))?.slice(wanted.length + 1);
  const quoted = (words: string[]): string =>
    words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(' ');
  // A shell cannot set a variable with another name, such as an exported function of bash. And some names it
  // keeps for itself, refusing their values or taking them for arithmetic.
  const shellsOwn =
    /^(OPTIND|S?RANDOM|SECONDS|LINENO|HISTCMD|MAILCHECK|E?UID|PPID|SHELLOPTS|BASH(PID|OPTS|_\w+))=/;
  const isPlain = (variable: string): boolean => /^[A-Za-z_]\w*=/.test(variable) && !shellsOwn.test(variable);
  const odd = variables.filter((variable) => !isPlain(variable));
  // The rank gets the name that it was called by only if the shell finds the file by that name.
  const isOnPath = valueOf('PATH')
    ?.split(':')
    .some((folder) => `${folder}/${name}` === file);
  const target = !name.startsWith('-') && (name.includes('/') || isOnPath) ? name : file;
  // env would take a path with an equals sign for a variable.
  const setter = ['/usr/bin/env', '--', ...odd, ...(target.includes('=') ? ['nice', '-n', '0'] : [])];
  const script = [
    // The shell is in the rank's process group, and must outlive the signals to it.
    'n=0; while [ $((n += 1)) -le 64 ]; do command trap : $n; done',
    '(',
    inputPath ? `exec 4<${inputPath}` : '',
    `if read -r pid _ </proc/self/stat; then echo $pid; else /bin/sh -c 'echo $PPID' || exit 125; fi`,
    'exec <&4 >&5 2>&6 4<&- 5>&- 6>&-',
    `cd ${quoted([directory])} || exit 125`,
    'unset OLDPWD',
    openFiles > 0 ? `ulimit -Sn ${openFiles} 2>/dev/null` : '',
    ignoresSigpipe === '1' ? "trap '' PIPE" : '',
    `command export ${quoted(variables.filter(isPlain))} 2>/dev/null`,
    `exec ${quoted([...(odd.length > 0 ? setter : []), target, ...args])}`,
    '); echo $?; exit',
  ].join('\n');
  return {
    stopAtMs: Number(stopAtMs),
    mergesOutput: merges === '1',
    mark: valueOf('RADIXRUN_ATTEMPT_DIR') ?? '',
    script: `${script}\n`,
  };
}

/**
 * Node gives a child socket pairs, on which Linux refuses to open /dev/stdout, and it has no pipe(2). So a shell makes
 * the pipes, and they are opened through /proc. Each descriptor that this returns reads one.
 * The supervisor in Node gets this function as text, so it must refer to nothing outside itself.
 */
export async function makePipes(shell: string, count: number): Promise<number[]> {
  const { spawn } = process.getBuiltinModule('node:child_process');
  const events = process.getBuiltinModule('node:events');
  const { constants, openSync } = process.getBuiltinModule('node:fs');
  // Each stage tells its pid, and holds its input, a pipe, until this process hangs up.
  const stage = '|{ exec 4<&0 >&-; read -r pid _ </proc/self/stat; echo "$pid" >&3; read -r _ <&3; }';
  const helper = spawn(shell, ['-c', `:${stage.repeat(count)}`], {
    argv0: 'sh',
    stdio: ['ignore', 'ignore', 'ignore', 'pipe'],
    env: {},
  });
  await events.once(helper, 'spawn');
  const line = helper.stdio[3] as import('node:net').Socket;
  helper.on('exit', () => line.destroy());
  let text = '';
  for await (const part of line.setEncoding('latin1')) {
    const pids = (text += part).split('\n').slice(0, -1);
    if (pids.length === count)
      return pids.map((pid) => openSync(`/proc/${pid}/fd/4`, constants.O_RDONLY | constants.O_NONBLOCK));
  }
  throw new Error('the shell could not fork');
}
