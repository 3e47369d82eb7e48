import type { Socket } from 'node:net';
import { constants } from 'node:os';
import { readLines } from './lines.ts';
import type { Channel, Order } from './protocol.ts';

/** What a rank needs besides its output pipes. */
export interface Wiring {
  readonly hasInput: boolean;
  /** As descriptor 3. */
  readonly hasSocket: boolean;
}

/** The path of a pipe, or a connection. */
export type StreamSource = string | Socket | undefined;

export interface StartedRank {
  readonly pid: number;
  readonly group: number;
  /** The process that it and all its descendants descend from. */
  readonly root: number;
  readonly stdin: StreamSource;
  readonly stdout: StreamSource;
  readonly stderr: StreamSource;
  readonly socket: Socket | undefined;
}

/** Why a keeper ended. A number is that of the system's error. */
export type EndCause = 'lease' | 'killed' | number;

/** protocol.ts explains the reports. */
export interface KeeperListener {
  /** The keeper can take a start order. */
  ready(): void;
  held(): void;
  failed(errno: number): void;
  started(rank: StartedRank): void;
  exited(waitStatus: number): void;
  empty(hasUnreadOutput: boolean): void;
  /** Called last. The keeper is gone, and nothing that it started can run any more. */
  ended(cause: EndCause): void;
}

export interface KeeperOwner {
  order(...order: Order): void;
  /** It has connected. */
  ready(keeper: Keeper): void;
  /** It has ended, and its listener was told. */
  forget(keeper: Keeper): void;
}

/** The daemon's end of one keeper. */
export class Keeper {
  readonly id: number;
  readonly wiring: Wiring;
  listener: KeeperListener | undefined;
  readonly #owner: KeeperOwner;
  readonly #channels: Partial<Record<Channel, Socket>> = {};
  /** The channels that have yet to connect. */
  #missing: number;
  #rank: StartedRank | undefined;
  #busy = false;
  #holdsInput: boolean;
  #ending = false;
  #wasOrderedAbout = false;
  #cause: EndCause | undefined;

  constructor(id: number, wiring: Wiring, streamsAreChannels: boolean, owner: KeeperOwner) {
    this.id = id;
    this.wiring = wiring;
    this.#owner = owner;
    this.#holdsInput = wiring.hasInput;
    this.#missing = 1 + Number(wiring.hasSocket) + (streamsAreChannels ? 2 + Number(wiring.hasInput) : 0);
  }

  /** Whether it is connected, and has no process. */
  get isIdle(): boolean {
    return this.#missing === 0 && !this.#busy && !this.#ending;
  }

  /** An order about its last rank may still be on its way to the supervisor, and would hit the next one. */
  get isReusable(): boolean {
    return this.isIdle && !this.#wasOrderedAbout && !this.wiring.hasInput && !this.wiring.hasSocket;
  }

  get root(): number | undefined {
    return this.#busy ? this.#rank?.root : undefined;
  }

  connected(channel: Channel, socket: Socket): void {
    this.#channels[channel] = socket;
    if (channel === 'control') {
      readLines(socket.resume(), (words) => this.#heard(words));
      socket.on('close', () => (this.#cause === undefined ? this.end() : this.#finish()));
    }
    if (--this.#missing === 0) this.#owner.ready(this);
  }

  start(order: Buffer): void {
    this.#busy = true;
    this.#rank = undefined;
    this.#channels.control?.write(order);
  }

  signal(name: string, to: 'group' | 'others' = 'group'): void {
    const signal = constants.signals[name as NodeJS.Signals];
    if (!this.#busy || !this.#rank || !signal) return;
    this.#wasOrderedAbout = true;
    this.#owner.order(to === 'group' ? 'signal' : 'signal-others', this.id, this.#rank.group, signal);
  }

  /** For the rank and all its descendants. */
  order(verb: 'suspend' | 'resume' | 'kill'): void {
    if (!this.#busy) return;
    this.#wasOrderedAbout = true;
    this.#owner.order(verb, this.id);
  }

  endInput(): void {
    if (this.#holdsInput) this.#owner.order('end-input', this.id);
    this.#holdsInput = false;
  }

  /** Ends the keeper, with whatever it has started. */
  end(): void {
    if (this.#ending) return;
    // One that is idle exits when it is hung up on, which spares the supervisor a search for processes.
    if (this.isIdle) this.#channels.control?.destroy();
    else this.#owner.order('end', this.id);
    this.#ending = true;
  }

  /** Its last reports come by another way than this news, and are waited for. */
  ended(cause: EndCause): void {
    this.#ending = true;
    // A daemon that has no descriptor for a connection closes it at once.
    const wasTurnedAway = this.#missing > 0 && (cause === 0 || cause === constants.errno.EPIPE);
    this.#cause ??= wasTurnedAway ? constants.errno.EMFILE : cause || 'killed';
    if (this.#channels.control?.closed ?? true) this.#finish();
  }

  #finish(): void {
    this.endInput();
    // Once a rank has started, its streams are its listener's.
    const { control, ...streams } = this.#channels;
    if (!this.#rank || !this.listener) for (const socket of Object.values(streams)) socket.destroy();
    control?.destroy();
    this.#busy = false;
    this.#owner.forget(this);
    this.listener?.ended(this.#cause ?? 'killed');
  }

  #heard([report, ...words]: string[]): void {
    const [first = 0, group = 0, root = 0] = words.map(Number);
    if (report === 'started') {
      const [stdin, stdout, stderr] = (['stdin', 'stdout', 'stderr'] as const).map((name, index) => {
        const place = words[3 + index];
        if (place === '-') this.#channels[name]?.destroy();
        return place === '-' ? undefined : (this.#channels[name] ?? place);
      });
      this.#rank = { pid: first, group, root, stdin, stdout, stderr, socket: this.#channels.socket };
      return this.listener?.started(this.#rank);
    }
    if (report === 'exited') return this.listener?.exited(first);
    this.#busy = false;
    if (report === 'empty') this.listener?.empty(first !== 0);
    else if (report === 'held') this.listener?.held();
    else this.listener?.failed(first);
  }
}
