// The parts of a machine that --map-by, --rank-by and --bind-to can name.
import { parseChoice, parseDirective } from '../options/values.ts';

export const LEVELS = {
  hwthread: 'hwthread',
  core: 'core',
  // Each core has a first-level cache of its own.
  l1cache: 'core',
  l2cache: 'l2cache',
  l3cache: 'l3cache',
  numa: 'numa',
  socket: 'socket',
  package: 'socket',
} as const;
export const OBJECTS = Object.keys(LEVELS) as (keyof typeof LEVELS)[];

/** A name may be cut short, as in `l3`. */
export function parseName<const T extends string>(text: string, what: string, names: readonly T[]): T {
  return text === '' || text.includes('=')
    ? parseChoice(text, what, names)
    : parseDirective(text, what, names).name;
}
