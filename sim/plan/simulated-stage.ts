import type { OverlayOptions } from '../../lib/overlay/options.ts';
import type { SimDaemon, SimHost } from '../daemon.ts';
import type { Harm, Life, Sight } from '../history/observation.ts';
import { type Application, type Order, Participant } from '../history/participant.ts';
import { Witness } from '../history/witness.ts';
import type { Simulation } from '../simulation.ts';
import type { HostProcess, Tap } from '../world/network.ts';
import type { Entrance, Stage } from './stage.ts';

export type MakeApplication = (daemon: SimDaemon, witness: Witness) => Application;

const NOTHING_TO_UNDO = (): void => {};

/** Plays a plan in a simulation of its own, so that each life is the process with the same number. */
export class SimulatedStage implements Stage {
  readonly #sim: Simulation;
  readonly #overlay: OverlayOptions;
  readonly #makeApplication: MakeApplication;
  readonly #lives: Array<{ host: SimHost; process: HostProcess; participant: Participant<SimDaemon> }> = [];

  constructor(sim: Simulation, overlay: OverlayOptions, makeApplication: MakeApplication) {
    this.#sim = sim;
    this.#overlay = overlay;
    this.#makeApplication = makeApplication;
  }

  now(): number {
    return this.#sim.now();
  }

  sleep(delayMs: number): Promise<void> {
    return this.#sim.sleep(delayMs);
  }

  launch(
    life: Life,
    { contacts, rank, hostOf }: Entrance,
    report: (sight: Sight, atMs: number) => void,
  ): void {
    const sim = this.#sim;
    const host = hostOf === undefined ? sim.addHost() : this.#lives[hostOf]!.host;
    const strategy = typeof this.#overlay.strategy === 'object' ? this.#overlay.strategy : undefined;
    const witness = new Witness(life, (sight) => {
      if (this.#lives[life]?.process.alive !== false) report(sight, sim.now());
    });
    const participant = new Participant(
      witness,
      () =>
        life === 0 ? sim.start({ ...this.#overlay, host }) : sim.join({ contacts, rank, strategy, host }),
      (daemon) => this.#makeApplication(daemon, witness),
    );
    this.#lives[life] = { host, participant, process: sim.network.hostAt(host.address)!.process! };
  }

  tell(life: Life, order: Order): void {
    const { process, participant } = this.#lives[life]!;
    process.perform('io', () => participant.obey(order));
  }

  inflict(harm: Harm): () => void {
    const sim = this.#sim;
    const hosts = harm.lives.map((life) => this.#lives[life]!.host);
    const [first, second] = hosts as [SimHost, SimHost];
    switch (harm.kind) {
      case 'pause':
        return sim.pause(first);
      case 'cut':
        return sim.cut(first, harm.direction);
      case 'cut-link':
        return sim.cutLink(first, second, harm);
      case 'partition':
        return sim.partition(hosts);
      case 'slow':
        return sim.slow(first, harm.delayMs);
      case 'reset':
        sim.resetLink(first, second);
        return NOTHING_TO_UNDO;
      case 'drift':
        sim.drift(first, harm.rate);
        return NOTHING_TO_UNDO;
      case 'kill':
      case 'crash':
        sim[harm.kind](first);
        return NOTHING_TO_UNDO;
    }
  }

  next(event: 'dial' | 'mark' | 'frame', count: number, withinMs: number): Promise<Life | undefined> {
    const { taps, clock } = this.#sim.network;
    return new Promise((resolve) => {
      let left = count;
      const end = (at?: HostProcess): void => {
        taps.delete(tap);
        timer.cancel();
        resolve(at?.id);
      };
      const tick = (at: HostProcess): void => {
        if (--left === 0) end(at);
      };
      const tap: Tap = {
        dial: { dialled: tick },
        mark: { marked: tick },
        frame: { delivered: (_: HostProcess, to: HostProcess) => tick(to) },
      }[event];
      const timer = clock.after(withinMs, end);
      taps.add(tap);
    });
  }
}
