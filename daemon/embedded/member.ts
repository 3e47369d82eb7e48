import { OverlayError } from '../../lib/errors.ts';
import { Engine } from '../../lib/overlay/engine.ts';
import { Member } from '../../lib/overlay/member.ts';
import type { JoinOptions, OverlayOptions } from '../../lib/overlay/options.ts';
import type { Logger } from '../../lib/runtime.ts';
import { newNonce } from '../random.ts';
import { REAL_CLOCK } from '../runtime.ts';
import type { MemoryNetwork, MemoryPort } from './network.ts';

/** A member of an overlay that lies wholly within this process. */
export class EmbeddedMember extends Member {
  readonly #engine: Engine;
  readonly #port: MemoryPort;

  constructor(network: MemoryNetwork, log: Logger) {
    const port = network.listen((connection) => engine.accept(connection));
    const engine: Engine = new Engine(
      { ...REAL_CLOCK, log, dial: (address, listener) => port.dial(address, listener) },
      { nonce: newNonce(), address: () => port.address },
    );
    void engine.closed.then(() => port.close());
    super(engine);
    this.#engine = engine;
    this.#port = port;
  }

  found(options: OverlayOptions): void {
    this.#engine.found(options);
  }

  join(options: JoinOptions): Promise<void> {
    return this.#engine.join(options);
  }

  /** To the others this is the death of a process. */
  kill(why: string): void {
    this.#port.kill();
    this.#engine.fail(new OverlayError('CLOSED', why));
  }
}
