import { show } from '../validation.ts';
import type { Loop } from './link/loop.ts';
import type { Timing } from './link/timing.ts';
import type { CallOptions, Loss, MemberEvents, Undelivered, View, Warning } from './types.ts';

export type Emit = <Event extends keyof MemberEvents>(event: Event, value: MemberEvents[Event][0]) => void;

const MAX_UNKNOWN_OPTIONS = 100;

/** Tells the user's logger and event listeners what has happened. */
export class Notifier {
  readonly #loop: Pick<Loop, 'log' | 'mark' | 'wake'>;
  readonly #emit: Emit;
  readonly #deferred: (() => void)[] = [];
  readonly #unknownOptions = new Set<string>();

  constructor(loop: Pick<Loop, 'log' | 'mark' | 'wake'>, emit: Emit) {
    this.#loop = loop;
    this.#emit = emit;
  }

  view(view: View): void {
    const { epoch, root, changes } = view;
    this.#loop.log.info({ epoch, root, ...changes }, 'a new view');
    this.#emit('view', view);
  }

  isolation(isolated: boolean, outageMs: number): void {
    const { log } = this.#loop;
    if (isolated) log.warn({ outageMs }, 'too few members are within reach; waiting for the network');
    else log.info({}, 'back in touch');
    this.nextTurn(() => this.#emit(isolated ? 'isolated' : 'resumed', undefined));
  }

  loss(loss: Loss): void {
    this.#loop.log.warn(loss, 'messages were lost');
    this.#emit('loss', loss);
  }

  warn(warning: Warning): void {
    this.#loop.log.warn({ code: warning.code, topic: warning.topic }, warning.message);
    this.nextTurn(() => this.#emit('warning', warning));
  }

  /** An unknown option is no error, because programs that pass one have always run. Each name is warned of once. */
  checkOptions(what: string, options: CallOptions | undefined): void {
    if (typeof options !== 'object' || options === null) return;
    const warned = this.#unknownOptions;
    for (const [name, value] of Object.entries(options)) {
      if (name === 'signal' || value === undefined || warned.has(name) || warned.size >= MAX_UNKNOWN_OPTIONS)
        continue;
      warned.add(name);
      this.warn({
        code: 'UNKNOWN_OPTION',
        message: `${what} ignores the option ${show(name)}; it takes only signal`,
      });
    }
  }

  /** The daemon has stopped, so no later turn could tell this. */
  undelivered({ sends, xcasts, unhandled }: Undelivered): void {
    const sent = sends.reduce((sum, { count }) => sum + count, 0);
    const message = `closed before all had drained (sends: ${sent}, xcasts: ${xcasts}, received and unhandled: ${unhandled})`;
    this.#loop.log.warn({ code: 'UNDELIVERED' }, message);
    this.#emit('warning', { code: 'UNDELIVERED', message });
  }

  /** This daemon's event loop has stood still. The user is warned if that was long enough for a peer to notice. */
  paused(pausedMs: number, { suspectMs, timeoutMs, periodMs }: Timing): void {
    this.#loop.mark('own-pause-noticed');
    if (pausedMs < suspectMs) return;
    const message = `the event loop stood still for ${Math.round(pausedMs)} ms; from ${timeoutMs - periodMs} ms on, that can get this daemon evicted`;
    this.warn({ code: 'LOOP_PAUSED', message });
  }

  /** A listener may call the daemon, so news that arises in the middle of a part's work waits for the next turn. */
  nextTurn(notify: () => void): void {
    this.#deferred.push(notify);
    this.#loop.wake();
  }

  /** To be called at the start of a turn. */
  flush(): void {
    for (const notify of this.#deferred.splice(0)) notify();
  }
}
