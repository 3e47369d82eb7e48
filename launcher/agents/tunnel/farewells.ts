import { type ChildProcess, spawn } from 'node:child_process';
import { TUNNEL_LIMITS } from '../../../lib/tunnel/limits.ts';
import { quoteWord } from '../shared/shell-words.ts';

/** `kill 0` ends this shell's own process group, which holds nothing but it and its logins. */
const PROLOGUE = `
send() { { $1 || { sleep 1; $1; } || { sleep 2; $1; }; } </dev/null & sent="$sent $!"; }
finish() {
  for name in $names; do eval "[ -z \\"\\$due_$name\\" ]" || send $name; done
  [ -n "$sent" ] || exit
  { sleep ${TUNNEL_LIMITS.farewellMs / 1000}; kill 0; } &
  wait $sent
  kill 0
}
trap finish EXIT
`;

export interface Farewell {
  /** In place of at the end. */
  sendNow(): void;
  cancel(): void;
}

/**
 * Tells tunnelled daemons that this process has ended, even by SIGKILL. They cannot tell that from a broken ssh
 * connection, and would wait for the outage limit. A shell does the work. It reads its script from this process, and
 * when that ends it logs in to each host that is still due.
 */
export class Farewells {
  #shell: ChildProcess | undefined;
  #count = 0;

  /** `input` holds the secret. The shell's own printf writes it, so no command line shows it. */
  add(argv: readonly string[], input: string): Farewell {
    const name = `f${this.#count++}`;
    const login = argv.map(quoteWord).join(' ');
    // Only a failure of ssh itself is worth another try.
    const body = `printf %s ${quoteWord(input)} | ${login}; [ $? -ne 255 ]`;
    this.#run(`${name}() { ${body}; }; due_${name}=1; names="$names ${name}"`);
    return {
      sendNow: () => this.#run(`[ -z "$due_${name}" ] || send ${name}; due_${name}=`),
      cancel: () => this.#run(`due_${name}=`),
    };
  }

  close(): void {
    this.#shell?.stdin?.end();
  }

  #run(line: string): void {
    if (this.#shell === undefined) {
      this.#shell = spawn('/bin/sh', { stdio: ['pipe', 'ignore', 'ignore'], detached: true });
      // Without it the daemons still end, only later.
      this.#shell.on('error', () => {}).stdin?.on('error', () => {});
      this.#shell.unref();
      this.#run(`sent= names=${PROLOGUE}`);
    }
    if (this.#shell.stdin?.writable) this.#shell.stdin.write(`${line}\n`);
  }
}
