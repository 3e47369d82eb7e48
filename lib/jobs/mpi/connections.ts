import { fromRuns, inRuns, type Runs } from '../../overlay/wire/ranks.ts';
import type { Members, Peer } from '../wire/dynamic.ts';
import type { Meetings } from './meetings.ts';

/** The ranks of other worlds that one rank cannot do without: those that MPI calls connected to it. */
export class RankConnections {
  readonly #meetings: Meetings;
  readonly #missing: (peer: Peer) => void;
  readonly #unwatch: () => void;
  /** One entry for each connect, until its disconnect. */
  readonly #connected: Runs[] = [];
  /** Its parent or its children, from the spawn until they connect. MPICH does that without a word to its server. */
  #expected: Runs[] = [];

  /** `missing` hears of each such rank that ends without MPI_Finalize. */
  constructor(meetings: Meetings, missing: (peer: Peer) => void) {
    this.#meetings = meetings;
    this.#missing = missing;
    this.#unwatch = meetings.watchFailures((number) => {
      const isNeeded = (set: Runs): boolean => inRuns(set, number);
      if (this.#connected.some(isNeeded) || this.#expected.some(isNeeded)) missing(meetings.peerOf(number));
    });
  }

  /** Forgets the latest spawn if it has lost a rank before it connected. Returns whether it had. */
  dropBrokenSpawn(): boolean {
    const isBroken = fromRuns(this.#expected.at(-1) ?? []).some((number) => this.#meetings.hasFailed(number));
    if (isBroken) this.#expected.pop();
    return isBroken;
  }

  expect(members: Members): void {
    this.#add(this.#expected, members);
  }

  connected(members: Members): void {
    this.#add(this.#connected, members);
    const met = this.#connected.at(-1) as Runs;
    this.#expected = this.#expected.filter((set) => !set.every(([first]) => inRuns(met, first)));
  }

  disconnected(members: Members): void {
    const key = this.#meetings.numbersOf(members).join();
    const at = this.#connected.findIndex((set) => set.join() === key);
    if (at >= 0) this.#connected.splice(at, 1);
  }

  close(): void {
    this.#unwatch();
  }

  #add(sets: Runs[], members: Members): void {
    const set = this.#meetings.numbersOf(members);
    sets.push(set);
    for (const number of fromRuns(set))
      if (this.#meetings.hasFailed(number)) this.#missing(this.#meetings.peerOf(number));
  }
}
