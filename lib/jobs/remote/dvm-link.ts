import { messageOf } from '../../errors.ts';
import { decodePayload, encodePayload } from '../../overlay/wire/payload.ts';
import { deferred } from '../../promises.ts';
import type { Connection, EndCause, Timer } from '../../runtime.ts';
import { conforms } from '../../validation.ts';
import { assertConforms, fromDvmSchemas } from '../serving/from-dvm.ts';
import { DVM_PROTOCOL_VERSION, type FromDvm, type Welcome } from '../serving/protocol.ts';
import type { ToDvm } from '../serving/to-dvm.ts';
import { CLIENT_LIMITS } from './limits.ts';
import type { ClientRuntime } from './runtime.ts';

export type LinkEnd = EndCause | 'silent';

const NO_ROSTER: Welcome['roster'] = {
  isolated: false,
  stopping: false,
  epoch: 0,
  failed: [],
  members: [],
  hosts: [],
};

/** A client's connection to one daemon. */
export class DvmLink {
  readonly address: string;
  /** Undefined if the link ends first. Of a daemon that speaks another version, only `version` is known. */
  readonly welcome: Promise<Welcome | undefined>;
  readonly ended: Promise<LinkEnd>;
  readonly #runtime: ClientRuntime;
  readonly #welcomed = deferred<Welcome | undefined>();
  readonly #ending = deferred<LinkEnd>();
  readonly #connection: Connection;
  /** Messages wait here for `listen`. They are checked only then, when the daemon's version is known. */
  readonly #early: unknown[] = [];
  #listener: ((message: FromDvm) => void) | undefined;
  #phase: 'connecting' | 'open' | 'other-version' | 'ended' = 'connecting';
  #fault: string | undefined;
  #timer: Timer | undefined;
  #missedPings = 0;

  constructor(runtime: ClientRuntime, address: string) {
    this.#runtime = runtime;
    this.address = address;
    this.welcome = this.#welcomed.promise;
    this.ended = this.#ending.promise;
    // The deadline is counted in ticks, so that a client that is stopped or starved does not blame the daemon.
    let ticks = 0;
    this.#every(CLIENT_LIMITS.connectTickMs, () => {
      if (++ticks > CLIENT_LIMITS.connectTicks) this.close('silent');
    });
    this.#connection = runtime.dial(address, {
      opened() {},
      drained() {},
      received: (bytes) => this.#received(bytes),
      ended: (cause) => this.#end(cause),
    });
  }

  /** What was wrong with the daemon's last message, if that ended the link. */
  get fault(): string | undefined {
    return this.#fault;
  }

  /** Whether its end is sure to be the doing of the daemon or its machine, and not of a firewall. */
  get endedForSure(): boolean {
    return this.#connection.hungUp === true || this.#connection.sameMachine === true;
  }

  listen(listener: (message: FromDvm) => void): void {
    this.#listener = listener;
    for (const message of this.#early.splice(0)) this.#deliver(message);
  }

  send(message: ToDvm): void {
    this.#connection.send(encodePayload(message));
  }

  /** Stops using it, and leaves it open. */
  leave(): void {
    this.#end('silent');
  }

  close(cause: LinkEnd = 'broken'): void {
    this.#end(cause);
    this.#connection.abort();
  }

  #received(bytes: Uint8Array): void {
    if (this.#phase === 'ended') return;
    this.#missedPings = 0;
    let message: unknown;
    try {
      message = decodePayload(bytes);
    } catch (error) {
      return this.#reject(error);
    }
    if (this.#phase === 'connecting' && conforms(fromDvmSchemas().anyWelcome, message)) this.#open(message);
    else if (this.#listener) this.#deliver(message);
    else this.#early.push(message);
  }

  #open(sent: Pick<Welcome, 'type' | 'version'>): void {
    const { type, version } = sent;
    const isOurs = version === DVM_PROTOCOL_VERSION;
    const welcome = isOurs
      ? this.#check(sent)
      : { type, version, daemon: 0, silenceMs: 0, outageMs: 0, roster: NO_ROSTER };
    if (welcome?.type !== 'welcome') return;
    this.#phase = isOurs ? 'open' : 'other-version';
    this.#startPinging(isOurs ? welcome.silenceMs : Infinity);
    this.#welcomed.resolve(welcome);
  }

  #deliver(sent: unknown): void {
    const message = this.#phase === 'open' ? this.#check(sent) : undefined;
    if (message) this.#listener?.(message);
  }

  /** Ends the link if the message is malformed. */
  #check(message: unknown): FromDvm | undefined {
    try {
      assertConforms('a message', fromDvmSchemas().message, message);
      return message;
    } catch (error) {
      this.#reject(error);
      return undefined;
    }
  }

  #reject(error: unknown): void {
    this.#fault = messageOf(error);
    this.close('broken');
  }

  #end(cause: LinkEnd): void {
    this.#phase = 'ended';
    this.#timer?.cancel();
    this.#welcomed.resolve(undefined);
    this.#ending.resolve(cause);
  }

  /**
   * Silence is counted in pings, so that a pause of this process is not held against the daemon. A silent link
   * stays open, because a daemon that is only slow would take its close for the death of the client.
   */
  #startPinging(dvmSilenceMs: number): void {
    const { minSilenceMs, maxSilenceMs, pingsInSilence } = CLIENT_LIMITS;
    const silenceMs = Math.min(Math.max(dvmSilenceMs, minSilenceMs), maxSilenceMs);
    this.#every(silenceMs / pingsInSilence, () => {
      if (this.#missedPings++ < pingsInSilence) this.send({ type: 'ping' });
      else this.#end('silent');
    });
  }

  /** Takes the place of what was repeated before. */
  #every(periodMs: number, run: () => void): void {
    this.#timer?.cancel();
    this.#timer = this.#runtime.after(periodMs, () => {
      this.#every(periodMs, run);
      run();
    });
  }
}
