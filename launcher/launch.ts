import { EventEmitter } from 'node:events';
import { constants } from 'node:os';
import { LaunchError } from './errors.ts';
import { checkLaunchOptions } from './options/check-options.ts';
import type { LaunchOptions } from './options/launch-options.ts';
import type { RunControl } from './run/control.ts';
import type { LaunchEvents, LaunchResult } from './run/events.ts';
import { Run } from './run/run.ts';

/**
 * Starts daemons on the hosts, runs a job on them, and ends them. It prints only the ranks' output, and installs
 * no signal handler. Throws a LaunchError for an option of the wrong name or type; all else is in `result`.
 */
export function launch(options: LaunchOptions): Launch {
  return new Launch(checkLaunchOptions(options));
}

/** A job that is starting, running or over. Listeners that are added at once miss no event. */
export class Launch extends EventEmitter<LaunchEvents> {
  /** Resolves after the last event, once all is written and the daemons are gone. A failed job resolves too. */
  readonly result: Promise<LaunchResult>;
  readonly #control: RunControl;

  /** @internal */
  constructor(options: LaunchOptions, exitsAtEnd = false) {
    super();
    const run = new Run(options, {
      event: (event) => {
        emitSafely(this, 'event', event);
        emitSafely(this, event.type, event);
      },
      output: (chunk) => emitSafely(this, 'output', chunk),
      exitsAtEnd,
    });
    this.#control = run.control;
    const { signal } = options;
    const abort = (): void => this.cancel();
    if (signal?.aborted) abort();
    signal?.addEventListener('abort', abort);
    this.result = Promise.resolve()
      .then(() => run.toEnd())
      .finally(() => signal?.removeEventListener('abort', abort));
  }

  /**
   * Ends the job with status 128 + `signal`. The ranks get the signal, and SIGKILL after the grace time.
   * A later call with SIGKILL does not wait, and keeps the first status.
   */
  cancel(signal: NodeJS.Signals = 'SIGTERM'): void {
    this.#control.cancel(checkSignal(signal));
  }

  /** Sends a signal to the process group of one running rank, or of all. */
  signal(signal: NodeJS.Signals, rank?: number): void {
    this.#control.signal(checkSignal(signal), rank);
  }

  /**
   * Stops the ranks and pauses the keepalives. Once this resolves, this process can be stopped for any time
   * and nobody is evicted. If the daemons are still starting, it waits for them.
   */
  suspend(): Promise<void> {
    return this.#control.suspend();
  }

  resume(): void {
    this.#control.resume();
  }
}

/** An error that a listener throws becomes an uncaught exception, as with any emitter, but cannot break the job. */
function emitSafely(events: EventEmitter, name: string, value: unknown): void {
  try {
    events.emit(name, value);
  } catch (error) {
    process.nextTick(() => {
      throw error;
    });
  }
}

function checkSignal(signal: NodeJS.Signals): NodeJS.Signals {
  if (!Object.hasOwn(constants.signals, signal))
    throw new LaunchError(`${signal} is not a signal like SIGTERM`);
  return signal;
}
