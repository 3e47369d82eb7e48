/** Reads `[options] program [args…] [: [options] program [args…]]…`, from the command line or from a file. */
import type { Given } from '../../daemon/cli/flag.ts';
import { scanFlags } from '../../daemon/cli/scan.ts';
import { LaunchError } from '../errors.ts';
import type { ProgramOptions } from '../options/launch-options.ts';
import type { Draft, LaunchFlag } from './draft.ts';
import { noteMpichFlag } from './flags/mpich.ts';
import { forEachWordLine } from './word-file.ts';

export interface ReadProgram {
  /** For the first program, the variables among these go to all. */
  readonly options: ProgramOptions;
  readonly own: Draft['own'];
}

export class ProgramReader {
  readonly #draft: Draft;
  readonly #flags: readonly LaunchFlag[];
  readonly #advice: ReadonlyMap<string, string>;
  readonly #programs: ReadProgram[] = [];
  /** The values that were given before the first program. */
  readonly #first = new Map<LaunchFlag, string>();

  /** `advice` is as for `scanFlags`. */
  constructor(draft: Draft, flags: readonly LaunchFlag[], advice: ReadonlyMap<string, string>) {
    this.#draft = draft;
    this.#flags = flags;
    this.#advice = advice;
  }

  read(words: readonly string[]): ReadProgram[] {
    const rest = this.#readFlags(words);
    const file = this.#draft.programFile;
    if (file === undefined || this.#draft.shows) this.#readPrograms(rest);
    else if (rest.length > 0)
      throw new LaunchError(`the programs are in ${file}, so the command line takes none`);
    else this.#readFile(file);
    return this.#programs;
  }

  /** Each line is a program. The options of a line that has none go to the next program, as the command line's do. */
  #readFile(path: string): void {
    this.#draft.programFile = undefined;
    forEachWordLine(path, 'app file', (words) => {
      const rest = this.#readFlags(words.at(-1) === ':' ? words.slice(0, -1) : words);
      if (rest.length > 0) this.#readPrograms(rest);
      this.#refuseFile();
    });
    if (this.#programs.length === 0) throw new LaunchError(`the app file ${path} names no program`);
  }

  /** `words` begin with a program whose options have been read. */
  #readPrograms(words: readonly string[]): void {
    const draft = this.#draft;
    for (let rest = words; !draft.shows; ) {
      this.#refuseFile();
      const colon = rest.indexOf(':');
      const command = colon >= 0 ? rest.slice(0, colon) : rest;
      if (command.length === 0 && (colon >= 0 || !draft.isFirstProgram))
        throw new LaunchError('each side of ":" needs a program');
      this.#programs.push({ options: { ...draft.program, command }, own: draft.own });
      Object.assign(draft, { program: {}, own: {}, isFirstProgram: false });
      if (colon < 0) return;
      rest = this.#readFlags(rest.slice(colon + 1));
    }
  }

  #refuseFile(): void {
    if (this.#draft.programFile !== undefined)
      throw new LaunchError('a file of programs can be named only at the start of the command line');
  }

  /** Returns the words after the flags. */
  #readFlags(words: readonly string[]): readonly string[] {
    const { found, rest } = scanFlags(words, this.#flags, this.#advice);
    for (const { flag, given } of found) {
      if (flag.sameForAll) this.#checkSameForAll(flag, given);
      noteMpichFlag(this.#draft, flag, given.flag);
      flag.apply(this.#draft, given);
    }
    return rest;
  }

  #checkSameForAll(flag: LaunchFlag, given: Given): void {
    const value = given.value.toLowerCase();
    if (this.#draft.isFirstProgram) this.#first.set(flag, value);
    else if (this.#first.get(flag) !== value)
      throw new LaunchError(`${given.flag} holds for the whole job: give it once, before the first program`);
  }
}
