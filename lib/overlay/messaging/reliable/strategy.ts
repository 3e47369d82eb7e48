/**
 * Decides what a sender keeps for a replay, and when a send resolves. The overlay does the rest: it
 * numbers the packets from one daemon to another, delivers them in order and at most once, notices when
 * a path was touched, and turns each packet that the strategy cannot replay into a `loss` at both ends.
 */
export interface Strategy {
  /** Joiners must bring a strategy of the same name. */
  readonly name: string;
  /** A promise that `replay` always returns every missing packet. It spares the counting for `loss`. */
  readonly lossless?: boolean;
  /** Lowers the number of small messages that may share a packet. */
  readonly maxPacketMessages?: number;
  /** @internal What a joiner needs to make the same built-in strategy. */
  readonly parameters?: unknown;
  /** Called once in each daemon. */
  create(port: StrategyPort): StrategyInstance;
}

/** Some small messages, or one chunk of a large one. Keeping the object keeps the data. */
export interface Packet {
  readonly to: number;
  /** One more than that of the previous packet to the same daemon. */
  readonly number: number;
  /** The messages that end in this packet. */
  readonly messages: number;
  readonly sizeBytes: number;
}

/** What the overlay does for a strategy. Daemons are named by rank. */
export interface StrategyPort {
  /** After this much silence a daemon is declared dead. Infinity if keepalives are off. */
  readonly silenceTimeoutMs: number;
  /** Resolves the sends to `to` in all packets up to and including `number`. */
  settle(to: number, number: number): void;
  /** Passes a small payload to the strategy at `to`. It can be lost or overtaken during a repair. */
  signal(to: number, payload: unknown): void;
  /** Sends a packet again. The destination ignores any but the one that it expects next. */
  resend(packet: Packet): void;
  /** The neighbour through which packets to `to` leave now. */
  nextHop(to: number): number;
  /** Milliseconds on a monotonic clock. Use this and `after`, and the strategy runs in the simulator. */
  now(): number;
  /** Timers end by themselves when the daemon closes. */
  after(delayMs: number, run: () => void): { cancel(): void };
}

/** @internal */
export interface RingBounds {
  readonly maxMessages: number;
  readonly maxBytes: number;
  readonly maxAgeMs: number;
}

/** A method that throws closes its daemon with the reason `'error'`. */
export interface StrategyInstance {
  /** @internal If set, this daemon also keeps what it relays, and replays that for its sources. */
  readonly relayBounds?: RingBounds;
  /** At the source: a new packet has left. */
  sent(packet: Packet): void;
  /** At the source, after a repair: `to` lacks the packets from `number` on. Returns those still kept. */
  replay(to: number, number: number): Iterable<Packet>;
  /** At the destination, once in a turn of the loop: all from `from` up to `number` have arrived. */
  arrived?(from: number, number: number): void;
  /** At the destination: the path from `from` was repaired, and signals may have been lost on it. */
  repaired?(from: number): void;
  signalled?(from: number, payload: unknown): void;
  /** That daemon died or left. Its rank may come back, and then counts afresh. */
  forget(rank: number): void;
  /** For `stats()`. */
  retained(): { readonly messages: number; readonly bytes: number };
}
