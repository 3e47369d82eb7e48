import { assert } from '../lib/errors.ts';
import { Engine } from '../lib/overlay/engine.ts';
import { Member } from '../lib/overlay/member.ts';
import { checkJoinOptions, resolveSettings } from '../lib/overlay/options.ts';
import type { Dialling } from '../lib/runtime.ts';
import {
  checkDaemonOptions,
  checkSecret,
  type DaemonJoinOptions,
  type DaemonOptions,
  type DaemonStartOptions,
} from './options.ts';
import { newNonce, newSecret } from './random.ts';
import { SILENT_LOG, socketRuntime } from './runtime.ts';
import { OVERLAY_PATH } from './transport/connection.ts';
import { type Routes, SocketDialer } from './transport/dialer.ts';
import { advertisedAddress, parseEndpoint } from './transport/endpoint.ts';
import { type Acceptor, Listener } from './transport/listener.ts';
import { unheardWarnings } from './warnings.ts';

/** @internal The key of a join option that is no part of the public interface. */
export const ROUTES = Symbol('routes');

/** @internal The key of another, for a daemon whose links may go through tunnels to and from its launcher. */
export const TUNNELLING = Symbol('tunnelling');

/** @internal */
export interface Tunnelling {
  /** Returns what the daemon is to dial with. `accept` takes the dials that come through a tunnel, and `fail` ends a join. */
  connect(dialer: SocketDialer, accept: Acceptor, fail: (error: Error) => void): Dialling;
  /** The daemon has settled on the address that the others are to dial. */
  advertised(address: string): void;
}

type InternalOptions = DaemonOptions & { [ROUTES]?: Routes; [TUNNELLING]?: Tunnelling | undefined };

interface Internals {
  readonly engine: Engine;
  readonly listener: Listener;
  readonly secret: string;
  readonly hasLogger: boolean;
}

/** These are not private fields, because TypeScript would then not accept a simulated daemon as a `Daemon`. */
const internals = new WeakMap<Daemon, Internals>();

/** A member of an overlay, on real sockets. Code that takes a `Daemon` also takes one from `radixrun/sim`. */
export class Daemon extends Member {
  private constructor(own: Internals) {
    super(own.engine, own.hasLogger ? undefined : unheardWarnings());
    internals.set(this, own);
  }

  /** Founds an overlay, as rank 0. */
  static async start(options: DaemonStartOptions = {}): Promise<Daemon> {
    checkDaemonOptions('start', options);
    resolveSettings(options);
    const { secret = newSecret() } = options;
    const daemon = new Daemon(await listen(secret, options));
    internalsOf(daemon).engine.found(options);
    return daemon;
  }

  /** Joins an overlay through any living member in `contacts`, and resolves once it is in the view. */
  static async join(options: DaemonJoinOptions): Promise<Daemon> {
    checkDaemonOptions('join', options);
    checkJoinOptions(options);
    const daemon = new Daemon(await listen(options.secret, options));
    try {
      await internalsOf(daemon).engine.join(options);
    } catch (error) {
      listenerOf(daemon).close();
      throw error;
    }
    return daemon;
  }

  /** Whoever holds this can join the overlay. It is a getter so that printing a daemon does not show it. */
  get secret(): string {
    return internalsOf(this).secret;
  }
}

async function listen(secret: string, options: InternalOptions): Promise<Internals> {
  checkSecret(secret);
  const endpoint = parseEndpoint(options.listen, options.advertise);
  const log = options.logger ?? SILENT_LOG;
  const listener = new Listener(secret, log);
  const bound = await listener.listen(endpoint);
  const tunnelling = options[TUNNELLING];
  const accept: Acceptor = (connection) => engine.accept(connection);
  const dialer = new SocketDialer(secret, { log, routes: options[ROUTES] });
  const ways = tunnelling?.connect(dialer, accept, (error) => engine.fail(error)) ?? dialer;
  const engine: Engine = new Engine(socketRuntime(ways, log), {
    nonce: newNonce(),
    address(localHost) {
      const address = advertisedAddress(endpoint, bound, localHost);
      tunnelling?.advertised(address);
      return address;
    },
  });
  listener.serve(OVERLAY_PATH, accept);
  // Registered first, so that the port is free before anyone else hears of the end.
  void engine.closed.then(() => listener.close());
  return { engine, listener, secret, hasLogger: options.logger !== undefined };
}

function internalsOf(daemon: Daemon): Internals {
  const found = internals.get(daemon);
  assert(found, 'a real daemon has its internals');
  return found;
}

/** @internal For serving clients that hold the secret but are not members, on a path of their own. */
export function listenerOf(daemon: Daemon): Listener {
  return internalsOf(daemon).listener;
}
