import { Queue } from '../../queue.ts';
import type { Connection, ConnectionListener, EndCause } from '../../runtime.ts';
import { WireError } from '../wire/codec.ts';
import {
  commonVersion,
  describeVersions,
  FrameType,
  PROTOCOL_VERSIONS,
  readVersions,
  splitBatch,
  typeOf,
  VERSION_FRAME,
  type VersionRange,
} from '../wire/frame.ts';
import { decodeMessage, encodeMessage, type Message } from '../wire/messages.ts';
import type { PartLoop } from './loop.ts';

/** Frames keep their order within a lane. `control` never waits; `log` and `data` share what is left. */
export type Lane = 'control' | 'log' | 'data';

/**
 * - `vacant`: this same machine has refused the dial. Unlike another's refusal, that is no firewall's word.
 * - `hung-up`: the other end has closed the connection in good order.
 * - `version`: the two ends have no version of the protocol in common.
 */
export type ChannelEnd = EndCause | 'vacant' | 'hung-up' | 'version';

export interface ChannelHandler {
  opened?(): void;
  message(message: Message): void;
  /** Gets every frame that is not a control message. Without this method, such a frame ends the connection. */
  frame?(frame: Buffer): void;
  ended(cause: ChannelEnd, detail: string): void;
}

const BATCH_BYTES = 128 * 1024;
/** A frame of this size or more travels as a batch of its own, which is cheaper than copying it into one. */
const UNCOPIED_BYTES = 32 * 1024;

/**
 * Carries frames over one connection. It checks the other end's version, sends frames in batches by the priority of
 * their lanes, and ends the connection at the first malformed frame.
 */
export class Channel implements ConnectionListener {
  readonly #loop: PartLoop;
  readonly #connection: Connection;
  readonly #lanes = { control: new Queue<Buffer>(), log: new Queue<Buffer>(), data: new Queue<Buffer>() };
  #handler: ChannelHandler;
  #versionSent = false;
  #version: number | undefined;
  #congested = false;
  #preferLog = true;
  #over = false;

  /** `connect` is an accepted connection, or the address to dial. */
  constructor(
    loop: PartLoop,
    connect: Connection | string,
    handler: ChannelHandler,
    { cheaply = false } = {},
  ) {
    const { runtime } = loop;
    this.#loop = loop;
    this.#handler = handler;
    if (typeof connect !== 'string') this.#connection = connect;
    else if (cheaply && runtime.dialCheaply) this.#connection = runtime.dialCheaply(connect, this);
    else this.#connection = runtime.dial(connect, this);
    loop.channelOpened(this);
  }

  get localHost(): string | undefined {
    return this.#connection.localHost;
  }

  get remote(): string {
    return this.#connection.remote;
  }

  get sameMachine(): boolean {
    return this.#connection.sameMachine === true;
  }

  get timedOut(): boolean {
    return this.#connection.timedOut === true;
  }

  probeHost(idleMs: number | null): void {
    this.#connection.probeHost(idleMs);
  }

  /** A channel passes from part to part as its handshake goes on. All that arrives from now on goes to `handler`. */
  handOver(handler: ChannelHandler): void {
    this.#handler = handler;
  }

  send(frame: Buffer, lane: Lane): void {
    if (this.#over) return;
    this.#sendVersion();
    this.#lanes[lane].push(frame);
    this.#loop.flushSoon(this);
  }

  tell(message: Message, lane: Lane = 'control'): void {
    this.send(encodeMessage(message), lane);
  }

  flush(): void {
    while (!this.#over && (this.#lanes.control.length > 0 || !this.#congested)) {
      const batch = this.#nextBatch();
      if (!batch) return;
      if (!this.#connection.send(batch)) this.#congested = true;
    }
  }

  /** Sends what it can of what is queued, then `lastWord`, and closes. */
  close(lastWord?: Message): void {
    this.flush();
    if (lastWord) this.tell(lastWord);
    this.flush();
    if (this.#end()) this.#connection.close();
  }

  abort(): void {
    if (this.#end()) this.#connection.abort();
  }

  opened(): void {
    this.#loop.guard(() => this.#handler.opened?.());
  }

  received(batch: Uint8Array): void {
    this.#loop.guard(() => {
      try {
        this.#loop.countReceived(0, batch.length);
        for (const frame of splitBatch(batch)) if (!this.#over) this.#dispatch(frame);
      } catch (error) {
        if (!(error instanceof WireError)) throw error;
        this.#loop.log.warn(
          { remote: this.remote, reason: error.message },
          'dropped a connection for a bad frame',
        );
        this.abort();
        this.#handler.ended('broken', error.message);
      }
    });
  }

  drained(): void {
    this.#congested = false;
    this.#loop.flushSoon(this);
  }

  ended(cause: EndCause, detail: string): void {
    let end: ChannelEnd = cause;
    if (cause === 'refused' && this.sameMachine) end = 'vacant';
    if (cause === 'broken' && this.#connection.hungUp) end = 'hung-up';
    if (this.#end()) this.#loop.guard(() => this.#handler.ended(end, detail));
  }

  /** Returns false if the channel had ended already. */
  #end(): boolean {
    if (this.#over) return false;
    this.#over = true;
    this.#loop.channelClosed(this);
    return true;
  }

  #sendVersion(): void {
    if (!this.#versionSent) this.#lanes.control.push(VERSION_FRAME);
    this.#versionSent = true;
  }

  #dispatch(frame: Buffer): void {
    this.#loop.countReceived(1, 0);
    if (this.#version === undefined) this.#agreeOnVersion(readVersions(frame));
    else if (typeOf(frame) === FrameType.CONTROL) this.#handler.message(decodeMessage(frame));
    else if (this.#handler.frame) this.#handler.frame(frame);
    else throw new WireError('a frame came before the handshake');
  }

  #agreeOnVersion(theirs: VersionRange): void {
    this.#version = commonVersion(PROTOCOL_VERSIONS, theirs);
    if (this.#version !== undefined) return;
    const reason = `it speaks protocol ${describeVersions(theirs)}, and this daemon ${describeVersions(PROTOCOL_VERSIONS)}`;
    this.#loop.log.warn({ remote: this.remote, reason }, 'dropped a connection of another version');
    this.#sendVersion();
    this.close();
    this.#handler.ended('version', reason);
  }

  #nextLane(): Queue<Buffer> | undefined {
    const { control, log, data } = this.#lanes;
    if (control.length > 0) return control;
    if (this.#congested) return undefined;
    if (log.length > 0 && (this.#preferLog || data.length === 0)) return log;
    return data.length > 0 ? data : undefined;
  }

  #nextBatch(): Buffer | undefined {
    const frames: Buffer[] = [];
    let bytes = 0;
    for (let lane = this.#nextLane(); lane && bytes < BATCH_BYTES; lane = this.#nextLane()) {
      const frame = lane.first as Buffer;
      const alone = frame.length >= UNCOPIED_BYTES;
      if (alone && frames.length > 0) break;
      lane.shift();
      frames.push(frame);
      bytes += frame.length;
      if (alone || bytes >= BATCH_BYTES) this.#preferLog = lane !== this.#lanes.log;
      if (alone) break;
    }
    this.#loop.countSent(frames.length, bytes);
    return frames.length > 1 ? Buffer.concat(frames, bytes) : frames[0];
  }
}
