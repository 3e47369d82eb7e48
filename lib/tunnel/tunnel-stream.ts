import type { Connection, ConnectionListener, EndCause } from '../runtime.ts';
import { TUNNEL_LIMITS } from './limits.ts';
import type { Segment } from './segments.ts';

const CREDIT_STEP_BYTES = TUNNEL_LIMITS.inFlightBytes / 8;

export interface TunnelStreamDeps {
  send(kind: Segment['kind'], body?: Uint8Array | string): void;
  forget(): void;
}

/**
 * One connection inside a tunnel. It never has `hungUp`: ssh, a jump host or the launcher may have closed it, so its
 * end must not be taken for the death of the daemon at the other end.
 */
export class TunnelStream implements Connection {
  /** The address that was dialled. */
  readonly remote: string;
  readonly localHost = undefined;
  /** Set for a dial that the callee's own machine has refused, which is as good as a refusal on this one. */
  sameMachine = false;
  readonly #deps: TunnelStreamDeps;
  #listener: ConnectionListener | undefined;
  #isOver = false;
  #inFlightBytes = 0;
  #isFull = false;
  #owedBytes = 0;
  #holdsCredit = false;

  constructor(deps: TunnelStreamDeps, remote: string) {
    this.#deps = deps;
    this.remote = remote;
  }

  get isOver(): boolean {
    return this.#isOver;
  }

  reportTo(listener: ConnectionListener): void {
    if (!this.#isOver) this.#listener = listener;
  }

  /** Tells the caller that its dial has been taken. */
  answer(): void {
    if (!this.#isOver) this.#deps.send('opened');
  }

  send(batch: Uint8Array): boolean {
    if (!this.#isOver) this.#deps.send('data', batch);
    this.#inFlightBytes += batch.length;
    this.#isFull ||= this.#inFlightBytes >= TUNNEL_LIMITS.inFlightBytes;
    return !this.#isFull;
  }

  /** For a relay, whose sender must wait while the stream that it passes the batches to is full. */
  holdCredit(holds: boolean): void {
    this.#holdsCredit = holds;
    this.#giveCredit();
  }

  /** What was sent is ahead of the `end` in the carrier, so there is nothing to wait for. */
  close(): void {
    this.abort();
  }

  abort(): void {
    if (!this.#isOver) this.#deps.send('end');
    this.#silence();
  }

  /** A host's beats do the same for all its streams: they make TCP notice that the launcher's machine is gone. */
  probeHost(): void {}

  receive({ kind, body }: Segment): void {
    if (kind === 'opened') this.#listener?.opened();
    else if (kind === 'end') this.end('broken', 'the other end of the tunnel closed the connection');
    else if (kind === 'credit') this.#takeCredit(Number(String(body)));
    else if (kind === 'data') {
      this.#owedBytes += body.length;
      this.#listener?.received(body);
      this.#giveCredit();
    }
  }

  end(cause: EndCause, detail: string): void {
    const listener = this.#listener;
    this.#silence();
    listener?.ended(cause, detail);
  }

  #takeCredit(bytes: number): void {
    this.#inFlightBytes -= bytes;
    if (!this.#isFull || this.#inFlightBytes >= TUNNEL_LIMITS.inFlightBytes) return;
    this.#isFull = false;
    this.#listener?.drained();
  }

  #giveCredit(): void {
    if (this.#isOver || this.#holdsCredit || this.#owedBytes < CREDIT_STEP_BYTES) return;
    this.#deps.send('credit', String(this.#owedBytes));
    this.#owedBytes = 0;
  }

  #silence(): void {
    this.#isOver = true;
    this.#listener = undefined;
    this.#deps.forget();
  }
}
