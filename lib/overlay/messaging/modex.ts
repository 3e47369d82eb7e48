import type { AppliedView } from '../consensus/log/applier.ts';
import type { Rpc, RpcRequest } from './rpc.ts';

export interface ModexDeps {
  readonly applied: Pick<AppliedView, 'roster'>;
  readonly rpc: Pick<Rpc, 'request' | 'answer'>;
}

function idOf({ from, id }: RpcRequest): string {
  return `${from} ${id}`;
}

/**
 * The direct modex, as PMIx calls it: each daemon keeps the values that it has put, and another daemon fetches one
 * when it needs it. A get of a key that is not there waits for the put.
 */
export class Modex {
  readonly #deps: ModexDeps;
  readonly #values = new Map<string, Uint8Array>();
  /** The requests that wait for a put: by key, and then by `idOf`. */
  readonly #waiting = new Map<string, Map<string, RpcRequest>>();

  constructor(deps: ModexDeps) {
    this.#deps = deps;
  }

  put(key: string, value: Uint8Array): void {
    this.#values.set(key, value);
    for (const request of this.#waiting.get(key)?.values() ?? []) this.#deps.rpc.answer(request, value);
    this.#waiting.delete(key);
  }

  delete(key: string): boolean {
    return this.#values.delete(key);
  }

  get(owner: number, key: string, signal: AbortSignal | undefined): Promise<Uint8Array> {
    return this.#deps.rpc.request(owner, 'value', key, signal) as Promise<Uint8Array>;
  }

  /** Takes another daemon's get. */
  serve(request: RpcRequest): void {
    const { name: key } = request;
    const value = this.#values.get(key);
    if (value) this.#deps.rpc.answer(request, value);
    else this.#waiting.set(key, (this.#waiting.get(key) ?? new Map()).set(idOf(request), request));
  }

  withdraw(request: RpcRequest): void {
    const requests = this.#waiting.get(request.name);
    requests?.delete(idOf(request));
    if (requests?.size === 0) this.#waiting.delete(request.name);
  }

  membersRemoved(): void {
    const { roster } = this.#deps.applied;
    for (const requests of this.#waiting.values()) {
      for (const request of requests.values()) if (!roster.member(request.from)) this.withdraw(request);
    }
  }
}
