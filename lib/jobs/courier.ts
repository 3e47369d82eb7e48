// Takes a world's messages from host to host, around a daemon in between that has gone silent.
//
// Messages go along the tree, which costs no connection. A check follows them on the same way, and its answer shows
// that they have arrived. If the answer is late, the check is sent on a direct line too, and the way that answers
// first is used from then on. What was sent on the way that is given up may arrive late or never. So each change of
// way asks for the messages again, and they must be of a kind that can arrive twice and out of order.

import type { Timer } from '../runtime.ts';
import { type DaemonId, isSameDaemon } from './daemon-id.ts';
import type { Messenger } from './messenger.ts';
import { MPI_LIMITS } from './mpi/limits.ts';
import { isAlive, type Overlay } from './overlay.ts';
import type { JobMessage, WayMessage } from './wire/messages.ts';
import type { WorldMessage } from './wire/world.ts';

type Way = WayMessage['way'];

/** A late check is repeated after twice the time at each try, up to this many doublings. */
const MAX_DOUBLINGS = 4;
/** With short keepalives the courier's patience shrinks, so that it stays this small a part of a repair. */
const PATIENCES_IN_A_REPAIR = 100;

export interface CourierDeps {
  readonly overlay: Pick<Overlay, 'clock' | 'incarnationOf' | 'repairBoundMs' | 'lines'>;
  readonly messenger: Pick<Messenger, 'send'>;
  /** Some of what was sent to this daemon may not arrive. */
  resend(daemon: number): void;
}

interface Route {
  readonly to: DaemonId;
  way: Way;
  /** Whether messages were sent after the last check. */
  isUnchecked: boolean;
  /** The check that is not answered yet. */
  check: { readonly serial: number; tries: number } | undefined;
  timer: Timer | undefined;
}

export class Courier {
  readonly #deps: CourierDeps;
  /** By daemon. A route along the tree is kept only until all that was sent has arrived. */
  readonly #routes = new Map<number, Route>();
  #serial = 0;

  constructor(deps: CourierDeps) {
    this.#deps = deps;
  }

  send(to: DaemonId, message: WorldMessage): void {
    const { overlay, messenger } = this.#deps;
    if (!overlay.lines || !isAlive(overlay, to)) return messenger.send(to, message);
    const route = this.#routeTo(to);
    this.#post(to, route.way, message);
    route.isUnchecked = true;
    if (!route.timer) this.#reviewLater(route);
  }

  arrived({ type, way, serial }: WayMessage, from: DaemonId): void {
    if (type === 'way-check') {
      this.#post(from, way, { type: 'way-open', way, serial });
      // The sender's way along the tree has stalled, and the way back has the same relays.
      if (way === 'line') this.#take(this.#routeTo(from), 'line');
      return;
    }
    const route = this.#routes.get(from.daemon);
    if (route?.check?.serial !== serial) return;
    route.check = undefined;
    this.#reviewLater(route);
    this.#take(route, way);
  }

  lineEnded(daemon: number): void {
    const route = this.#routes.get(daemon);
    if (route?.way !== 'line') return;
    this.#reviewLater(route);
    this.#take(route, 'tree');
  }

  close(): void {
    for (const { timer } of this.#routes.values()) timer?.cancel();
    this.#routes.clear();
  }

  #routeTo(to: DaemonId): Route {
    const known = this.#routes.get(to.daemon);
    if (known && isSameDaemon(known.to, to)) return known;
    known?.timer?.cancel();
    const route: Route = { to, way: 'tree', isUnchecked: false, check: undefined, timer: undefined };
    this.#routes.set(to.daemon, route);
    return route;
  }

  #take(route: Route, way: Way): void {
    if (route.way === way) return;
    route.way = way;
    this.#deps.resend(route.to.daemon);
  }

  #reviewLater(route: Route): void {
    const { clock, repairBoundMs } = this.#deps.overlay;
    const patienceMs = Math.min(MPI_LIMITS.wayPatienceMs, repairBoundMs / PATIENCES_IN_A_REPAIR);
    const doublings = Math.min(route.check?.tries ?? 0, MAX_DOUBLINGS);
    route.timer?.cancel();
    route.timer = clock.after(patienceMs * 2 ** doublings, () => this.#review(route));
  }

  #review(route: Route): void {
    const { to, way, check, isUnchecked } = route;
    route.timer = undefined;
    if (!isAlive(this.#deps.overlay, to)) this.#routes.delete(to.daemon);
    else if (check) {
      check.tries++;
      this.#check(route, check.serial, ['tree', 'line']);
    } else if (isUnchecked) {
      route.isUnchecked = false;
      route.check = { serial: ++this.#serial, tries: 0 };
      this.#check(route, this.#serial, [way]);
    } else if (way === 'tree') this.#routes.delete(to.daemon);
  }

  #check(route: Route, serial: number, ways: readonly Way[]): void {
    for (const way of ways) this.#post(route.to, way, { type: 'way-check', way, serial });
    this.#reviewLater(route);
  }

  #post(to: DaemonId, way: Way, message: JobMessage): void {
    const { overlay, messenger } = this.#deps;
    if (way === 'tree') messenger.send(to, message);
    else if (isAlive(overlay, to)) overlay.lines?.send(to.daemon, message);
  }
}
