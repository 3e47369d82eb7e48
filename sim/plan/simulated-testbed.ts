import { controlOf } from '../../lib/overlay/member.ts';
import type { OverlayOptions } from '../../lib/overlay/options.ts';
import type { View } from '../../lib/overlay/types.ts';
import type { SimDaemon, SimHost } from '../daemon.ts';
import { type Application, DaemonDriver, type Instruction } from '../history/driver.ts';
import type { DaemonObservation, Harm, Life } from '../history/observation.ts';
import { HistoryRecorder } from '../history/recorder.ts';
import type { Simulation } from '../simulation.ts';
import type { HostProcess, Tap } from '../world/network.ts';
import type { StartRequest, Testbed } from './testbed.ts';

export type MakeApplication = (daemon: SimDaemon, recorder: HistoryRecorder) => Application;

const NOTHING_TO_UNDO = (): void => {};

/** Runs daemons in a simulation. Nothing else may start processes there, since a process's id is taken as its life. */
export class SimulatedTestbed implements Testbed {
  readonly #sim: Simulation;
  readonly #overlay: OverlayOptions;
  readonly #makeApplication: MakeApplication;
  readonly #lives: Array<{ host: SimHost; process: HostProcess; driver: DaemonDriver<SimDaemon> }> = [];
  readonly #daemons: Array<{ daemon: SimDaemon; recorder: HistoryRecorder }> = [];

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
    { contacts, rank, hostOf }: StartRequest,
    report: (seen: DaemonObservation, atMs: number) => void,
  ): void {
    const sim = this.#sim;
    const host = hostOf === undefined ? sim.addHost() : this.#lives[hostOf]!.host;
    const strategy = typeof this.#overlay.strategy === 'object' ? this.#overlay.strategy : undefined;
    const recorder = new HistoryRecorder(life, (seen) => {
      if (this.#lives[life]?.process.alive !== false) report(seen, sim.now());
    });
    const driver = new DaemonDriver(
      recorder,
      () =>
        life === 0 ? sim.start({ ...this.#overlay, host }) : sim.join({ contacts, rank, strategy, host }),
      (daemon) => {
        this.#daemons.push({ daemon, recorder });
        this.#watchLeases(daemon);
        return this.#makeApplication(daemon, recorder);
      },
    );
    this.#lives[life] = { host, driver, process: sim.network.hostAt(host.address)!.process! };
  }

  tell(life: Life, instruction: Instruction): void {
    const { process, driver } = this.#lives[life]!;
    process.perform('io', () => driver.execute(instruction));
  }

  inflict(harm: Harm): () => void {
    const sim = this.#sim;
    const hosts = harm.lives.map((life) => this.#lives[life]!.host);
    const [first, second] = hosts as [SimHost, SimHost];
    switch (harm.kind) {
      case 'pause':
        return sim.pause(first);
      case 'suspend':
        return sim.suspend(first);
      case 'outage':
        return sim.outage();
      case 'reject':
        return sim.reject(hosts, harm.form);
      case 'undialable':
        return sim.blockDials(first);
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

  /** At the moment at which a view takes effect, looks whether a daemon that it evicts still trusts its lease. */
  #watchLeases(observer: SimDaemon): void {
    observer.on('view', ({ deaths }: View) => {
      for (const { rank, incarnation } of deaths) {
        for (const { daemon, recorder } of this.#daemons) {
          const isEvicted = daemon.alive && daemon.rank === rank && daemon.incarnation === incarnation;
          if (isEvicted && controlOf(daemon).inTouch) recorder.record({ type: 'evicted-in-touch' });
        }
      }
    });
  }
}
