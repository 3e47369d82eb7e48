import type { Connection, ConnectionListener, Runtime } from '../runtime.ts';
import type { LauncherEnd } from './launcher-end.ts';
import { TunnelStream } from './tunnel-stream.ts';

export interface RelayDeps extends Pick<Runtime, 'defer'> {
  /** Whether this is the address of daemon 0, which is in the launcher. */
  isRoot(address: string): boolean;
  accept(connection: Connection): ConnectionListener;
}

/** The launcher joins the tunnels: it gives a host's dial to daemon 0, or passes it on into another host's tunnel. */
export class Relay {
  readonly #deps: RelayDeps;
  /** Hosts on separate private networks can have one address. */
  readonly #ends = new Map<string, LauncherEnd[]>();
  #isNeeded = false;

  constructor(deps: RelayDeps) {
    this.#deps = deps;
  }

  /** Whether any link has gone through a tunnel. Until then the ssh connections are left alone, broken or not. */
  get isNeeded(): boolean {
    return this.#isNeeded;
  }

  /** Returns the function that removes it. */
  add(address: string, end: LauncherEnd): () => void {
    this.#ends.set(address, [...(this.#ends.get(address) ?? []), end]);
    if (this.#isNeeded) end.keepUp();
    return () => {
      const others = this.#ends.get(address)?.filter((each) => each !== end) ?? [];
      if (others.length > 0) this.#ends.set(address, others);
      else this.#ends.delete(address);
    };
  }

  dial(address: string, listener: ConnectionListener): TunnelStream {
    const [end, twin] = this.#ends.get(address) ?? [];
    // An answer from the wrong daemon would be taken for proof that the right one is dead.
    if (end === undefined || twin !== undefined) return this.#deadEnd(address, listener);
    return end.dial(address, {
      opened: () => {
        this.#noteUse(end);
        listener.opened();
      },
      received: (batch) => listener.received(batch),
      drained: () => listener.drained(),
      ended: (cause, detail) => listener.ended(cause, detail),
    });
  }

  /** Takes a dial that has come through the tunnel `from`. */
  called(from: LauncherEnd, caller: TunnelStream): void {
    const answer = (): void => {
      if (!caller.isOver) this.#noteUse(from);
      caller.answer();
    };
    if (this.#deps.isRoot(caller.remote)) {
      caller.reportTo(this.#deps.accept(caller));
      return answer();
    }
    const callee: TunnelStream = this.dial(caller.remote, {
      ...passOn(() => callee, caller),
      opened: answer,
    });
    caller.reportTo(passOn(() => caller, callee));
  }

  #noteUse(used: LauncherEnd): void {
    used.noteUse();
    if (this.#isNeeded) return;
    this.#isNeeded = true;
    for (const end of [...this.#ends.values()].flat()) end.keepUp();
  }

  #deadEnd(address: string, listener: ConnectionListener): TunnelStream {
    const stream = new TunnelStream({ send() {}, forget() {} }, address);
    stream.reportTo(listener);
    this.#deps.defer(() => stream.end('broken', 'no ssh connection leads there'));
    return stream;
  }
}

/** The listener of `from`, which passes all on to `to`. Each of the two waits while the other is full. */
function passOn(from: () => TunnelStream, to: TunnelStream): ConnectionListener {
  return {
    opened() {},
    received: (batch) => from().holdCredit(!to.send(batch)),
    drained: () => to.holdCredit(false),
    ended: () => to.close(),
  };
}
