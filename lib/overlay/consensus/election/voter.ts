import type { Core } from '../../core.ts';
import { Answer } from '../../link/answer.ts';
import type { Channel } from '../../link/channel.ts';
import type { Removal } from '../../wire/entries.ts';
import type { Canvass, Message, MessageOf, Request, Standing } from '../../wire/messages.ts';

interface Caller {
  readonly answer: Answer;
  request: Request | undefined;
  /** For a leaver: whether this daemon had a lease when it heard. */
  excused: boolean;
  told: string;
}

/** Below 0 if `a` goes first: the newer view, and then the earlier place in its succession. */
function comparePriorities(a: Canvass['priority'], b: Canvass['priority']): number {
  return b[0] - a[0] || b[1] - a[1] || a[2] - b[2];
}

/** Answers the calls from outside the tree, and casts this daemon's vote for a new root. */
export class Voter {
  /** This daemon takes no entries from a root of an earlier term. */
  promised: number;
  /** Nonces of daemons that count for no side. */
  readonly excused = new Set<string>();
  /** The nonce of a root that is known to be gone or leaving. */
  rootOut: string | null = null;
  /** The nonce of a root that gave up because too many had been silent for a timeout. */
  conceded: string | null = null;
  readonly #core: Core;
  readonly #callers = new Map<Answer, Caller>();
  #promisedTo: string | undefined;
  #backed: { readonly nonce: string; readonly canvass: Canvass } | undefined;

  constructor(core: Core) {
    this.#core = core;
    this.promised = core.log.tip.term;
  }

  /** Between a promise and the first view of its term, the log stands still. */
  get frozen(): boolean {
    return this.promised > this.#core.log.tip.term;
  }

  /** Only then does it vote, so one daemon's bad link cannot depose a root that the others hear. */
  get rootLost(): boolean {
    const { log, lease, timing, root } = this.#core;
    if (root) return false;
    return this.frozen || this.rootOut === log.tip.root.nonce || lease.rootQuietMs >= timing.timeoutMs;
  }

  /** The nonce of the best candidate that is calling, unless this daemon is a better one itself. */
  get backed(): string | undefined {
    return this.#backed?.nonce;
  }

  get urged(): boolean {
    for (const { answer, request } of this.#callers.values()) if (request && answer.responsive) return true;
    return false;
  }

  answer(channel: Channel, hello: MessageOf<'hello'>): void {
    const { lease, log } = this.#core;
    const answer: Answer = new Answer(this.#core, channel, hello, {
      pinged: ({ pulse, vouchedAtMs }) => {
        if (pulse?.[0] !== this.promised || hello.from.nonce !== log.tip.root.nonce) return;
        lease.heardRoot();
        lease.renew(vouchedAtMs);
      },
      message: (message) => this.#receive(caller, message),
      ended: () => this.#callers.delete(answer),
    });
    const caller: Caller = { answer, request: undefined, excused: false, told: '' };
    this.#callers.set(answer, caller);
    this.#core.loop.wake();
  }

  /** Learns of a term. If it is new, this daemon stops following its root, or being one. */
  raise(term: number, promisedTo?: string): void {
    if (term <= this.promised) return;
    this.promised = term;
    this.#promisedTo = promisedTo;
    this.#core.enterTerm();
  }

  /** For the root: the members that ask to leave. */
  leavers(): Removal[] {
    return [...this.#callers.values()]
      .filter(({ answer, request }) => request?.type === 'leave' && this.#core.log.tip.has(answer.caller))
      .map(({ answer, excused }) => ({ rank: answer.caller.rank, cause: 'left', excused }));
  }

  /** Picks the candidate to back, and makes the promise that it asks for. */
  choose(ownPriority: Canvass['priority'] | undefined): void {
    let best: { nonce: string; canvass: Canvass } | undefined;
    for (const { answer, request } of this.#callers.values()) {
      if (request?.type !== 'canvass' || !answer.responsive) continue;
      this.#noteRootOut(answer.caller.nonce, request);
      const rival = best?.canvass.priority ?? ownPriority;
      if (!rival || comparePriorities(request.priority, rival) < 0)
        best = { nonce: answer.caller.nonce, canvass: request };
    }
    this.#backed = best;
    if (!best || best.canvass.claim === null || best.canvass.claim <= this.promised || !this.#votes) return;
    this.raise(best.canvass.claim, best.nonce);
  }

  /** Tells each caller what has changed for it. */
  publish(): void {
    for (const caller of this.#callers.values()) {
      const standing = this.#standingFor(caller);
      const summary = JSON.stringify(standing);
      if (summary !== caller.told) caller.answer.channel.tell({ type: 'standing', standing });
      caller.told = summary;
    }
  }

  /** Asked in every turn: the view that names the root in question may come after the canvass. */
  #noteRootOut(candidate: string, { rootOut, promised }: Canvass): void {
    const { root, term } = this.#core.log.tip;
    // A root that stands for election has given up its term.
    if (rootOut === root.nonce || (candidate === root.nonce && promised > term)) this.rootOut = root.nonce;
  }

  get #votes(): boolean {
    return this.rootLost && this.#core.role !== 'leaving';
  }

  #standingFor({ answer, request }: Caller): Standing {
    const { log, role } = this.#core;
    const { nonce } = answer.caller;
    const backs = nonce === this.backed && this.#votes;
    return {
      role,
      promised: this.promised,
      ballot: backs ? (nonce === this.#promisedTo ? 'promised' : 'backs') : 'none',
      log: request?.type === 'canvass' ? { term: log.tip.term, index: log.last, stable: log.stable } : null,
    };
  }

  #receive(caller: Caller, message: Message): void {
    const { log, lease, loop, root } = this.#core;
    if (message.type === 'fetch') {
      for (const { frame } of log.after(log.sharedWith(message.position)))
        caller.answer.channel.send(frame, 'log');
    }
    if (message.type !== 'request') return;
    const { request } = message;
    caller.request = request;
    caller.excused = lease.valid;
    if (root && request.type !== 'leave') this.raise(request.promised);
    if (request.type === 'canvass') for (const nonce of request.excused) this.excused.add(nonce);
    loop.wake();
  }
}
