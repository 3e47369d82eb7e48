import { setImmediate as nextTurn } from 'node:timers/promises';
import type { DvmOrder, LaunchOrder } from '../../daemon/launched/order.ts';
import { MAX_TIMER_MS } from '../../daemon/runtime.ts';
import { messageOf } from '../../lib/errors.ts';
import type { AgentOptions, Batch, LaunchAgent, StartBatch, TunnelStarter } from '../agents/agent.ts';
import { chooseAgent } from '../agents/choose.ts';
import type { AgentName } from '../agents/index.ts';
import { AGENT_LIMITS } from '../agents/limits.ts';
import { localAgent } from '../agents/local.ts';
import type { NodeSender, OnSending } from '../agents/send-node/sender.ts';
import { type AgentCommand, AgentProcess, type Input } from '../agents/shared/agent-process.ts';
import { DaemonStartup } from '../agents/shared/daemon-startup.ts';
import type { DaemonRequest, StartResult } from '../agents/shared/types.ts';
import { LaunchError } from '../errors.ts';
import { type InterfaceChoice, launcherHosts } from './interfaces.ts';
import { OrphanKiller } from './orphan-killer.ts';
import { checkPorts } from './ports.ts';

/** The user's options that say how hosts are reached and their daemons started. */
export interface HostAccess extends AgentOptions, InterfaceChoice {
  readonly launcher?: AgentName | undefined;
  readonly launchConcurrency?: number | undefined;
  readonly launchTimeoutMs?: number | undefined;
  readonly ports?: string | undefined;
  readonly sendNode?: 'auto' | 'never' | undefined;
  readonly transport?: 'auto' | 'tcp' | 'ssh' | undefined;
  readonly logLevel?: LaunchOrder['logLevel'];
}

export interface StarterOptions extends HostAccess {
  /** No host is or will be remote, so the daemons listen on loopback only. */
  readonly thisMachineOnly: boolean;
  /** Only a launcher that stays for as long as its daemons can carry their links. */
  readonly tunnels?: TunnelStarter | undefined;
  /** Gets each line that a daemon prints once it is up: its log, or the error that ended it. */
  readonly onOutput?: ((request: DaemonRequest, line: string) => void) | undefined;
  /**
   * Gets the ranks that are starting whenever they change, so that the overlay can admit them in one view. The
   * list is empty while others wait for a turn, because waiting for a full view would delay those.
   */
  readonly onLastStarting?: ((ranks: readonly number[]) => void) | undefined;
}

/** How a new daemon finds the overlay. */
export interface Rendezvous {
  readonly secret: string;
  /** Members' addresses, as `Daemon.address` gives them. A loopback address stands for this machine. */
  readonly contacts: readonly string[];
  /** The addresses of the machine that loopback stands for, if that is not this one. */
  readonly launcherHosts?: readonly string[] | undefined;
  readonly dvm?: DvmOrder;
}

/** What hosts are logged in to for: to join, or only to keep a parcel. */
type Errand = Rendezvous & Pick<Batch['order'], 'parcel'>;

interface PreparedAgent {
  readonly agent: LaunchAgent;
  readonly startBatch: StartBatch;
}

/** The daemons that one process will start. A batch takes one of the turns that `launchConcurrency` allows. */
interface QueuedBatch {
  readonly startBatch: StartBatch;
  readonly startups: readonly DaemonStartup[];
  readonly order: Batch['order'];
}

/** Starts daemons on hosts through a launch agent, at launch and at any time later. */
export class DaemonStarter {
  /** Spread these into the options of daemon 0's `Daemon.start`, so that the hosts can reach it. */
  readonly listenOptions: { readonly listen: string; readonly advertise: string };
  readonly #options: StarterOptions;
  readonly #timeoutMs: number;
  readonly #local: PreparedAgent;
  readonly #remote: PreparedAgent | undefined;
  readonly #launcherHosts: readonly string[] | undefined;
  readonly #queue: QueuedBatch[] = [];
  /** The latest startup of each rank. */
  readonly #startups = new Map<number, DaemonStartup>();
  /** The agents' processes that still run, and the daemons of each. */
  readonly #processes = new Map<AgentProcess, readonly DaemonStartup[]>();
  readonly #orphanKiller = new OrphanKiller();
  #freeTurns: number;
  #dispatching = false;
  #closed = false;

  /** Throws a `LaunchError` for a bad option, before any host is contacted. */
  constructor(options: StarterOptions) {
    const { launchConcurrency = AGENT_LIMITS.defaultConcurrency, thisMachineOnly } = options;
    const ports = checkPorts(options.ports);
    if (!(launchConcurrency >= 1)) throw new LaunchError('--launch-concurrency must be at least 1');
    this.#options = options;
    this.#freeTurns = launchConcurrency;
    this.#timeoutMs = options.launchTimeoutMs ?? AGENT_LIMITS.defaultLaunchTimeoutMs;
    // A remote daemon replaces this loopback address with one at which it reaches this machine: see
    // daemon/launched/routes.ts.
    this.listenOptions = {
      listen: `${thisMachineOnly || options.transport === 'ssh' ? '127.0.0.1' : '*'}:${ports}`,
      advertise: '127.0.0.1',
    };
    this.#local = prepare(localAgent, options);
    if (thisMachineOnly) return;
    const chosen = chooseAgent(options.launcher);
    // A DVM that was told to start its daemons locally can be grown from another machine, which has to log in.
    this.#remote = prepare(chosen.scope === 'this-machine' ? chooseAgent(undefined) : chosen, options);
    this.#launcherHosts = launcherHosts(options);
    if (options.transport !== 'ssh' || options.tunnels) return;
    throw new LaunchError(
      this.#remote.agent.carriesLinks
        ? '--transport ssh needs a launcher that stays, and these daemons outlive it: run the job without a DVM or --detach'
        : '--transport ssh needs --launcher ssh',
    );
  }

  /** Returns a promise for each request, in order. None rejects. The launch timeout counts from a request's turn. */
  start(
    requests: readonly DaemonRequest[],
    rendezvous: Rendezvous,
    signal?: AbortSignal,
    onSending?: OnSending,
  ): Promise<StartResult>[] {
    const start = (some: readonly DaemonRequest[], parcel?: Input): DaemonStartup[] =>
      this.#startOnce(some, { ...rendezvous, parcel }, signal);
    let sender: Promise<NodeSender> | undefined;
    return start(requests).map(async ({ request, result }) => {
      const first = await result;
      if (first.state === 'up' || first.kind !== 'no-node' || this.#options.sendNode === 'never')
        return first;
      sender ??= import('../agents/send-node/sender.ts').then(
        ({ NodeSender }) => new NodeSender({ start, onSending, timeoutMs: this.#timeoutMs }),
      );
      return (await sender).startAnyway(request, first);
    });
  }

  #startOnce(
    requests: readonly DaemonRequest[],
    errand: Errand,
    signal: AbortSignal | undefined,
  ): DaemonStartup[] {
    const startups = requests.map(
      (request) =>
        new DaemonStartup(request, {
          onOutput: (line) => this.#options.onOutput?.(request, line),
          adviceFor: (output) => this.#agentFor(request)?.agent.adviceFor?.(output),
        }),
    );
    for (const startup of startups) {
      this.abandon(startup.request.rank);
      this.#startups.set(startup.request.rank, startup);
      void startup.result.then(() => {
        this.#endIfUnwanted(startup.process);
        this.#reportLastStarting();
      });
    }
    const results = startups.map(({ result }) => result);
    const cancel = (): void => startups.forEach(cancelStartup);
    if (this.#closed || signal?.aborted) cancel();
    signal?.addEventListener('abort', cancel);
    void Promise.all(results).then(() => signal?.removeEventListener('abort', cancel));
    this.#enqueue(startups, errand);
    return startups;
  }

  /** Call it when the overlay has lost a daemon. It ends the agent's process, so that `close` need not wait for it. */
  abandon(rank: number): void {
    const startup = this.#startups.get(rank);
    if (startup === undefined) return;
    this.#startups.delete(rank);
    startup.fail('other', 'its daemon was lost while it started');
    startup.state = 'dropped';
    // A local daemon may be stopped, and then only SIGKILL acts on it. Its supervisor ends its ranks.
    if (startup.request.host.local) startup.process?.kill();
    this.#endIfUnwanted(startup.process);
  }

  /** Call it once the overlay has ended. It cancels starts, gives the daemons time to exit, and ends what is left. */
  async close(): Promise<void> {
    this.#stopStarting();
    const children = [...this.#processes];
    const timers = children.map(([child, startups]) => {
      // A process that serves a lost host may wait minutes for it, so it gets less time to exit by itself.
      const isStuck = startups.some(({ state }) => state === 'dropped');
      return setTimeout(() => child.end(), isStuck ? AGENT_LIMITS.killWaitMs : AGENT_LIMITS.exitWaitMs);
    });
    await Promise.all(children.map(([child]) => child.exited));
    timers.forEach(clearTimeout);
    this.#orphanKiller.close();
  }

  /** Call it in place of `close` to let the daemons live on while this process exits. */
  detach(): void {
    this.#stopStarting();
    for (const child of this.#processes.keys()) child.release();
    this.#processes.clear();
    // This ends the logins. A daemon outlives the login that started it.
    this.#orphanKiller.close();
  }

  #stopStarting(): void {
    this.#closed = true;
    for (const startup of this.#startups.values()) cancelStartup(startup);
    for (const child of this.#processes.keys()) this.#endIfUnwanted(child);
  }

  #agentFor({ host }: DaemonRequest): PreparedAgent | undefined {
    return host.local ? this.#local : this.#remote;
  }

  #enqueue(startups: readonly DaemonStartup[], errand: Errand): void {
    const order: Batch['order'] = {
      ...errand,
      listen: this.listenOptions.listen,
      launcherHosts: errand.launcherHosts ?? this.#launcherHosts,
      // It is shorter than the launch timeout, so that the daemon can usually report why it failed to join.
      joinTimeoutMs: this.#timeoutMs === 0 ? MAX_TIMER_MS : Math.ceil(this.#timeoutMs * 0.8),
      logLevel: this.#options.logLevel,
    };
    const together: DaemonStartup[] = [];
    for (const startup of startups) {
      const prepared = this.#agentFor(startup.request);
      if (prepared === undefined) {
        startup.fail('other', 'the overlay listens on this machine only');
        continue;
      }
      const { agent, startBatch } = prepared;
      if (!agent.startsManyAtOnce) this.#queue.push({ startBatch, startups: [startup], order });
      else if (together.push(startup) === 1) this.#queue.push({ startBatch, startups: together, order });
    }
    this.#reportLastStarting();
    void this.#dispatch();
  }

  #reportLastStarting(): void {
    const allHaveTurns = this.#queue.length <= this.#freeTurns;
    const starting = allHaveTurns ? [...this.#startups].filter(([, { settled }]) => !settled) : [];
    this.#options.onLastStarting?.(starting.map(([rank]) => rank));
  }

  async #dispatch(): Promise<void> {
    if (this.#dispatching) return;
    this.#dispatching = true;
    while (this.#freeTurns > 0) {
      const batch = this.#queue.shift();
      if (batch === undefined) break;
      this.#takeTurn(batch);
      // A spawn blocks the event loop, which daemon 0 needs too, so the loop gets a turn between spawns.
      await nextTurn();
    }
    this.#dispatching = false;
  }

  #takeTurn({ startBatch, startups, order }: QueuedBatch): void {
    const [first, ...others] = startups.filter(({ settled }) => !settled);
    if (first === undefined) return;
    const wanted = [first, ...others] as const;
    this.#freeTurns--;
    for (const startup of wanted) startup.setTimeLimit(this.#timeoutMs);
    const spawn: Batch['spawn'] = (command, onLine) => this.#spawn(command, wanted, onLine);
    const tunnels = order.parcel ? undefined : this.#options.tunnels;
    startBatch({ daemons: wanted, order, spawn, tunnels }).catch((error: unknown) => {
      for (const startup of wanted) startup.fail('other', messageOf(error));
    });
    void Promise.all(wanted.map(({ result }) => result)).then(() => {
      this.#freeTurns++;
      return this.#dispatch();
    });
  }

  #spawn(
    command: AgentCommand,
    startups: readonly DaemonStartup[],
    onLine: (line: string) => void,
  ): AgentProcess {
    const child = new AgentProcess(command, onLine);
    for (const startup of startups) startup.process = child;
    this.#processes.set(child, startups);
    void child.exited.then(() => this.#processes.delete(child));
    if (!command.detached && child.pid !== undefined) this.#orphanKiller.watch(child.pid, child.exited);
    return child;
  }

  #endIfUnwanted(child: AgentProcess | undefined): void {
    const startups = child && this.#processes.get(child);
    if (startups?.every(({ state }) => state === 'dropped')) child?.end();
  }
}

function prepare(agent: LaunchAgent, options: AgentOptions): PreparedAgent {
  agent.checkEnvironment?.(process.env);
  return { agent, startBatch: agent.prepare(options) };
}

function cancelStartup(startup: DaemonStartup): void {
  startup.fail('cancelled', 'the launch was cancelled');
}
