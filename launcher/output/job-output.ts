import { hostname } from 'node:os';
import type { OutputChunk, StreamName } from '../../lib/jobs/events.ts';
import type { Hold, OutputMode } from '../../lib/jobs/spec.ts';
import type { Destination, StreamOptions } from '../options/launch-options.ts';
import type { Outlet } from '../stdio/outlet.ts';
import { outletOf, standardOutlets } from '../stdio/outlets.ts';
import { RankFiles } from './files.ts';
import { HeldLines } from './held.ts';
import { isTagged, tagLines, tagOf } from './tags.ts';

const LINE_END = Buffer.from('\n');

let launches = 0;

/** Takes one job's output to the caller's streams and to the ranks' files. */
export class JobOutput {
  readonly #options: StreamOptions;
  readonly #fail: (error: Error) => void;
  /** No other job that runs now has this name, so it never writes to another's files. */
  readonly #jobName = `radixrun-${hostname()}-${process.pid}@${++launches}`;
  readonly #outlets: Readonly<Record<StreamName, Outlet | undefined>>;
  readonly #unwatch: readonly (() => void)[];
  readonly #files: RankFiles | undefined;
  readonly #held = new HeldLines((chunk) => this.#show(chunk));
  readonly #lastWriters = new Map<Outlet, string>();
  #job = 0;
  #size = 0;

  /** `fail` hears of output that could not be written. */
  constructor(options: StreamOptions, fail: (error: Error) => void) {
    this.#options = options;
    this.#fail = fail;
    const hasFiles = options.outputFile !== undefined || options.outputDir !== undefined;
    this.#files = hasFiles ? new RankFiles(options, this.#jobName) : undefined;
    const stdout = outletFor(options.stdout, 'stdout');
    this.#outlets = { stdout, stderr: options.mergeStderr ? stdout : outletFor(options.stderr, 'stderr') };
    this.#unwatch = this.#distinct().map((outlet) => outlet.onFailure(fail));
  }

  /** What the daemons are to do with the output of a job of `size` ranks. */
  modeFor(size: number): OutputMode {
    this.#size = size;
    const atSource = (stream: StreamName): Hold => (this.#files ? 'none' : this.#holdOf(stream));
    // A tag names the stream, so tagged streams stay apart until they get here.
    const merges = this.#options.mergeStderr && !isTagged(this.#options);
    return {
      stdout: atSource('stdout'),
      stderr: merges ? 'merged' : atSource('stderr'),
      lineBuffered: this.#options.lineBuffered ?? this.#outlets.stdout?.isTerminal === true,
    };
  }

  begin(job: number): void {
    this.#job = job;
  }

  /** Gives a promise if the next call should wait. */
  write(chunks: readonly OutputChunk[]): Promise<void> | undefined {
    for (const chunk of chunks) {
      if (this.#files) this.#held.add(chunk, this.#holdOf(chunk.stream));
      else this.#show(chunk);
    }
    const waits = [
      this.#files?.write(chunks, this.#size).catch(this.#fail),
      ...this.#distinct().map((outlet) => outlet.room()),
    ].filter((wait) => wait !== undefined);
    return waits.length === 0 ? undefined : Promise.all(waits).then(() => {});
  }

  /** Resolves once all is written, or cannot be. */
  async finish(): Promise<void> {
    this.#held.releaseAll();
    // The stream of a lost rank has no last chunk to end its line.
    if (isTagged(this.#options)) for (const [outlet, writer] of this.#lastWriters) endLine(outlet, writer);
    await Promise.all(this.#distinct().map((outlet) => outlet.flush()));
  }

  close(): void {
    for (const unwatch of this.#unwatch) unwatch();
  }

  #show(chunk: OutputChunk): void {
    const outlet = this.#outlets[chunk.stream];
    if (!outlet) return;
    const attempt = `${this.#jobName} ${chunk.rank} ${chunk.attempt}`;
    if (!isTagged(this.#options)) return outlet.write(attempt, chunk.bytes);
    const writer = `${attempt} ${chunk.stream}`;
    const tag = tagOf(chunk, this.#options, this.#job, this.#jobName);
    outlet.write(writer, tagLines(chunk.bytes, tag, outlet.isInLineOf(writer)));
    if (chunk.bytes.length > 0) this.#lastWriters.set(outlet, writer);
    if (chunk.last) endLine(outlet, writer);
  }

  #holdOf(stream: StreamName): Hold {
    if (this.#options.raw || (this.#size === 1 && !isTagged(this.#options))) return 'none';
    return this.#outlets[stream]?.isTerminal ? 'terminal' : 'line';
  }

  #distinct(): Outlet[] {
    return [...new Set(Object.values(this.#outlets))].filter((outlet) => outlet !== undefined);
  }
}

function endLine(outlet: Outlet, writer: string): void {
  if (outlet.isInLineOf(writer)) outlet.write(writer, LINE_END);
}

function outletFor(destination: Destination | undefined, stream: StreamName): Outlet | undefined {
  if (destination === 'ignore') return undefined;
  return destination === undefined || destination === 'inherit'
    ? standardOutlets()[stream]
    : outletOf(destination);
}
