import { printable } from '../../daemon/cli/printable.ts';
import { LaunchError, systemCause } from '../errors.ts';
import { type OpenedSink, openSink } from '../stdio/open-sinks.ts';
import type { Emit, LaunchEvent } from './events.ts';

/** Rises only when a field goes or changes its meaning. New types and fields can come at any time. */
const EVENT_LOG_VERSION = 1;

/** `time` is in milliseconds since 1970. */
export type Stamped<Event> = { readonly version: typeof EVENT_LOG_VERSION; readonly time: number } & Event;

/** One line of the log. */
export function formatEvent<Event extends { readonly type: string }>(event: Event, time: number): string {
  return `${printable(JSON.stringify({ version: EVENT_LOG_VERSION, time, ...event }))}\n`;
}

/** The file of `--events`. A failure to write it gives a warning, and the job goes on. */
export class EventLog {
  readonly #file: OpenedSink;
  readonly #unwatch: () => void;

  constructor(path: string, emit: Emit) {
    try {
      this.#file = openSink(path);
    } catch (error) {
      throw new LaunchError(`cannot write events to ${path}: ${systemCause(error)}`);
    }
    this.#unwatch = this.#file.sink.onFailure((error) =>
      emit({ type: 'warning', message: `no more events go to ${path}: ${systemCause(error)}` }),
    );
  }

  write(event: LaunchEvent): void {
    // The map would be one line of unbounded length, and the `rank-start` events give the same facts.
    if (event.type !== 'map') this.#file.sink.write(this, Buffer.from(formatEvent(event, Date.now())));
  }

  flush(): Promise<void> {
    return this.#file.sink.flush();
  }

  close(): void {
    this.#unwatch();
    this.#file.close();
  }
}
