import { type ChildProcessByStdio, spawn } from 'node:child_process';
import type { Writable } from 'node:stream';
import type { Logger } from '../../lib/runtime.ts';
import { signalGroup } from './groups.ts';

/**
 * Reads orders from the daemon, one a line, and kills the ranks when its input ends or the lease lapses. $1
 * is the directory to remove. A shell's `read` has no portable timeout, so a timer interrupts it with a
 * signal.
 *
 * `starting` names an environment variable of the rank that is being forked. If the daemon dies before it can
 * tell the pid, the rank is found by that.
 */
const SCRIPT = `
PATH=$PATH:/usr/bin:/bin groups=' ' starting= timer= lapsed=
trap '' HUP INT PIPE
trap 'lapsed=1 timer=; kill_ranks' ALRM
kill_ranks() {
  for group in $groups; do kill -s KILL -- "-$group"; done
  [ -n "$starting" ] || return 0
  sleep 0.05
  for file in $(grep -lzxF -e "$starting" /proc/[0-9]*/environ); do
    file=\${file#/proc/}
    kill -s KILL -- "-\${file%/environ}"
  done
}
cancel_timer() { [ -z "$timer" ] || kill "$timer"; timer=; }
while read -r order value || [ -n "$lapsed" ]; do
  lapsed=
  case $order in
    starting) starting=$value ;;
    add) groups="$groups$value " starting= ;;
    remove) case $groups in *" $value "*) groups="\${groups%% $value *} \${groups#* $value }" ;; esac ;;
    lease)
      cancel_timer
      [ -z "$value" ] && continue
      (trap 'kill $!; exit' TERM; sleep "$value" & wait $! && kill -s ALRM $$) &
      timer=$! ;;
  esac
done
kill_ranks
rm -rf "$1" || { sleep 0.2; chmod -R u+rwx "$1"; rm -rf "$1"; }
kill -s KILL 0
`;

/** A small process that kills the ranks and removes their files when the daemon cannot. */
export class Watcher {
  readonly #directory: string;
  readonly #log: Logger;
  readonly #shell: string;
  readonly #groups = new Set<number>();
  #child: ChildProcessByStdio<Writable, null, null> | undefined;
  #ended: Promise<void> = Promise.resolve();
  #leaseEndsMs = Infinity;
  /** When a lease last ran out before it was renewed. */
  #lapsedMs = -Infinity;
  #closed = false;

  constructor(directory: string, log: Logger, shell = '/bin/sh') {
    this.#shell = shell;
    this.#directory = directory;
    this.#log = log;
  }

  /** `variable` is a `NAME=value` that only the rank about to be forked has. */
  starting(variable: string): void {
    this.#order(`starting ${variable.includes('\n') ? '' : variable}`);
  }

  add(group: number): void {
    this.#order(`add ${group}`);
    this.#groups.add(group);
  }

  remove(group: number): void {
    if (this.#groups.delete(group)) this.#order(`remove ${group}`);
  }

  lease(ms: number | null): void {
    const nowMs = performance.now();
    if (nowMs >= this.#leaseEndsMs) this.#lapsedMs = nowMs;
    this.#leaseEndsMs = ms === null ? Infinity : nowMs + ms;
    if (this.#child) this.#orderLease();
  }

  /** Whether the watcher may have killed a rank that started at this time. */
  hasLapsedSince(startMs: number): boolean {
    return this.#lapsedMs >= startMs || performance.now() >= this.#leaseEndsMs;
  }

  /** Starts the process, unless it runs already. */
  ensure(): void {
    if (this.#child || this.#closed) return;
    const child = spawn(this.#shell, ['-c', SCRIPT, 'radixrun-watcher', this.#directory], {
      stdio: ['pipe', 'ignore', 'ignore'],
      // By this name bash behaves as POSIX says.
      argv0: 'sh',
      detached: true,
      cwd: '/',
    });
    this.#child = child;
    child.stdin?.on('error', () => {});
    this.#ended = new Promise((resolve) => {
      child.on('error', (error) => {
        this.#log.error({ reason: error.message }, 'could not start the watcher');
        this.#child = undefined;
        resolve();
      });
      child.on('exit', (_code, signal) => {
        this.#child = undefined;
        resolve();
        if (this.#closed || !signal) return;
        this.#log.warn({ signal }, 'the watcher was killed');
        if (child.pid !== undefined) signalGroup(child.pid, 'SIGKILL');
        this.ensure();
      });
    });
    this.#orderLease();
    for (const group of this.#groups) this.#order(`add ${group}`);
  }

  /** Resolves once the watcher has cleaned up. */
  close(): Promise<void> {
    this.#closed = true;
    this.#child?.stdin?.end();
    return this.#ended;
  }

  #orderLease(): void {
    const leftMs = Math.max(0, this.#leaseEndsMs - performance.now());
    this.#order(`lease ${leftMs === Infinity ? '' : (Math.ceil(leftMs) / 1000).toFixed(3)}`);
  }

  #order(line: string): void {
    this.ensure();
    if (!this.#closed) this.#child?.stdin?.write(`${line}\n`);
  }
}
