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
  /** Its variables that go to no other program, even if it is the first. */
  own: Mutable<Pick<ProgramOptions, 'env' | 'forwardEnv'>> & { choosesVariables?: true };
  isFirstProgram: boolean;
  /** The file that holds the programs, if the command line does not. */
  programFile?: string | undefined;
  readonly env: NodeJS.ProcessEnv;
  /** What MCA parameters and other variables say. A plain flag overrides it, wherever on the line the flag stands. */
  readonly fromMca: Mutable<LaunchOptions>;
  /** Parts of --map-by, such as `pe=2`, that were given by older flags of their own. */
  readonly mapModifiers: string[];
  /** What MCA parameters say that is only a part of an option: the PE of --map-by. */
  readonly defaults: { width?: string };
  /** How far the line was written for MPICH's mpiexec, which has other habits than prterun. */
  readonly mpich: {
    placesRanks?: boolean | undefined;
    passesVariables?: boolean | undefined;
    choosesVariables?: true;
    /** The one that its environment names. */
    hostfile?: string;
  };
  readonly warnings: Set<string>;
  quiet?: true;
  /** Where to write this process's id: a path, `-` for standard output, or `+` for standard error. */
  pidFile?: string;
  display?: 'map' | 'bindings';
  json?: true;
  /** Something to print in place of running a job. */
  shows?: About;
}

export type LaunchFlag = Flag<Draft> & Scope & { readonly isMpichs?: true };

export type Apply = (draft: Draft, given: Given) => void;

export function newDraft(env: NodeJS.ProcessEnv = {}): Draft {
  return {
    options: {},
    program: {},
    own: {},
    isFirstProgram: true,
    env,
    fromMca: {},
    mapModifiers: [],
    defaults: {},
    mpich: {},
    warnings: new Set(),
  };
}

/** Returns the flags of a section of the declarations. */
export function declaredFlags(section: Readonly<Record<string, OptionTable[string] & Scope>>): LaunchFlag[] {
  return Object.entries(section).flatMap(([name, option]) => {
    const { perProgram, firstIsDefault, sameForAll } = option;
    const valuesIn = ({ options, program, isFirstProgram }: Draft): object =>
      perProgram && !(firstIsDefault && isFirstProgram) ? program : options;
    return flagsOf({ [name]: option }, valuesIn).map((flag) => Object.assign(flag, { sameForAll }));
  });
}

type Declared = typeof LAUNCH_OPTIONS;

/** The options whose value can be read from text. */
type Readable = {
  [Name in keyof Declared]: Declared[Name] extends { kind: Kind } ? Name : never;
}[Exclude<keyof Declared, 'command'>];

/** For another spelling of an option: reads the value as the option's own flag does, for the whole job. */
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

/** Applies a value that a plain flag may override. `source` names it in errors. */
export function applyAsDefault(draft: Draft, apply: Apply, source: string, value: string): void {
  const scratch: Draft = { ...draft, options: {} };
  apply(scratch, { flag: source, value, second: '' });
  override(draft.fromMca, scratch.options);
}

/** Copies `over` onto `under`. The parts of the keepalive override each other one by one. */
export function override(under: Draft['options'], over: Draft['options']): Draft['options'] {
  const keepalive = { ...(under.keepalive as object), ...(over.keepalive as object) };
  return Object.assign(under, over, (under.keepalive ?? over.keepalive) && { keepalive });
}
