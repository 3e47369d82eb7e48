/** What the options of a command line fill in, and the common ways to fill it. */
import type { LaunchOptions, ProgramOptions } from '../options/launch-options.ts';
import { parseChoice, parseCount, parseDurationMs } from '../options/values.ts';
import type { Given } from './scan.ts';

type Mutable<T> = { -readonly [Name in keyof T]: T[Name] };

export interface Draft {
  readonly options: Mutable<LaunchOptions>;
  /** The program whose options are being read. */
  program: Mutable<ProgramOptions>;
  /** What MCA parameters say. A plain option overrides it, wherever it stands. */
  readonly defaults: Mutable<LaunchOptions>;
  /** Older options that are a part of --map-by, such as `PE=2`. */
  readonly mapModifiers: string[];
  readonly warnings: Set<string>;
  display?: 'map' | 'bindings';
  json?: true;
  /** Something to print in place of running a job. */
  shows?: 'help' | 'version' | 'completion';
}

export type Apply = (draft: Draft, given: Given) => void;

/** The words of --runtime-options. A word without `=value` is given an empty value. */
export type RuntimeOptions = Readonly<Record<string, Apply>>;

type NameOf<Value> = {
  [Name in keyof LaunchOptions]-?: Value extends LaunchOptions[Name] ? Name : never;
}[keyof LaunchOptions];

export function newDraft(): Draft {
  return { options: {}, program: {}, defaults: {}, mapModifiers: [], warnings: new Set() };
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

export function text(name: NameOf<string>): Apply {
  return set(name, (value) => value);
}

export function count(name: NameOf<number>, min = 1): Apply {
  return set(name, (value, flag) => parseCount(value, flag, min));
}

export function duration(name: NameOf<number>): Apply {
  return set(name, parseDurationMs);
}

export function choice<Name extends keyof LaunchOptions>(
  name: Name,
  choices: readonly (LaunchOptions[Name] & string)[],
): Apply {
  return set(name, (value, flag) => parseChoice(value, flag, choices));
}

/** Items with commas between them. The option can be repeated. */
export function list(name: NameOf<string[]>): Apply {
  return ({ options }, { value }) => {
    options[name] = [options[name] ?? [], value.split(',').filter((item) => item !== '')].flat();
  };
}

export const ignored: Apply = () => {};
