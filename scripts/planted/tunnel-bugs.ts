import type { Bug } from './bugs.ts';

/** Their files are under lib/tunnel/. */
export const TUNNEL_BUGS: readonly Bug[] = [
  {
    name: 'a closed ssh connection is taken for a death',
    file: 'launcher-end.ts',
    right: 'if (carrier() === this.#login) return this.#loginEnded(cause, detail);',
    wrong: "return this.#loginEnded('vacant', detail);",
  },
  {
    name: 'a silent ssh connection is not made again',
    file: 'launcher-end.ts',
    right: 'this.#missedBeats++;',
    wrong: ';',
  },
  {
    name: 'the root asks no login about a daemon that it has reached before',
    file: 'detours.ts',
    right: "known === 'direct' && !deps.doubtsNetwork?.()",
    wrong: "known === 'direct'",
  },
  {
    name: 'a farewell is ignored',
    file: 'host-end.ts',
    right: 'this.#isOrphaned = true;',
    wrong: ';',
  },
];
