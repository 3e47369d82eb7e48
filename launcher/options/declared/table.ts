/** The types that hold the launcher's declarations to the public `LaunchOptions`. */
import type { CodeOption, Option } from '../../../daemon/cli/option.ts';
import type { LaunchOptions, ProgramOptions } from '../launch-options.ts';

/** How an option applies in a job that has several programs. Without either field it holds for the whole job. */
export interface Scope {
  /** Each program has its own value. */
  readonly perProgram?: true;
  /** On a command line, the first program's value is also that of the programs that have none. */
  readonly firstIsDefault?: true;
  /** Users may expect each program to have its own value, so one that differs from the first is refused. */
  readonly sameForAll?: true | undefined;
}

type Declaration<Name extends keyof LaunchOptions, T = NonNullable<LaunchOptions[Name]>> = Scope &
  (Option<T> | CodeOption<T>) &
  (Name extends keyof ProgramOptions ? { readonly perProgram: true } : { readonly perProgram?: never });

export type Declarations = { readonly [Name in keyof LaunchOptions]-?: Declaration<Name> };

/** The declarations of one section of the help. */
export type Section = Partial<Declarations>;
