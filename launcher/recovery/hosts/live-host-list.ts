import { readFileSync, statSync } from 'node:fs';
import { LaunchError } from '../../errors.ts';
import type { Host } from '../../hosts/pool.ts';
import type { LaunchOptions } from '../../options/launch-options.ts';
import { programsOf } from '../../plan/programs.ts';
import { hostsOf, type PlacementRequest, readRequest } from '../../plan/request.ts';

/** The job's hosts as its hostfiles list them now, so that people can add and remove hosts while it runs. */
export class LiveHostList {
  readonly #options: LaunchOptions;
  readonly #warn: (message: string) => void;
  readonly #files: string[];
  /** The files that ended with a newline at first. If one does not any more, it is still being written. */
  readonly #endedWithNewline: string[];
  #request: PlacementRequest;

  constructor(options: LaunchOptions, request: PlacementRequest, warn: (message: string) => void) {
    this.#options = options;
    this.#warn = warn;
    this.#request = request;
    const files = programsOf(options).flatMap(({ hostfile }) => hostfile ?? []);
    // A pipe can be read only once.
    this.#files = files.every((path) => statSync(path, { throwIfNoEntry: false })?.isFile()) ? files : [];
    this.#endedWithNewline = this.#files.filter(endsItsLastLine);
  }

  /** The request as it was last read. */
  get last(): PlacementRequest {
    return this.#request;
  }

  read(): readonly Host[] {
    if (this.#files.length === 0) return hostsOf(this.#request);
    try {
      const request = readRequest(this.#options, process.env, {
        directory: this.#request.resolver.directory,
      });
      const unfinished = this.#endedWithNewline.find((path) => !endsItsLastLine(path));
      if (unfinished) throw new LaunchError(`the last line of ${unfinished} is unfinished`);
      const known = new Set(this.#request.resolver.warnings());
      for (const warning of request.resolver.warnings()) if (!known.has(warning)) this.#warn(warning);
      this.#request = request;
    } catch (error) {
      if (!(error instanceof LaunchError)) throw error;
      this.#warn(`${error.message}; the last good list of hosts stands`);
    }
    return hostsOf(this.#request);
  }
}

function endsItsLastLine(path: string): boolean {
  try {
    return readFileSync(path).at(-1) === 0x0a;
  } catch {
    return false;
  }
}
