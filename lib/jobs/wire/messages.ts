// What daemons send each other about jobs. The ring strategy may lose any of it, so each message is either
// numbered or states an absolute position, and its sender can always say it again.

import type { ControllerState } from '../controller/state.ts';
import type { DaemonId } from '../daemon-id.ts';
import type { AttemptId, OutputChunk } from '../events.ts';
import type { HostReport } from '../host-report.ts';
import { JOB_LIMITS } from '../limits.ts';
import { hasCode, isAlive, isDeath, type Overlay, TOPICS } from '../overlay.ts';
import type { Parcel } from './entries.ts';

/** `session` is that of the job's client, and batches are numbered from 0 in each. */
interface InSession {
  readonly job: number;
  readonly session: number;
}

export type OutputMessage = InSession & {
  readonly type: 'output';
  readonly batch: number;
  readonly chunks: readonly OutputChunk[];
};

/** The client has taken this many of the host's batches. */
export type ConfirmMessage = InSession & { readonly type: 'confirm'; readonly batches: number };

/** An attempt has taken standard input up to `offset`. With `again`, what follows must be sent anew. */
export type StdinWantedMessage = InSession &
  AttemptId & { readonly type: 'stdin-wanted'; readonly offset: number | 'no-more'; readonly again: boolean };

export type StdinMessage = InSession &
  AttemptId & {
    readonly type: 'stdin';
    readonly offset: number;
    readonly bytes: Uint8Array;
    readonly last: boolean;
  };

/** The state as of the asker's `hello`, or null from a daemon that has none either. */
export interface SnapshotMessage {
  readonly type: 'snapshot';
  readonly hello: number;
  readonly state: ControllerState | null;
  readonly timeMs: number;
}

export type JobMessage =
  | ConfirmMessage
  | StdinWantedMessage
  | StdinMessage
  | SnapshotMessage
  | { readonly type: 'parcel'; readonly parcel: Parcel }
  | { readonly type: 'describe' }
  | { readonly type: 'description'; readonly report: HostReport };

export class Messenger {
  readonly #overlay: Overlay;
  readonly #lost: (daemon: number) => void;
  readonly #overloaded = new Set<number>();

  /** `lost` hears that some of what was sent to or by a daemon will not arrive. */
  constructor(overlay: Overlay, lost: (daemon: number) => void) {
    this.#overlay = overlay;
    this.#lost = lost;
    overlay.onLoss(({ from, to, topic }) => {
      if (topic === TOPICS.messages) lost(from === overlay.self.daemon ? to : from);
    });
  }

  /** Bare bytes are a batch of output. */
  send(to: DaemonId, message: JobMessage | Buffer): void {
    if (!isAlive(this.#overlay, to)) return;
    this.#overlay.send(to.daemon, TOPICS.messages, message).catch((error: unknown) => {
      if (hasCode(error, 'OVERLOADED')) this.#tryLater(to.daemon);
      else if (!isDeath(error)) this.#overlay.fail(error);
    });
  }

  #tryLater(daemon: number): void {
    if (this.#overloaded.has(daemon)) return;
    this.#overloaded.add(daemon);
    this.#overlay.clock.after(JOB_LIMITS.resendMs, () => {
      this.#overloaded.delete(daemon);
      this.#lost(daemon);
    });
  }
}
