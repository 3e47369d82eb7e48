// Only this file, of all in lib/cluster, knows more of a daemon than its public methods.

import { Engine } from '../overlay/engine.ts';
import { LIMITS } from '../overlay/limits.ts';
import { silenceTimeoutMs } from '../overlay/link/keepalive.ts';
import { Member } from '../overlay/member.ts';
import type { JoinOptions, OverlayOptions } from '../overlay/options.ts';
import type { Connection, ConnectionListener } from '../runtime.ts';
import type { Daemon } from './daemon.ts';
import { isQuestion } from './discovery/protocol.ts';
import type { ClusterHost } from './host.ts';

class ReplicaDaemon extends Member implements Daemon {
  readonly #engine: Engine;

  constructor(engine: Engine) {
    super(engine);
    this.#engine = engine;
  }

  get inTouch(): boolean {
    return this.#engine.inTouch;
  }

  get timeoutMs(): number {
    return silenceTimeoutMs(this.#engine.settings.keepalive);
  }
}

/** A replica's one address. It serves questions from other replicas, and one daemon after another. */
export class Port {
  /** This end of a connection to another replica, from which a founder learns its own address. */
  localHost: string | undefined;
  readonly #host: ClusterHost;
  readonly #answer: (question: Uint8Array) => Uint8Array | undefined;
  /** Connections that have said nothing yet, and the functions that end them. */
  readonly #silent = new Set<() => void>();
  #engine: Engine | undefined;

  constructor(host: ClusterHost, answer: (question: Uint8Array) => Uint8Array | undefined) {
    this.#host = host;
    this.#answer = answer;
    host.serve((connection) => this.#accept(connection));
  }

  found(options: OverlayOptions): Daemon {
    const engine = this.#newEngine();
    const daemon = new ReplicaDaemon(engine);
    engine.found(options);
    return daemon;
  }

  async join(options: JoinOptions): Promise<Daemon> {
    const engine = this.#newEngine();
    const daemon = new ReplicaDaemon(engine);
    await engine.join(options);
    return daemon;
  }

  close(): void {
    this.#host.close();
    for (const drop of this.#silent) drop();
  }

  #newEngine(): Engine {
    const host = this.#host;
    const address = (localHost: string | undefined): string => host.address(localHost ?? this.localHost);
    return (this.#engine = new Engine(host.runtime, { nonce: host.newId(), address }));
  }

  /** A caller speaks first, and its first batch says whom it is for. */
  #accept(connection: Connection): ConnectionListener {
    let overlay: ConnectionListener | undefined;
    const forget = (): void => {
      timer.cancel();
      this.#silent.delete(drop);
    };
    const drop = (): void => {
      forget();
      connection.abort();
    };
    const timer = this.#host.runtime.after(LIMITS.helloTimeoutMs, drop);
    this.#silent.add(drop);
    return {
      opened() {},
      received: (batch) => {
        if (overlay) return overlay.received(batch);
        forget();
        if (!isQuestion(batch)) overlay = this.#engine?.accept(connection);
        if (overlay) return overlay.received(batch);
        const answer = isQuestion(batch) && this.#answer(batch);
        if (answer) connection.send(answer);
        connection.close();
      },
      drained: () => overlay?.drained(),
      ended: (cause, detail) => {
        forget();
        overlay?.ended(cause, detail);
      },
    };
  }
}
