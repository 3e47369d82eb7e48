import { hostname } from 'node:os';
import { RankFiles } from '../../daemon/jobs/output-files.ts';
import type { OutputChunk, StreamName } from '../../lib/jobs/events.ts';
import type { Hold, OutputFiles, OutputMode } from '../../lib/jobs/spec/spec.ts';
import type { Destination, DvmOptions, StreamOptions } from '../options/launch-options.ts';
import { sinkOf, standardSinks } from '../stdio/open-sinks.ts';
import type { OutputSink } from '../stdio/sink.ts';
import { outputFilesOf, prepareFolders } from './files.ts';
import { HeldLines } from './held-lines.ts';
import { clockText, isTagged, tagLines, tagOf } from './tags.ts';
import { xmlLines } from './xml.ts';

const LINE_END = Buffer.from('\n');

let launches = 0;

/** Takes one job's output to the caller's streams and to the ranks' files. */
export class JobOutput {
  readonly #options: StreamOptions;
  readonly #fail: (error: Error) => void;
  /** No other job that runs now has this name, so it never writes to another's files. */
  readonly #jobName = `radixrun-${hostname()}-${process.pid}@${++launches}`;
  readonly #sinks: Readonly<Record<StreamName, OutputSink | undefined>>;
  readonly #unwatch: readonly (() => void)[];
  readonly #files: RankFiles | undefined;
  /** Those of a detached job, which its hosts write. */
  readonly #hostFiles: OutputFiles | undefined;
  readonly #held = new HeldLines((chunk) => this.#show(chunk));
  readonly #lastWriters = new Map<OutputSink, string>();
  #job = 0;
  #size = 0;
  #filesFailed = false;

  /** `fail` is called when output cannot be written. */
  constructor(options: StreamOptions & Pick<DvmOptions, 'detach'>, fail: (error: Error) => void) {
    this.#options = options;
    this.#fail = fail;
    const files = outputFilesOf(options, this.#jobName);
    if (options.detach) this.#hostFiles = files;
    else if (files) {
      prepareFolders(files);
      this.#files = new RankFiles(files);
    }
    const stdout = sinkFor(options.stdout, 'stdout');
    this.#sinks = { stdout, stderr: options.mergeStderr ? stdout : sinkFor(options.stderr, 'stderr') };
    this.#unwatch = this.#distinct().map((sink) => sink.onFailure(fail));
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
      files: this.#hostFiles,
      lineBuffered: this.#options.lineBuffered ?? this.#sinks.stdout?.isTerminal === true,
    };
  }

  begin(job: number): void {
    this.#job = job;
  }

  /** Returns a promise if the next call must wait for it. */
  write(chunks: readonly OutputChunk[]): Promise<void> | undefined {
    for (const chunk of chunks) {
      if (this.#files) this.#held.add(chunk, this.#holdOf(chunk.stream));
      else this.#show(chunk);
    }
    const waits = [
      this.#files?.write(chunks, this.#size).catch((error: Error) => {
        this.#filesFailed = true;
        this.#fail(error);
      }),
      ...this.#distinct().map((sink) => sink.room()),
    ].filter((wait) => wait !== undefined);
    return waits.length === 0 ? undefined : Promise.all(waits).then(() => {});
  }

  /** Calls back once the output of the calls to `write` that have finished has left this process, if it ever does. */
  afterWritten(call: () => void): void {
    if (this.#filesFailed) return;
    const sinks = this.#distinct();
    let waiting = sinks.length;
    if (waiting === 0) call();
    for (const sink of sinks) sink.afterWritten(() => --waiting === 0 && call());
  }

  /** Resolves once all is written, or cannot be. */
  async finish(): Promise<void> {
    this.#held.releaseAll();
    // The stream of a lost rank has no last chunk to end its line.
    if (isTagged(this.#options)) for (const [sink, writer] of this.#lastWriters) endLine(sink, writer);
    await Promise.all(this.#distinct().map((sink) => sink.flush()));
  }

  close(): void {
    for (const unwatch of this.#unwatch) unwatch();
  }

  #show(chunk: OutputChunk): void {
    const sink = this.#sinks[chunk.stream];
    if (!sink) return;
    const attempt = `${this.#jobName} ${chunk.rank} ${chunk.attempt}`;
    if (!isTagged(this.#options)) return sink.write(attempt, chunk.bytes);
    const { tag: form, timestamp } = this.#options;
    if (form === 'xml')
      return sink.write(attempt, xmlLines(chunk, timestamp ? clockText(new Date()) : undefined));
    const writer = `${attempt} ${chunk.stream}`;
    const tag = tagOf(chunk, this.#options, this.#job, this.#jobName);
    sink.write(writer, tagLines(chunk.bytes, tag, sink.isInLineOf(writer)));
    if (chunk.bytes.length > 0) this.#lastWriters.set(sink, writer);
    if (chunk.last) endLine(sink, writer);
  }

  #holdOf(stream: StreamName): Hold {
    if (this.#options.raw || (this.#size === 1 && !isTagged(this.#options))) return 'none';
    return this.#sinks[stream]?.isTerminal ? 'terminal' : 'line';
  }

  #distinct(): OutputSink[] {
    return [...new Set(Object.values(this.#sinks))].filter((sink) => sink !== undefined);
  }
}

function endLine(sink: OutputSink, writer: string): void {
  if (sink.isInLineOf(writer)) sink.write(writer, LINE_END);
}

function sinkFor(destination: Destination | undefined, stream: StreamName): OutputSink | undefined {
  if (destination === 'ignore') return undefined;
  return destination === undefined || destination === 'inherit'
    ? standardSinks()[stream]
    : sinkOf(destination);
}
