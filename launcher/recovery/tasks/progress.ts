import { isClean } from '../../../lib/jobs/events.ts';
import type { LaunchEvent } from '../../run/events.ts';
import { terminalState } from '../../stdio/descriptors.ts';
import type { OutputSink } from '../../stdio/sink.ts';

const REDRAW_MS = 250;

/** On a terminal, one line that says how far a task list has come. */
export class TaskProgress {
  readonly #sink: OutputSink;
  readonly #running = new Set<number>();
  /** The tasks whose last attempt failed. */
  readonly #failed = new Set<number>();
  #total = 0;
  #done = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(sink: OutputSink) {
    this.#sink = sink;
  }

  update(event: LaunchEvent): void {
    if (event.type === 'tasks') {
      this.#total = event.total;
      this.#done = event.done;
    } else if (event.type === 'job-start' && this.#total > 0) {
      const canRedraw = this.#sink.isTerminal && process.env.TERM !== 'dumb';
      if (canRedraw) this.#timer = setInterval(() => this.#draw(), REDRAW_MS).unref();
    } else if (event.type === 'rank-start') {
      this.#running.add(event.rank);
      this.#failed.delete(event.rank);
    } else if (event.type === 'rank-exit') {
      this.#running.delete(event.rank);
      if (isClean(event)) this.#done++;
      else if (event.kind !== 'lost') this.#failed.add(event.rank);
    } else if (event.type === 'job-end' && this.#timer) {
      clearInterval(this.#timer);
      this.#sink.showStatus('');
    }
  }

  #draw(): void {
    if (terminalState() === 'background') return;
    const failed = this.#failed.size > 0 ? `, ${this.#failed.size} failed` : '';
    this.#sink.showStatus(
      `radixrun: ${this.#done} of ${this.#total} tasks done, ${this.#running.size} running${failed}`,
    );
  }
}
