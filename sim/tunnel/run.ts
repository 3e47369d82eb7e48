// Histories of a launch whose links go through ssh. A seed decides the hosts' firewalls, the traffic and the faults.
import { messageOf } from '../../lib/errors.ts';
import { addFaults, emptyTally, type Tally } from '../campaign.ts';
import type { Report, Violation } from '../check/violation.ts';
import type { SimDaemon } from '../daemon.ts';
import { type Simulation, simulateOwnCode } from '../simulation.ts';
import { type TunnelledHost, TunnelledOverlay } from './tunnelled-overlay.ts';

export interface TunnelPlan {
  readonly seed: number;
}

/** Only a kill may cost a host. */
const FAULTS = ['ssh-reset', 'ssh-wedged', 'ssh-cut', 'outage', 'kill'] as const;
const ROUNDS = 4;
/** Longer than the keepalive timeout, so that an eviction would show. */
const ROUND_MS = 30_000;
/** A kill is announced within a login, or within the wait for a detour. */
const PROOF_MS = 3000;

class TunnelHistory {
  readonly faults: string[] = [];
  readonly #sim: Simulation;
  readonly #report: Report;
  readonly #dead = new Set<number>();
  readonly #received = new Map<SimDaemon, number[]>();
  #hosts: TunnelledHost[] = [];

  constructor(sim: Simulation, report: Report) {
    this.#sim = sim;
    this.#report = report;
  }

  async play(): Promise<void> {
    const sim = this.#sim;
    const size = 4 + Math.floor(sim.random() * 4);
    const overlay = new TunnelledOverlay(sim.network, size);
    const { root } = overlay;
    const verdict = this.#pick(['drop-dials', 'reset'] as const);
    const daemonHosts = (host: { id: number }): boolean => host.id % 2 === 1;
    sim.network.filter((from, to) => (daemonHosts(from) && daemonHosts(to) ? verdict : undefined));
    const ranks = Array.from({ length: size - 1 }, (_, index) => index + 1);
    this.#hosts = await Promise.all(ranks.map((rank) => overlay.add(rank, rank === 1 || sim.random() < 0.5)));
    root.on('view', ({ deaths }) => {
      for (const { rank, cause } of deaths) this.#judgeDeath(rank, cause);
    });
    for (const daemon of [root, ...this.#hosts.map((host) => host.daemon)])
      daemon.subscribe<[number]>('numbers', ([number]) => void this.#received.get(daemon)?.push(number));
    await sim.sleep(ROUND_MS);
    for (let round = 0; round < ROUNDS && this.#hosts.length > 1; round++) await this.#round(root);
    await this.#killLauncher(root);
  }

  #pick<T>(choices: readonly T[]): T {
    return choices[Math.floor(this.#sim.random() * choices.length)] as T;
  }

  #judgeDeath(rank: number, cause: string): void {
    if (this.#hosts.some(({ daemon }) => daemon.rank === rank)) {
      if (cause === 'gone') this.#report('J1', 'living-daemon-proved-dead', `daemon ${rank} lives`);
      else this.#report('G12', 'host-lost-with-its-ssh', `daemon ${rank} was evicted as ${cause}`);
    } else if (cause === 'gone') this.#dead.add(rank);
  }

  async #round(root: SimDaemon): Promise<void> {
    const sim = this.#sim;
    const [fault, victim] = [this.#pick(FAULTS), this.#pick(this.#hosts)];
    this.faults.push(fault);
    if (fault === 'kill') this.#hosts = this.#hosts.filter((host) => host !== victim);
    const daemons = [root, ...this.#hosts.map(({ daemon }) => daemon)];
    const to = this.#pick(daemons);
    const from = this.#pick(daemons.filter((daemon) => daemon !== to));
    const [numbers, got] = [Array.from({ length: 12 }, (_, number) => number), [] as number[]];
    this.#received.set(to, got);
    for (const number of numbers)
      from.send(to.rank, 'numbers', [number, new Uint8Array(100_000)]).catch(() => {});
    await sim.sleep(sim.random() * 10);
    await this.#strike(fault, victim);
    await sim.sleep(ROUND_MS);
    if (got.join() !== numbers.join())
      this.#report('G5', 'send-lost-in-a-tunnel', `${to.rank} got [${got.join()}] from ${from.rank}`);
  }

  async #strike(fault: (typeof FAULTS)[number], victim: TunnelledHost): Promise<void> {
    const sim = this.#sim;
    const { daemon, door } = victim;
    const reset = (): void => door.sockets.forEach((socket) => socket.sever());
    if (fault === 'ssh-reset') return reset();
    if (fault === 'ssh-wedged') return victim.wedge();
    if (fault === 'kill') {
      sim.kill(daemon);
      await sim.sleep(PROOF_MS);
      if (!this.#dead.has(daemon.rank))
        this.#report('G13', 'kill-not-proved', `daemon ${daemon.rank} is dead`);
      return;
    }
    if (fault === 'ssh-cut') reset();
    const heal = fault === 'outage' ? sim.outage() : sim.cut(door.host);
    await sim.sleep(sim.random() * (fault === 'outage' ? 3 * ROUND_MS : 8000));
    heal();
  }

  async #killLauncher(root: SimDaemon): Promise<void> {
    const open = new Set(this.#hosts.map(({ daemon }) => daemon));
    for (const daemon of open) void daemon.closed.then(() => open.delete(daemon));
    this.#sim.kill(root);
    await this.#sim.sleep(300);
    for (const { end } of this.#hosts) end.orphan();
    await this.#sim.sleep(1000);
    for (const { rank } of open) this.#report('J4', 'orphan-stays', `daemon ${rank} has had its farewell`);
  }
}

/** As `runCampaign`. */
export async function runTunnelCampaign(
  plans: Iterable<TunnelPlan>,
  { maxFailures = Infinity } = {},
): Promise<Tally<TunnelPlan>> {
  const tally = emptyTally<TunnelPlan>();
  for (const plan of plans) {
    const violations: Violation[] = [];
    const report: Report = (guarantee, rule, message) => void violations.push({ guarantee, rule, message });
    await simulateOwnCode({ seed: plan.seed, firewalls: true }, async (sim) => {
      const history = new TunnelHistory(sim, report);
      await history.play();
      addFaults(tally, history.faults);
    }).catch((error: unknown) => report('G7', 'run-failed', messageOf(error)));
    if (violations[0] && tally.failures.push({ plan, violation: violations[0] }) >= maxFailures) break;
  }
  return tally;
}
