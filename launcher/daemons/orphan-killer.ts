import { type ChildProcess, spawn } from 'node:child_process';

const SCRIPT = 'while read -r line; do pids=$line; done; [ -z "$pids" ] || kill $pids';

/**
 * Ends processes when this one dies, even by SIGKILL. Without it, an ssh to a host that has gone silent would
 * stay for hours. A shell does the work: each line that it reads is the whole list of pids, and when its input
 * closes it signals those of the last line.
 */
export class OrphanKiller {
  readonly #pids = new Set<number>();
  #child: ChildProcess | undefined;

  watch(pid: number, exited: Promise<unknown>): void {
    this.#pids.add(pid);
    this.#sendPids();
    void exited.then(() => this.#pids.delete(pid) && this.#sendPids());
  }

  /** Ends the watched processes that still run. */
  close(): void {
    this.#pids.clear();
    this.#child?.stdin?.end();
  }

  #sendPids(): void {
    if (this.#child === undefined) {
      this.#child = spawn('/bin/sh', ['-c', SCRIPT], { stdio: ['pipe', 'ignore', 'ignore'], detached: true });
      // It only tidies up, so a launch goes on without it.
      this.#child.on('error', () => {}).stdin?.on('error', () => {});
    }
    this.#child.stdin?.write(`${[...this.#pids].join(' ')}\n`);
  }
}
