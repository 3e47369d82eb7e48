/** What the flags of a command line fill in, and the common ways to fill it. */
import type { About, Flag, Given } from '../../daemon/cli/flag.ts';
import type { Kind } from '../../daemon/cli/kinds.ts';
import { assign, flagsOf, type OptionTable } from '../../daemon/cli/option.ts';
import { LAUNCH_OPTIONS } from '../options/declared/index.ts';
import type { Scope } from '../options/declared/table.ts';
import type { LaunchOptions, ProgramOptions } from '../options/launch-options.ts';

type Mutable<T> = { -readonly [Name in keyof T]: T[Name] };

export interface Draft {
  readonly options: Mutable<LaunchOptions>;
  /** The program whose flags are being read. */
  program: Mutable<ProgramOptions>;
  /** What MCA parameters say. A plain flag overrides it, wherever on the line the flag stands. */
  readonly fromMca: Mutable<LaunchOptions>;
  /** Parts of --map-by, such as `pe=2`, that were given by older flags of their own. */
  readonly mapModifiers: string[];
  readonly warnings: Set<string>;
  display?: 'map' | 'bindings';
  json?: true;
  /** Something to print in place of running a job. */
  shows?: About;
}

export type LaunchFlag = Flag<Draft> & Scope;

export type Apply = (draft: Draft, given: Given) => void;

export function newDraft(): Draft {
  return { options: {}, program: {}, fromMca: {}, mapModifiers: [], warnings: new Set() };
}

/** Returns the flags of a section of the declarations. */
export function declaredFlags(section: Readonly<Record<string, OptionTable[string] & Scope>>): LaunchFlag[] {
  return Object.entries(section).flatMap(([name, option]) =>
    flagsOf({ [name]: option }, (draft: Draft) => (option.perProgram ? draft.program : draft.options)).map(
      (flag) => Object.assign(flag, { sameForAll: option.sameForAll }),
    ),
  );
}

type Declared = typeof LAUNCH_OPTIONS;

/** The options of the whole job whose value can be read from text. */
type Readable = {
  [Name in keyof Declared]: Declared[Name] extends { kind: Kind } ? Name : never;
}[Exclude<keyof Declared, keyof ProgramOptions>];

/** For another spelling of an option: reads the value as the option's own flag does. */
export function sameAs(name: Readable): Apply {
  return ({ options }, given) => assign(options, name, LAUNCH_OPTIONS[name].kind, given);
}

export function set<Name extends keyof LaunchOptions>(
  name: Name,
  parse: (value: string, flag: string) => LaunchOptions[Name],
): Apply {
  return ({ options }, { value, flag }) => {
    options[name] = parse(value, flag);
  };
}

export function fixed<Name extends keyof LaunchOptions>(name: Name, value: LaunchOptions[Name]): Apply {
  return set(name, () => value);
}

export const ignored: Apply = () => {};

/** Copies `over` onto `under`. The parts of the keepalive override each other one by one. */
export function override(under: Draft['options'], over: Draft['options']): Draft['options'] {
  const keepalive = { ...(under.keepalive as object), ...(over.keepalive as object) };
  return Object.assign(under, over, (under.keepalive ?? over.keepalive) && { keepalive });
}
