import { type ChildProcess, spawn } from 'node:child_process';
import { rmSync } from 'node:fs';
import { constants } from 'node:os';
import { type Deferred, deferred } from '../../../lib/promises.ts';
import type { Lease } from '../../../lib/jobs/host/machine.ts';
import type { Logger } from '../../../lib/runtime.ts';
import { bytesOf } from '../../os-text.ts';
import type { TemporaryDirectory } from '../directories.ts';
import { PROCESS_LIMITS } from '../limits.ts';
import { isUserSignal, UserSignals } from '../user-signals.ts';
import { ChannelServer } from './channel-server.ts';
import { type EndCause, Keeper, type KeeperListener, type KeeperOwner, type Wiring } from './keeper.ts';
import { LeaseGate } from './lease-gate.ts';
import { readLines } from './lines.ts';
import { type ProcessTable, processTable } from './process-table.ts';
import { type HostTools, nodeProgram, perlProgram, type SupervisorProgram } from './programs.ts';
import type { Order } from './protocol.ts';

export interface SupervisorOptions {
  readonly temporary: Pick<TemporaryDirectory, 'path' | 'make' | 'removeNow'>;
  readonly sharedMemory?: Pick<TemporaryDirectory, 'path' | 'removeNow'> | undefined;
  readonly tools: HostTools;
  /** The ranks' soft limit. Without it they have the daemon's. */
  readonly openFiles: number | undefined;
  readonly log: Logger;
}

/** A daemon that has no process of its own, and takes its supervisor's for that. */
export interface StandIn {
  ready(pid: number): void;
  signalled(signal: NodeJS.Signals): void;
  /** The process is gone, and its ranks have been killed. No other is started. */
  lost(wasReady: boolean): void;
}

interface Running {
  readonly child: ChildProcess;
  readonly program: SupervisorProgram;
  /** Until it says that it is ready: the orders so far, for another program if this one turns out not to run. */
  unconfirmed: Order[] | undefined;
}

/** The daemon's end of its supervisor, which it starts when a job first needs it. See protocol.ts. */
export class Supervisor {
  readonly gate = new LeaseGate();
  readonly processes: ProcessTable;
  /** The attempts that are suspended, and whose order to stop has yet to be given. */
  readonly suspending = new Set<object>();
  readonly userSignals = new UserSignals(process.env, {
    deliver: (name) => this.#keepers.forEach((keeper) => keeper.signal(name)),
  });
  readonly #options: SupervisorOptions;
  readonly #server: ChannelServer;
  readonly #keepers = new Map<number, Keeper>();
  readonly #idle = new Set<Keeper>();
  /** Keepers are asked for a few at a time, so that the loop turns in between and keepalives flow. */
  readonly #unasked = new Set<Keeper>();
  readonly #asked = new Set<Keeper>();
  /** In hex. A supervisor that replaces a lost one is told of them again. */
  readonly #adopted = new Set<string>();
  #lastId = 0;
  #perl: SupervisorProgram | undefined;
  #running: Running | undefined;
  #standIn: StandIn | undefined;
  #unsent = '';
  #closing: Deferred<void> | undefined;

  readonly #owner: KeeperOwner = {
    order: (...order) => this.#order(...order),
    ready: (keeper) => {
      this.#answered(keeper);
      keeper.listener?.ready();
    },
    forget: (keeper) => {
      this.#keepers.delete(keeper.id);
      this.#idle.delete(keeper);
      this.#unasked.delete(keeper);
      this.#answered(keeper);
    },
  };

  constructor(options: SupervisorOptions) {
    const { temporary, tools, log } = options;
    this.#options = options;
    this.#perl = perlProgram(tools);
    this.processes = processTable(tools.hasProc);
    this.#server = new ChannelServer(
      tools.hasProc ? undefined : temporary.path,
      log,
      (id, channel, socket) => {
        const keeper = this.#keepers.get(id);
        if (keeper) keeper.connected(channel, socket);
        else socket.destroy();
      },
    );
  }

  /** Starts the process, unless it runs already. */
  ensure(): void {
    if (this.#running || this.#closing) return;
    const { temporary, sharedMemory, openFiles = 0 } = this.#options;
    const paths = [this.#server.address, temporary.path, ...(sharedMemory ? [sharedMemory.path] : [])];
    const [address = '', ...directories] = paths.map(inHex);
    const { stopAtMs, killAtMs } = this.gate.sinceBoot;
    this.#spawn([
      ['setup', this.#server.token, address, directories.join(), openFiles],
      ['lease', stopAtMs, killAtMs],
      ...Array.from(this.#adopted, (path): Order => ['adopt', path]),
    ]);
  }

  /** Starts the process, and tells `daemon` what happens to it. */
  standIn(daemon: StandIn): void {
    this.#standIn = daemon;
    this.ensure();
  }

  kill(): void {
    this.#running?.child.kill('SIGKILL');
  }

  lease(lease: Lease | null): void {
    this.gate.set(lease);
    const { stopAtMs, killAtMs } = this.gate.sinceBoot;
    this.#order('lease', stopAtMs, killAtMs);
    this.#flush();
  }

  /** Has a file removed if the daemon dies. Returns the function that removes it before that. */
  adopt(path: string): () => void {
    const hex = inHex(path);
    this.#adopted.add(hex);
    this.#order('adopt', hex);
    return () => {
      try {
        rmSync(path, { force: true });
      } catch {
        // It is another user's, and so of no rank of this daemon.
      }
      this.#adopted.delete(hex);
      this.#order('disown', hex);
    };
  }

  /** The listener hears `ready` or `ended`, unless the keeper is idle already. Throws `Unstartable`. */
  acquire(wiring: Wiring, listener: KeeperListener): Keeper {
    const [idle] = wiring.hasInput || wiring.hasSocket ? [] : this.#idle;
    if (idle) this.#idle.delete(idle);
    const keeper = idle?.isIdle ? idle : this.#make(wiring);
    keeper.listener = listener;
    return keeper;
  }

  /** Whatever it still has is killed. Its listener hears no more. */
  release(keeper: Keeper): void {
    keeper.listener = undefined;
    if (this.#unasked.has(keeper)) keeper.ended('killed');
    else if (keeper.isReusable && this.#running?.program.reusesKeepers) this.#idle.add(keeper);
    else keeper.end();
  }

  dismissIdleKeepers(): void {
    for (const keeper of this.#idle) keeper.end();
    this.#idle.clear();
  }

  /** Resolves once the supervisor has killed everything and removed the directory. */
  close(): Promise<void> {
    if (this.#closing) return this.#closing.promise;
    this.#closing = deferred();
    this.#server.close();
    this.#flush();
    this.#running?.child.stdin?.end();
    this.#running?.child.kill('SIGCONT');
    if (!this.#running) this.#finishClosing();
    return this.#closing.promise;
  }

  #make(wiring: Wiring): Keeper {
    const { temporary, tools } = this.#options;
    this.ensure();
    if (!tools.hasProc) temporary.make();
    if (!this.#closing) this.#server.listen();
    const keeper = new Keeper(++this.#lastId, wiring, !tools.hasProc, this.#owner);
    this.#keepers.set(keeper.id, keeper);
    this.#unasked.add(keeper);
    this.#ask();
    return keeper;
  }

  #answered(keeper: Keeper): void {
    if (this.#asked.delete(keeper)) this.#ask();
  }

  #ask(): void {
    for (const keeper of this.#unasked) {
      if (this.#asked.size >= PROCESS_LIMITS.keepersAtOnce) return;
      this.#unasked.delete(keeper);
      this.#asked.add(keeper);
      this.#order('keeper', keeper.id, keeper.wiring.hasInput ? 1 : 0, keeper.wiring.hasSocket ? 1 : 0);
    }
  }

  /** Orders that are given together travel together, so that the supervisor can carry them out together. */
  #order(...order: Order): void {
    if (!this.#running || this.#closing) return;
    this.#running.unconfirmed?.push(order);
    if (this.#unsent === '') queueMicrotask(() => this.#flush());
    this.#unsent += `${order.join(' ')}\n`;
  }

  #flush(): void {
    if (this.#unsent !== '') this.#running?.child.stdin?.write(this.#unsent);
    this.#unsent = '';
  }

  #spawn(orders: readonly Order[]): void {
    const program = this.#perl ?? nodeProgram(this.#options.tools);
    const { file, args, env } = program;
    // In a session of its own, it and the ranks are out of reach of the terminal and its signals.
    const child = spawn(file, args, { env, stdio: ['pipe', 'pipe', 'ignore'], detached: true, cwd: '/' });
    const running: Running = { child, program, unconfirmed: [...orders] };
    this.#running = running;
    child.on('error', (error: NodeJS.ErrnoException) => this.#lost(running, Math.abs(error.errno ?? 0)));
    child.on('exit', () => this.#lost(running, running.unconfirmed ? constants.errno.EAGAIN : 'killed'));
    this.#unsent = '';
    child.stdin?.on('error', () => {}).write(orders.map((order) => `${order.join(' ')}\n`).join(''));
    if (!child.stdout) return;
    readLines(child.stdout, (words) => this.#heard(running, words));
  }

  #heard(running: Running, [report, subject, cause]: readonly string[]): void {
    if (report === 'ready') {
      running.unconfirmed = undefined;
      this.#standIn?.ready(running.child.pid as number);
    } else if (report === 'signalled') {
      if (isUserSignal(`SIG${subject}`)) this.userSignals.reachedSupervisor(`SIG${subject}`);
      else this.#standIn?.signalled(subject === 'INT' ? 'SIGINT' : 'SIGTERM');
    } else
      this.#keepers
        .get(Number(subject))
        ?.ended(cause === 'lease' || cause === 'killed' ? cause : Number(cause));
  }

  /** Nobody keeps the lease now, so no rank may run on. */
  #lost(running: Running, cause: EndCause): void {
    if (this.#running !== running) return;
    const { child, program, unconfirmed } = running;
    const { temporary, log } = this.#options;
    this.#running = undefined;
    child.stdin?.destroy();
    const isOrderly = this.#closing !== undefined && child.exitCode === 0;
    if (!isOrderly) {
      log.warn(
        { program: program.file, signal: child.signalCode, status: child.exitCode },
        'the supervisor ended',
      );
      // A shortage of processes or descriptors may pass, and says nothing about the host's Perl.
      const isBroken =
        child.pid !== undefined || cause === constants.errno.ENOENT || cause === constants.errno.EACCES;
      if (unconfirmed && program === this.#perl && isBroken) {
        this.#perl = undefined;
        if (!this.#closing) return this.#spawn(unconfirmed);
      }
      const roots = [child.pid, ...[...this.#keepers.values()].map(({ root }) => root)];
      const mark = bytesOf(temporary.path).toString('latin1');
      this.processes.destroy(roots.flatMap((root) => (root === undefined ? [] : { root, mark })));
    }
    if (this.#standIn && !this.#closing) {
      this.#standIn.lost(!unconfirmed);
      void this.close();
    }
    this.#unasked.clear();
    // Not through the map itself, since a listener may ask for a new keeper.
    for (const keeper of Array.from(this.#keepers.values())) keeper.ended(cause);
    if (this.#closing) this.#finishClosing();
    // The next one is started at once, because it has the directory to remove if the daemon dies.
    else if (cause === 'killed') this.ensure();
  }

  /** The directory is still there if the supervisor did not live to remove it. */
  #finishClosing(): void {
    this.#options.temporary.removeNow();
    this.#options.sharedMemory?.removeNow();
    this.#closing?.resolve();
  }
}

function inHex(path: string): string {
  return bytesOf(path).toString('hex');
}
