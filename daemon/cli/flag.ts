/**
 * A flag is a spelling on a command line, such as `--grace D`. Most flags come from the declaration of an option
 * (see option.ts). One that sets several options, or none, is written by hand.
 */

/** What the help and the shell completion know of a flag. */
export interface FlagHelp {
  /** Without dashes. The help shows the single letters and the first long name. */
  readonly names: readonly string[];
  /** A placeholder for each value that the flag takes: two at most. */
  readonly values?: readonly string[];
  /** A flag without help is a spelling kept for old scripts, and is neither shown nor completed. */
  readonly help?: string | undefined;
}

export interface FlagSyntax extends FlagHelp {
  /** Without this an empty value is refused, because it is nearly always a variable that a script did not set. */
  readonly takesEmpty?: boolean | undefined;
  /** Its two values may also be one word, `NAME=value`. */
  readonly takesAssignment?: boolean | undefined;
  /** Each further word, up to the next flag, counts as if the flag were given again with that word. */
  readonly takesMany?: boolean | undefined;
}

/** What a flag was given. A value that the flag does not take is empty. */
export interface Given {
  /** The flag as it was typed, for errors. */
  readonly flag: string;
  readonly value: string;
  readonly second: string;
}

/** `Target` is what the flags of a command line fill in. */
export interface Flag<Target> extends FlagSyntax {
  readonly apply: (target: Target, given: Given) => void;
}

/** A section of the help. */
export interface FlagGroup<Each extends FlagHelp = FlagHelp> {
  readonly title: string;
  readonly options: readonly Each[];
}

export function flagOf(name: string): string {
  return name.length === 1 ? `-${name}` : `--${name}`;
}

/** Returns the spelling by which a message names a flag that the user has not typed. */
export function longFlagOf({ names }: FlagHelp): string {
  return `--${names.find((name) => name.length > 1)}`;
}

export function flagsIn<Each extends FlagHelp>(groups: readonly FlagGroup<Each>[]): Each[] {
  return groups.flatMap(({ options }) => options);
}

/** What a command can print in place of doing its work. */
export type About = 'help' | 'version' | 'completion';

export interface AboutFlag extends Flag<{ shows?: About }> {
  readonly shows: About;
}

function aboutFlag(shows: About, names: readonly string[], help: string): AboutFlag {
  return { names, help, shows, apply: (target) => void (target.shows = shows) };
}

export const HELP_FLAG = aboutFlag('help', ['h', 'help'], 'Show this text');
export const VERSION_FLAG = aboutFlag('version', ['V', 'version'], 'Show the version');
export const COMPLETION_FLAG = aboutFlag(
  'completion',
  ['completion'],
  'Print a completion script for bash and zsh',
);
