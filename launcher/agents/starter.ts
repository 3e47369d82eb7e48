import { setImmediate as nextTurn } from 'node:timers/promises';
import { MAX_TIMER_MS } from '../../daemon/runtime.ts';
import { parsePorts } from '../../daemon/transport/endpoint.ts';
import { messageOf } from '../../lib/errors.ts';
import { LaunchError } from '../errors.ts';
import type { Agent, Carry, CommonOrder } from './agent.ts';
import { Carrier } from './carrier.ts';
import { launcherHosts } from './interfaces.ts';
import { Janitor } from './janitor.ts';
import { AGENT_LIMITS } from './limits.ts';
import { localAgent } from './local.ts';
import { SlurmAgent } from './slurm.ts';
import { SshAgent } from './ssh.ts';
import { Startup } from './startup.ts';
import type { DaemonRequest, DaemonStarter, Rendezvous, StarterOptions, StartResult } from './types.ts';

/** What takes one turn: the daemons that one process starts. */
interface Batch {
  readonly agent: Agent;
  readonly startups: readonly Startup[];
  readonly order: CommonOrder;
}

/** Throws a `LaunchError` for a bad option, before any host is contacted. */
export function createStarter(options: StarterOptions): DaemonStarter {
  return new Starter(options);
}

class Starter implements DaemonStarter {
  readonly listenOptions: DaemonStarter['listenOptions'];
  readonly #options: StarterOptions;
  readonly #timeoutMs: number;
  readonly #remote: { readonly agent: Agent; readonly launcherHosts: string[] } | undefined;
  readonly #queue: Batch[] = [];
  /** The latest for each rank. */
  readonly #startups = new Map<number, Startup>();
  readonly #carriers = new Map<Carrier, readonly Startup[]>();
  readonly #janitor = new Janitor();
  #freeTurns: number;
  #dispatching = false;
  #closed = false;

  constructor(options: StarterOptions) {
    const { ports = '0', launchConcurrency = AGENT_LIMITS.defaultConcurrency, thisMachineOnly } = options;
    if (parsePorts(ports) === undefined) {
      throw new LaunchError(`--ports must look like 5000-5099,6000, not ${JSON.stringify(ports)}`);
    }
    if (!(launchConcurrency >= 1)) throw new LaunchError('--launch-concurrency must be at least 1');
    this.#options = options;
    this.#freeTurns = launchConcurrency;
    this.#timeoutMs = options.launchTimeoutMs ?? AGENT_LIMITS.defaultLaunchTimeoutMs;
    // Remote daemons turn loopback into their own way here: see daemon/launched/routes.ts.
    this.listenOptions = {
      listen: `${thisMachineOnly ? '127.0.0.1' : '*'}:${ports}`,
      advertise: '127.0.0.1',
    };
    if (thisMachineOnly) return;
    const agent = options.launcher === 'slurm' ? new SlurmAgent(options) : new SshAgent(options);
    this.#remote = { agent, launcherHosts: launcherHosts(options) };
  }

  start(
    requests: readonly DaemonRequest[],
    rendezvous: Rendezvous,
    signal?: AbortSignal,
  ): Promise<StartResult>[] {
    const startups = requests.map((request) => new Startup(request, this.#options));
    for (const startup of startups) {
      this.abandon(startup.request.rank);
      this.#startups.set(startup.request.rank, startup);
      void startup.result.then(() => {
        this.#endIfUnwanted(startup.carrier);
        this.#tellLastStarting();
      });
    }
    const results = startups.map(({ result }) => result);
    const cancel = (): void => startups.forEach(cancelStartup);
    if (this.#closed || signal?.aborted) cancel();
    signal?.addEventListener('abort', cancel);
    void Promise.all(results).then(() => signal?.removeEventListener('abort', cancel));
    this.#enqueue(startups, rendezvous);
    return results;
  }

  abandon(rank: number): void {
    const startup = this.#startups.get(rank);
    if (startup === undefined) return;
    this.#startups.delete(rank);
    startup.fail('other', 'its daemon was lost while it started');
    startup.state = 'dropped';
    // It may be stopped, and then only SIGKILL acts. Its watcher cleans up.
    if (startup.request.host.local) startup.carrier?.kill();
    this.#endIfUnwanted(startup.carrier);
  }

  async close(): Promise<void> {
    this.#stopStarting();
    const carriers = [...this.#carriers];
    const timers = carriers.map(([carrier, startups]) => {
      // An srun waits for a lost node until Slurm gives up on it, which can take minutes.
      const isStuck = startups.some(({ state }) => state === 'dropped');
      return setTimeout(() => carrier.end(), isStuck ? AGENT_LIMITS.killWaitMs : AGENT_LIMITS.exitWaitMs);
    });
    await Promise.all(carriers.map(([carrier]) => carrier.exited));
    timers.forEach(clearTimeout);
    this.#janitor.close();
  }

  detach(): void {
    this.#stopStarting();
    for (const carrier of this.#carriers.keys()) carrier.release();
    this.#carriers.clear();
    // A daemon outlives its ssh connection.
    this.#janitor.close();
  }

  #stopStarting(): void {
    this.#closed = true;
    for (const startup of this.#startups.values()) cancelStartup(startup);
    for (const carrier of this.#carriers.keys()) this.#endIfUnwanted(carrier);
  }

  #enqueue(startups: readonly Startup[], rendezvous: Rendezvous): void {
    const order: CommonOrder = {
      ...rendezvous,
      listen: this.listenOptions.listen,
      launcherHosts: rendezvous.launcherHosts ?? this.#remote?.launcherHosts,
      // A little less, so that the daemon's own account of a failed join usually comes first.
      joinTimeoutMs: this.#timeoutMs === 0 ? MAX_TIMER_MS : Math.ceil(this.#timeoutMs * 0.8),
      logLevel: this.#options.logLevel,
    };
    const together: Startup[] = [];
    for (const startup of startups) {
      const agent = startup.request.host.local ? localAgent : this.#remote?.agent;
      if (agent === undefined) startup.fail('other', 'the overlay listens on this machine only');
      else if (!agent.collective) this.#queue.push({ agent, startups: [startup], order });
      else if (together.push(startup) === 1) this.#queue.push({ agent, startups: together, order });
    }
    this.#tellLastStarting();
    void this.#dispatch();
  }

  /** While some have to wait for a turn, those under way must not wait for each other. */
  #tellLastStarting(): void {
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
      // A spawn blocks the loop, on which daemon 0 also runs.
      await nextTurn();
    }
    this.#dispatching = false;
  }

  #takeTurn({ agent, startups, order }: Batch): void {
    const [first, ...others] = startups.filter(({ settled }) => !settled);
    if (first === undefined) return;
    const wanted = [first, ...others] as const;
    this.#freeTurns--;
    for (const startup of wanted) startup.limitTo(this.#timeoutMs);
    agent.run(wanted, order, this.#carry).catch((error: unknown) => {
      for (const startup of wanted) startup.fail('other', messageOf(error));
    });
    void Promise.all(wanted.map(({ result }) => result)).then(() => {
      this.#freeTurns++;
      return this.#dispatch();
    });
  }

  readonly #carry: Carry = (command, startups, onLine) => {
    const carrier = new Carrier(command, onLine);
    for (const startup of startups) startup.carrier = carrier;
    this.#carriers.set(carrier, startups);
    void carrier.exited.then(() => this.#carriers.delete(carrier));
    if (!command.detached && carrier.pid !== undefined) this.#janitor.watch(carrier.pid, carrier.exited);
    return carrier;
  };

  #endIfUnwanted(carrier: Carrier | undefined): void {
    const carried = carrier && this.#carriers.get(carrier);
    if (carried?.every(({ state }) => state === 'dropped')) carrier?.end();
  }
}

function cancelStartup(startup: Startup): void {
  startup.fail('cancelled', 'the launch was cancelled');
}
