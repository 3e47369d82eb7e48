// Just enough of a world to run one part of the overlay by itself: a clock that the test moves, and a network.
import { Log } from '../../../lib/overlay/consensus/log/log.ts';
import { Roster } from '../../../lib/overlay/consensus/membership/roster.ts';
import { Channel } from '../../../lib/overlay/link/channel.ts';
import { KEEPALIVE_PROFILES } from '../../../lib/overlay/link/keepalive.ts';
import { Links } from '../../../lib/overlay/link/links.ts';
import { ListeningClock } from '../../../lib/overlay/link/listening-clock.ts';
import { Loop } from '../../../lib/overlay/link/loop.ts';
import { timingOf } from '../../../lib/overlay/link/timing.ts';
import { pack } from '../../../lib/overlay/wire/codec.ts';
import { draftEntry, placeEntry } from '../../../lib/overlay/wire/entries.ts';
import { borrowPayload } from '../../../lib/overlay/wire/payload.ts';
import { PieceWriter } from '../../../lib/overlay/wire/piece.ts';
import { xcastPrefix } from '../../../lib/overlay/wire/xcast.ts';
import { upTo } from '../simulated.ts';

export const TIMING = timingOf(KEEPALIVE_PROFILES.default);

const LATENCY_MS = 1;
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

export const joiner = (rank) => ({ rank, nonce: `nonce-${rank}`, address: `host-${rank}` });

/** Epoch 1 of an overlay of radix 2, in which rank 0 is the root. With 7 ranks the succession is 0 2 6 4 1 5 3. */
export function rosterOf(size) {
  const { nonce, address } = joiner(0);
  return Roster.found(2, size, nonce, address).next(1, {
    root: 0,
    joined: upTo(size).slice(1).map(joiner),
    removed: [],
  });
}

export function logOf(roster, survivors = 'majority') {
  const deps = { mark() {}, share: (_key, make) => make() };
  return new Log(deps, 'overlay', { term: 1, index: 0, roster, serials: new Map() }, survivors);
}

export function viewEntry(term, index, { root = 0, joined = [], removed = [] }) {
  const change = {
    root,
    joined: joined.map(joiner),
    removed: removed.map((rank) => ({ rank, cause: 'silent', excused: false })),
  };
  return placeEntry(draftEntry('view', root, 0, pack(change)), term, index);
}

export function xcastEntry(term, index, origin = 1, serial = index) {
  const [writer] = PieceWriter.cut(0, 'topic', borrowPayload(index), 1024);
  return placeEntry(
    draftEntry('xcast', origin, serial, xcastPrefix(undefined), writer.finish()),
    term,
    index,
  );
}

export class World {
  nowMs = 0;
  #events = [];
  #services = new Map();
  #cut = new Set();

  after(delayMs, run) {
    const event = { atMs: this.nowMs + delayMs, run };
    this.#events.splice(this.#events.findLastIndex(({ atMs }) => atMs <= event.atMs) + 1, 0, event);
    return { cancel: () => (event.run = () => {}) };
  }

  run(ms) {
    const endMs = this.nowMs + ms;
    while (this.#events[0]?.atMs <= endMs) {
      const { atMs, run } = this.#events.shift();
      this.nowMs = atMs;
      run();
    }
    this.nowMs = endMs;
  }

  /** All between these ranks and the rest is dropped from now on. */
  cut(...ranks) {
    this.#cut = new Set(ranks.map((rank) => joiner(rank).address));
  }

  /** A daemon with links and nothing more. Until it has one, a rank refuses connections as a dead daemon does. */
  daemon(rank, log, { greet, turn = () => {}, holdsLease = () => true }) {
    const self = log.tip.member(rank);
    const runtime = {
      log: SILENT,
      now: () => this.nowMs,
      after: (ms, run) => this.after(ms, run),
      defer: (run) => this.after(0, run),
      dial: (address, listener) => this.#dial(self.address, address, listener),
    };
    const loop = new Loop(runtime, (error) => {
      throw error;
    });
    const time = { loop, timing: TIMING, clock: new ListeningClock(runtime, TIMING, () => {}) };
    const links = new Links({
      ...time,
      self,
      log,
      holdsLease,
      outageMs: 15 * TIMING.timeoutMs,
      isForgotten: () => false,
      addressOf: ({ address }) => address,
      heardBye() {},
    });
    this.#services.set(self.address, (connection) => {
      const channel = new Channel(loop, connection, {
        message: (hello) => greet(channel, hello, links),
        ended() {},
      });
      return channel;
    });
    const tick = () => {
      loop.after(TIMING.tickMs, tick);
      time.clock.now();
      links.tick();
      loop.wake();
    };
    loop.drive(turn);
    tick();
    return { ...time, self, log, links };
  }

  #dial(from, to, listener) {
    const listeners = [listener, undefined];
    const travel = (act) =>
      this.after(LATENCY_MS, () => {
        if (this.#cut.has(from) === this.#cut.has(to)) act();
      });
    const end = (side) => {
      const close = () => {
        listeners[side] = undefined;
        travel(() => listeners[1 - side]?.ended('broken', 'closed'));
      };
      const send = (batch) => Boolean(travel(() => listeners[1 - side]?.received(batch)));
      return { send, close, abort: close, sameMachine: true };
    };
    travel(() => {
      const serve = this.#services.get(to);
      if (!serve) return listeners[0]?.ended('refused', 'nothing listens');
      listeners[1] = serve(end(1));
      listeners[0]?.opened();
    });
    return end(0);
  }
}
