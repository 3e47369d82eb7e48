import { LaunchError, systemCause } from '../errors.ts';
import type { Emit, LaunchEvent } from './events.ts';
import { type OpenedOutlet, openOutlet } from '../stdio/outlets.ts';

/** Rises only when a field goes or changes its meaning. New types and fields can come at any time. */
const EVENT_LOG_VERSION = 1;

/** `time` is in milliseconds since 1970. */
export type Stamped<Event> = { readonly version: typeof EVENT_LOG_VERSION; readonly time: number } & Event;

/** One line of the log. */
export function formatEvent<Event extends { readonly type: string }>(event: Event, time: number): string {
  return `${JSON.stringify({ version: EVENT_LOG_VERSION, time, ...event })}\n`;
}

/** The file of `--events`. A failure to write it costs a warning, and never the job. */
export class EventLog {
  readonly #file: OpenedOutlet;
  readonly #unwatch: () => void;

  constructor(path: string, emit: Emit) {
    try {
      this.#file = openOutlet(path);
    } catch (error) {
      throw new LaunchError(`cannot write events to ${path}: ${systemCause(error)}`);
    }
    this.#unwatch = this.#file.outlet.onFailure((error) =>
      emit({ type: 'warning', message: `no more events go to ${path}: ${systemCause(error)}` }),
    );
  }

  write(event: LaunchEvent): void {
    // `rank-start` tells the same as the map, in lines of a bounded length.
    if (event.type !== 'map') this.#file.outlet.write(this, Buffer.from(formatEvent(event, Date.now())));
  }

  flush(): Promise<void> {
    return this.#file.outlet.flush();
  }

  close(): void {
    this.#unwatch();
    this.#file.close();
  }
}
