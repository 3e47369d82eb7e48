import type { Log } from '../log/log.ts';

/**
 * A term is the time of one root, and terms are numbered as in Raft. This holds the highest term that a daemon knows
 * of. That is a promise: the daemon takes no more entries from the root of an earlier term.
 */
export class Term {
  readonly #log: Pick<Log, 'tip'>;
  readonly #onRaised: () => void;
  #promised: number;
  #promisedTo: string | undefined;

  constructor(log: Pick<Log, 'tip'>, onRaised: () => void) {
    this.#log = log;
    this.#onRaised = onRaised;
    this.#promised = log.tip.term;
  }

  get promised(): number {
    return this.#promised;
  }

  /** The nonce of the candidate that asked for the promise. Undefined if the term was learnt in another way. */
  get promisedTo(): string | undefined {
    return this.#promisedTo;
  }

  /**
   * True from a promise until the first view of that term arrives. The log stands still meanwhile, so that what this
   * daemon told the candidate of its log stays true.
   */
  get frozen(): boolean {
    return this.#promised > this.#log.tip.term;
  }

  /** Does nothing unless the term is higher than any so far, so a term is promised to one candidate at most. */
  raise(term: number, candidate?: string): void {
    if (term <= this.#promised) return;
    this.#promised = term;
    this.#promisedTo = candidate;
    this.#onRaised();
  }
}
