import { printableLine } from '../../daemon/cli/printable.ts';
import type { LaunchEvent } from '../run/events.ts';
import { terminalState } from '../stdio/descriptors.ts';
import type { OutputSink } from '../stdio/sink.ts';

/** The line appears only if the launch takes longer than this. */
const QUIET_MS = 1000;
const REDRAW_MS = 250;
const NAMED_HOSTS = 6;

/** On a terminal, one line that says which hosts a slow launch waits for. Anywhere, a note that Node is being sent. */
export class LaunchProgress {
  readonly #sink: OutputSink;
  readonly #command: string;
  readonly #waiting = new Set<string>();
  /** The percentage that each host has of the Node that it is being sent. */
  readonly #sending = new Map<string, number>();
  readonly #since = performance.now();
  readonly #timer: NodeJS.Timeout | undefined;
  #up = 0;

  constructor(sink: OutputSink, command = 'radixrun') {
    this.#command = command;
    this.#sink = sink;
    const canRedraw = sink.isTerminal && process.env.TERM !== 'dumb';
    this.#timer = canRedraw ? setInterval(() => this.#draw(), REDRAW_MS).unref() : undefined;
  }

  update(event: LaunchEvent): void {
    if (event.type === 'daemon-start') this.#waiting.add(event.host);
    else if (event.type === 'send-node') this.#noteSending(event);
    else if (event.type === 'host-failed') this.#waiting.delete(event.host);
    else if (event.type === 'daemon-up' && this.#waiting.delete(event.host)) this.#up++;
    else if (event.type === 'map' || event.type === 'job-end') {
      clearInterval(this.#timer);
      this.#sink.showStatus('');
    }
  }

  #noteSending({ host, bytes, totalBytes }: Extract<LaunchEvent, { type: 'send-node' }>): void {
    if (this.#sending.size === 0) {
      const what = `${host} has no Node.js, so it is sent this one (${Math.round(totalBytes / 2 ** 20)} MiB)`;
      const note = `${this.#command}: ${what}. Such hosts keep it for later jobs, in ~/.cache/radixrun.`;
      this.#sink.write('radixrun', Buffer.from(`${printableLine(note)}\n`));
    }
    this.#sending.set(host, Math.floor((100 * bytes) / totalBytes));
  }

  #draw(): void {
    const elapsedMs = performance.now() - this.#since;
    if (elapsedMs < QUIET_MS || this.#waiting.size === 0 || terminalState() === 'background') return;
    const shown = (host: string): string =>
      this.#sending.has(host) ? `${host} (${this.#sending.get(host)}% of Node)` : host;
    const names = [...this.#waiting].slice(0, NAMED_HOSTS).map(shown).join(', ');
    const more = this.#waiting.size > NAMED_HOSTS ? ` and ${this.#waiting.size - NAMED_HOSTS} more` : '';
    const count = `${this.#up} of ${this.#up + this.#waiting.size} hosts up`;
    this.#sink.showStatus(
      `${this.#command}: ${count} after ${Math.floor(elapsedMs / 1000)} s, waiting for ${names}${more}`,
    );
  }
}
