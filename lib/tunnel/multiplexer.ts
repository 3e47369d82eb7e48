import type { ConnectionListener } from '../runtime.ts';
import { type Segment, writeSegment } from './segments.ts';
import { TunnelStream } from './tunnel-stream.ts';

/** What carries a tunnel's segments for a time: one ssh connection. */
export interface Carrier {
  send(segment: Uint8Array): void;
  close(): void;
}

/** The streams of one tunnel, at one of its ends. They last no longer than the carrier that they began on. */
export class Multiplexer {
  readonly #called: (stream: TunnelStream) => void;
  readonly #streams = new Map<number, TunnelStream>();
  /** The launcher numbers its dials 1, 3, 5 and so on, and a host 2, 4, 6. */
  #nextNumber: number;
  #carrier: Carrier | undefined;

  constructor(side: 'launcher' | 'host', called: (stream: TunnelStream) => void) {
    this.#nextNumber = side === 'launcher' ? 1 : 2;
    this.#called = called;
  }

  get carrier(): Carrier | undefined {
    return this.#carrier;
  }

  /** Without a carrier, the dial waits for the next one. */
  dial(address: string, listener: ConnectionListener): TunnelStream {
    const number = this.#nextNumber;
    this.#nextNumber += 2;
    const stream = this.#add(number, address);
    stream.reportTo(listener);
    this.#carrier?.send(writeSegment('open', number, address));
    return stream;
  }

  attach(carrier: Carrier): void {
    this.detach();
    this.#carrier = carrier;
    for (const [number, { remote }] of this.#streams) carrier.send(writeSegment('open', number, remote));
  }

  detach(): void {
    const carrier = this.#carrier;
    if (carrier === undefined) return;
    this.#carrier = undefined;
    carrier.close();
    this.endAll((stream) => stream.end('broken', 'its ssh connection broke'));
  }

  /** It leaves alone the dials that listeners make as they hear of the end. */
  endAll(end: (stream: TunnelStream) => void): void {
    for (const stream of Array.from(this.#streams.values())) end(stream);
  }

  receive(segment: Segment): void {
    const { kind, stream, body } = segment;
    if (kind === 'open') this.#called(this.#add(stream, String(body)));
    else this.#streams.get(stream)?.receive(segment);
  }

  #add(number: number, address: string): TunnelStream {
    const stream = new TunnelStream(
      {
        send: (kind, body) => this.#carrier?.send(writeSegment(kind, number, body)),
        forget: () => this.#streams.delete(number),
      },
      address,
    );
    this.#streams.set(number, stream);
    return stream;
  }
}
