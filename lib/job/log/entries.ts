import type { Input } from '../controller/inputs.ts';

/** What travels on the jobs' topic of the overlay's log. */
export type Entry =
  | { readonly type: 'inputs'; readonly timeMs: number; readonly inputs: readonly Input[] }
  /** A newcomer asks `helper` for the state at this point of the log. */
  | { readonly type: 'hello'; readonly hello: number; readonly helper: number }
  /** No living daemon has the state, so all begin with an empty one. */
  | { readonly type: 'reset' };
