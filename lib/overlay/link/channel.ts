import type { Loop } from './loop.ts';
import { Queue } from '../../queue.ts';
import type { Connection, ConnectionListener, EndCause } from '../../runtime.ts';
import {
  FrameType,
  PROTOCOL_VERSION,
  readVersion,
  splitBatch,
  typeOf,
  VERSION_FRAME,
} from '../wire/frame.ts';
import { decodeMessage, encodeMessage, type Message } from '../wire/messages.ts';
import { WireError } from '../wire/codec.ts';

/** Frames keep their order within a lane. `control` never waits; `log` and `data` share what is left. */
export type Lane = 'control' | 'log' | 'data';

export type ChannelEnd = EndCause | 'version';

export interface ChannelHandler {
  opened?(): void;
  message(message: Message): void;
  /** Any frame but a control message. Without this method, none is allowed. */
  frame?(frame: Buffer): void;
  ended(cause: ChannelEnd, detail: string): void;
}

const BATCH_BYTES = 128 * 1024;
/** From this size on, a batch of its own is cheaper for a frame than a copy. */
const UNCOPIED_BYTES = 32 * 1024;

/** Frames over one connection: the version check, lanes, batching, and an end to any that is malformed. */
export class Channel implements ConnectionListener {
  handler: ChannelHandler;
  readonly #loop: Loop;
  readonly #connection: Connection;
  readonly #lanes = { control: new Queue<Buffer>(), log: new Queue<Buffer>(), data: new Queue<Buffer>() };
  #versionSent = false;
  #versionChecked = false;
  #congested = false;
  #preferLog = true;
  #over = false;

  /** `connect` is an accepted connection, or the address to dial. */
  constructor(loop: Loop, connect: Connection | string, handler: ChannelHandler) {
    this.#loop = loop;
    this.handler = handler;
    this.#connection = typeof connect === 'string' ? loop.runtime.dial(connect, this) : connect;
    loop.channels.add(this);
  }

  get localHost(): string | undefined {
    return this.#connection.localHost;
  }

  get remote(): string {
    return this.#connection.remote;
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
      this.#loop.traffic.bytesSent += batch.length;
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
    this.#loop.guard(() => this.handler.opened?.());
  }

  received(batch: Uint8Array): void {
    this.#loop.guard(() => {
      try {
        this.#loop.traffic.bytesReceived += batch.length;
        for (const frame of splitBatch(batch)) if (!this.#over) this.#dispatch(frame);
      } catch (error) {
        if (!(error instanceof WireError)) throw error;
        this.#loop.log.warn(
          { remote: this.remote, reason: error.message },
          'dropped a connection for a bad frame',
        );
        this.abort();
        this.handler.ended('broken', error.message);
      }
    });
  }

  drained(): void {
    this.#congested = false;
    this.#loop.flushSoon(this);
  }

  ended(cause: EndCause, detail: string): void {
    if (this.#end()) this.#loop.guard(() => this.handler.ended(cause, detail));
  }

  #end(): boolean {
    this.#over = true;
    return this.#loop.channels.delete(this);
  }

  #sendVersion(): void {
    if (!this.#versionSent) this.#lanes.control.push(VERSION_FRAME);
    this.#versionSent = true;
  }

  #dispatch(frame: Buffer): void {
    this.#loop.traffic.framesReceived++;
    if (!this.#versionChecked) this.#checkVersion(readVersion(frame));
    else if (typeOf(frame) === FrameType.CONTROL) this.handler.message(decodeMessage(frame));
    else if (this.handler.frame) this.handler.frame(frame);
    else throw new WireError('a frame came before the handshake');
  }

  #checkVersion(version: number): void {
    this.#versionChecked = true;
    if (version === PROTOCOL_VERSION) return;
    const reason = `it speaks protocol version ${version}, and this daemon version ${PROTOCOL_VERSION}`;
    this.#loop.log.warn({ remote: this.remote, reason }, 'dropped a connection of another version');
    this.#sendVersion();
    this.close();
    this.handler.ended('version', reason);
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
    this.#loop.traffic.framesSent += frames.length;
    return frames.length > 1 ? Buffer.concat(frames, bytes) : frames[0];
  }
}
