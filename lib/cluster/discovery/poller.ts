import { messageOf } from '../../errors.ts';
import type { EndCause } from '../../runtime.ts';
import type { ClusterHost } from '../host.ts';
import { CLUSTER_LIMITS } from '../limits.ts';
import { type Answer, decodeAnswer, encodeWord, type Question } from './protocol.ts';

export interface Failure {
  readonly type: 'failed';
  readonly cause: EndCause;
  readonly detail: string;
}

export type Reply = (Answer | Failure) & { readonly address: string };

/** Asks other replicas questions. Every one ends within `askMs`. */
export class Poller {
  readonly askMs: number;
  readonly #host: Pick<ClusterHost, 'runtime' | 'resolve'>;
  readonly #reached: (localHost: string | undefined) => void;
  readonly #open = new Set<() => void>();
  /** A lookup that outlasts its poll serves the next one. */
  readonly #lookups = new Map<string, Promise<string[] | Reply>>();
  #closed = false;

  /** `timeoutMs` is the keepalive timeout. `reached` gets this end of each connection that was answered. */
  constructor(
    host: Pick<ClusterHost, 'runtime' | 'resolve'>,
    timeoutMs: number,
    reached: (localHost: string | undefined) => void,
  ) {
    this.#host = host;
    this.#reached = reached;
    this.askMs = Math.min(Math.max(timeoutMs / 4, 250), 2000);
  }

  /** Resolves the seeds anew, and asks each address. A seed that does not resolve counts as one that refuses. */
  async poll(seeds: readonly string[], question: Question, except?: ReadonlySet<string>): Promise<Reply[]> {
    const found = await Promise.all(seeds.map((seed) => this.#resolve(seed)));
    const addresses = new Set(found.flatMap((each) => (Array.isArray(each) ? each : [])));
    const asked = [...addresses]
      .filter((address) => !except?.has(address))
      .slice(0, CLUSTER_LIMITS.maxSeeds)
      .map((address) => this.ask(address, question));
    return [...(await Promise.all(asked)), ...found.flatMap((each) => (Array.isArray(each) ? [] : each))];
  }

  ask(address: string, question: Question): Promise<Reply> {
    return this.#limited<Reply>(failure(address, 'broken', 'no answer'), (end) => {
      const connection = this.#host.runtime.dial(address, {
        opened: () => void connection.send(encodeWord(question)),
        received: (batch) => {
          const answer = decodeAnswer(batch);
          if (answer && answer.instance !== question.instance) this.#reached(connection.localHost);
          end(
            answer ? { address, ...answer } : failure(address, 'broken', 'it is no replica of this version'),
          );
        },
        drained() {},
        ended: (cause, detail) => end(failure(address, cause, detail)),
      });
      return () => connection.abort();
    });
  }

  /** Ends the open questions at once. */
  close(): void {
    this.#closed = true;
    for (const giveUp of this.#open) giveUp();
  }

  #resolve(seed: string): Promise<string[] | Reply> {
    return this.#limited<string[] | Reply>(
      failure(seed, 'broken', 'the name did not resolve in time'),
      (end) => {
        const lookup =
          this.#lookups.get(seed) ??
          this.#host.resolve(seed).then(
            (addresses) => [...addresses],
            (error: unknown) => failure(seed, 'refused', messageOf(error)),
          );
        let isAwaited = true;
        this.#lookups.set(seed, lookup);
        void lookup.then((found) => {
          if (!isAwaited) return;
          this.#lookups.delete(seed);
          end(found);
        });
        return () => (isAwaited = false);
      },
    );
  }

  /** `begin` returns the function that cleans up after it. */
  #limited<T>(otherwise: T, begin: (end: (result: T) => void) => () => void): Promise<T> {
    return new Promise((resolve) => {
      if (this.#closed) return resolve(otherwise);
      const end = (result: T): void => {
        this.#open.delete(giveUp);
        timer.cancel();
        cleanUp();
        resolve(result);
      };
      const giveUp = (): void => end(otherwise);
      const timer = this.#host.runtime.after(this.askMs, giveUp);
      const cleanUp = begin(end);
      this.#open.add(giveUp);
    });
  }
}

function failure(address: string, cause: EndCause, detail: string): Reply {
  return { type: 'failed', address, cause, detail };
}
