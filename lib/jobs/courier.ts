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

type Way = Extract<WayMessage, { type: 'way-check' }>['way'];

/** A late check is repeated after twice the time at each try. A suspended job's checks stay late for days. */
const MAX_DOUBLINGS = 12;
/** With short keepalives the courier's patience shrinks, so that it stays this small a part of a repair. */
const PATIENCES_IN_A_REPAIR = 100;
/** However much data is on its way, a check is late after this many times the usual wait. */
const MAX_PATIENCES = 16;

export interface CourierDeps {
  readonly overlay: Pick<Overlay, 'clock' | 'incarnationOf' | 'repairBoundMs' | 'lines'>;
  readonly messenger: Pick<Messenger, 'send'>;
  /** Some of what was sent to this daemon may not arrive. */
  resend(daemon: number): void;
}

interface Route {
  readonly to: DaemonId;
  way: Way;
  /** The size of the messages that were sent after the last check. Undefined if there were none. */
  uncheckedBytes: number | undefined;
  /** The check that is not answered yet, and the size of the messages that it covers. */
  check: { readonly serial: number; readonly bytes: number; tries: number } | undefined;
  timer: Timer | undefined;
}

export class Courier {
  readonly #deps: CourierDeps;
  /** By daemon. A route along the tree is kept only until all that was sent has arrived. */
  readonly #routes = new Map<number, Route>();
  /** Of all routes, since they share this host's network. */
  #unconfirmedBytes = 0;
  #serial = 0;

  constructor(deps: CourierDeps) {
    this.#deps = deps;
  }

  send(to: DaemonId, message: WorldMessage): void {
    const { overlay, messenger } = this.#deps;
    if (!overlay.lines || !isAlive(overlay, to)) return messenger.send(to, message);
    const route = this.#routeTo(to);
    const bytes = sizeOf(message);
    this.#post(to, route.way, message);
    route.uncheckedBytes = (route.uncheckedBytes ?? 0) + bytes;
    this.#unconfirmedBytes += bytes;
    if (!route.timer) this.#reviewLater(route);
  }

  arrived(message: WayMessage, from: DaemonId): void {
    if (message.type === 'way-check') return this.#post(from, message.way, { ...message, type: 'way-open' });
    // The way back along the tree has the same relays, and this daemon's line has just carried an answer.
    if (message.type === 'line-taken') return this.#take(this.#routeTo(from), 'line');
    const route = this.#routes.get(from.daemon);
    if (route?.check?.serial !== message.serial) return;
    this.#unconfirmedBytes -= route.check.bytes;
    route.check = undefined;
    this.#reviewLater(route);
    if (route.way === 'tree' && message.way === 'line') this.#post(from, 'line', { type: 'line-taken' });
    this.#take(route, message.way);
  }

  lineEnded(daemon: number): void {
    const route = this.#routes.get(daemon);
    if (route?.way !== 'line') return;
    this.#reviewLater(route);
    this.#take(route, 'tree');
  }

  close(): void {
    for (const route of this.#routes.values()) this.#forget(route);
  }

  #routeTo(to: DaemonId): Route {
    const known = this.#routes.get(to.daemon);
    if (known && isSameDaemon(known.to, to)) return known;
    if (known) this.#forget(known);
    const route: Route = { to, way: 'tree', uncheckedBytes: undefined, check: undefined, timer: undefined };
    this.#routes.set(to.daemon, route);
    return route;
  }

  #forget({ to, timer, check, uncheckedBytes = 0 }: Route): void {
    timer?.cancel();
    this.#unconfirmedBytes -= (check?.bytes ?? 0) + uncheckedBytes;
    this.#routes.delete(to.daemon);
  }

  #take(route: Route, way: Way): void {
    if (route.way === way) return;
    route.way = way;
    this.#deps.resend(route.to.daemon);
  }

  #reviewLater(route: Route): void {
    route.timer?.cancel();
    route.timer = this.#deps.overlay.clock.after(this.#waitMs(route), () => this.#review(route));
  }

  #waitMs({ check }: Route): number {
    const { wayPatienceMs, slowestBytesPerSecond } = MPI_LIMITS;
    const patienceMs = Math.min(wayPatienceMs, this.#deps.overlay.repairBoundMs / PATIENCES_IN_A_REPAIR);
    if (!check) return patienceMs;
    if (check.tries > 0) return patienceMs * 2 ** Math.min(check.tries, MAX_DOUBLINGS);
    const transferMs = (1000 * this.#unconfirmedBytes) / slowestBytesPerSecond;
    return Math.min(patienceMs + transferMs, MAX_PATIENCES * patienceMs);
  }

  #review(route: Route): void {
    const { to, way, check, uncheckedBytes } = route;
    route.timer = undefined;
    if (!isAlive(this.#deps.overlay, to)) this.#forget(route);
    else if (check) {
      check.tries++;
      this.#check(route, check.serial, ['tree', 'line']);
    } else if (uncheckedBytes !== undefined) {
      route.check = { serial: ++this.#serial, bytes: uncheckedBytes, tries: 0 };
      route.uncheckedBytes = undefined;
      this.#check(route, this.#serial, [way]);
    } else if (way === 'tree') this.#forget(route);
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

function sizeOf(message: WorldMessage): number {
  const batches = message.type === 'world-up' ? message.batches : (message.next?.batches ?? []);
  return batches.reduce((sum, { notices }) => sum + notices.length, 0);
}
