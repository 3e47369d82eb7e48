import { messageOf, type OverlayError } from '../../lib/errors.ts';
import type { Member } from '../../lib/overlay/member.ts';
import type { View } from '../../lib/overlay/types.ts';
import type { Call, DaemonObservation, Life, Outcome } from './observation.ts';

/** Records what the application in one daemon sees, through the daemon's public interface alone. */
export class HistoryRecorder {
  readonly life: Life;
  readonly record: (seen: DaemonObservation) => void;
  #daemon: Member | undefined;
  #calls = 0;

  constructor(life: Life, record: (seen: DaemonObservation) => void) {
    this.life = life;
    this.record = record;
  }

  /** Watches the daemon from the moment at which it is in the overlay. */
  watch(daemon: Member): void {
    this.#daemon = daemon;
    const { rank, incarnation, address } = daemon;
    const recordView = (view: View): void => {
      const isCurrent = daemon.view.epoch === view.epoch;
      const place = isCurrent ? { parent: daemon.parent, children: daemon.children } : undefined;
      this.record({ type: 'view', view: plainView(view), place });
    };
    this.record({ type: 'up', rank, incarnation, address });
    recordView(daemon.view);
    // A joiner can be isolated already when its join resolves.
    if (daemon.isolated) this.record({ type: 'isolated' });
    daemon.on('view', recordView);
    for (const type of ['isolated', 'resumed'] as const) daemon.on(type, () => this.record({ type }));
    daemon.on('loss', (loss) => this.record({ type: 'loss', loss }));
    daemon.on('warning', ({ code, message }) => this.record({ type: 'warning', code, message }));
    void daemon.closed.then(({ reason, error }) => {
      const message = reason === 'error' ? explain(error) : error?.message;
      this.record({ type: 'closed', reason, message });
    });
  }

  /** Records a call and its outcome. It never rejects: the checker judges the errors. */
  async call(call: Call, make: (id: number) => Promise<Outcome | void>): Promise<Outcome> {
    const id = this.#calls++;
    this.record({ type: 'call', id, epoch: this.#daemon?.view.epoch ?? -1, call });
    let outcome: Outcome;
    try {
      outcome = (await make(id)) ?? {};
    } catch (error) {
      outcome = isOverlayError(error)
        ? { error: error.code, message: error.message, failed: error.failed }
        : { error: 'THROWN', message: explain(error) };
    }
    this.record({ type: 'settled', id, outcome });
    return outcome;
  }
}

/** It goes by the name, because the daemon may be of another build, which has a class of its own. */
function isOverlayError(error: unknown): error is OverlayError {
  return error instanceof Error && error.name === 'OverlayError';
}

/** A view computes its lists on demand; a history has to survive being sent between processes. */
function plainView({ epoch, size, root, members, failed, changes, deaths }: View): View {
  return { epoch, size, root, members, failed, changes, deaths };
}

/** Describes an error that is a bug, by the stack of its innermost cause. */
export function explain(error: unknown): string {
  if (!(error instanceof Error)) return messageOf(error);
  return error.cause instanceof Error ? explain(error.cause) : (error.stack ?? error.message);
}
