import type { ChildProcess } from 'node:child_process';
import { closeSync } from 'node:fs';
import { Socket } from 'node:net';
import type { Readable, Writable } from 'node:stream';
import type { StreamName } from '../../lib/jobs/events.ts';
import { openEnd, type PipePool } from './pipes.ts';

/** Which pipes a rank needs. */
export interface Wiring {
  readonly stdin: boolean;
  /** Standard output and error share one pipe. */
  readonly merged: boolean;
}

export function pipesFor({ stdin, merged }: Wiring): number {
  return (stdin ? 1 : 0) + (merged ? 1 : 2);
}

/**
 * The standard streams of one rank: real pipes where the pool has them, and otherwise Node's socket pairs.
 */
export class Stdio {
  readonly outputs = new Map<StreamName, Readable>();
  input: Writable | undefined;
  readonly #pool: PipePool;
  readonly #childEnds: number[] = [];
  readonly #pipes = new Map<StreamName, number>();

  constructor(pool: PipePool) {
    this.#pool = pool;
  }

  /** The first three entries for `spawn`. */
  open({ stdin, merged }: Wiring): (number | 'pipe' | 'ignore')[] {
    // Pipes that are both full at the first look are read in the order of opening. A rank's first warning
    // must not wait behind a flood of output that nobody takes.
    const stderr = merged ? undefined : this.#openOutput('stderr');
    const stdout = this.#openOutput('stdout');
    return [stdin ? this.#openInput() : 'ignore', stdout, stderr ?? stdout];
  }

  spawned(child: ChildProcess): void {
    this.#closeChildEnds();
    if (child.stdin) this.input = child.stdin;
    if (child.stdout) this.outputs.set('stdout', child.stdout);
    if (child.stderr) this.outputs.set('stderr', child.stderr);
    // A rank need not read its input, and a failed read ends its stream.
    for (const stream of [this.input, ...this.outputs.values()]) stream?.on('error', () => {});
  }

  close(): void {
    this.#closeChildEnds();
    for (const [name, pipe] of this.#pipes) {
      if (this.outputs.get(name)?.readableEnded) this.#pool.giveBack(pipe);
      else closeSync(pipe);
    }
    this.#pipes.clear();
    for (const stream of [this.input, ...this.outputs.values()]) stream?.destroy();
  }

  #openOutput(name: StreamName): number | 'pipe' {
    const pipe = this.#pool.take();
    if (pipe === undefined) return 'pipe';
    this.#pipes.set(name, pipe);
    const childEnd = this.#openChildEnd(pipe, 'write');
    this.outputs.set(name, new Socket({ fd: openEnd(pipe, 'read'), readable: true, writable: false }));
    return childEnd;
  }

  #openInput(): number | 'pipe' {
    const pipe = this.#pool.take();
    if (pipe === undefined) return 'pipe';
    try {
      this.input = new Socket({ fd: openEnd(pipe, 'write'), readable: false, writable: true });
      return this.#openChildEnd(pipe, 'read');
    } finally {
      // Another reader would hide that the rank has closed its input.
      closeSync(pipe);
    }
  }

  #openChildEnd(pipe: number, end: 'read' | 'write'): number {
    const descriptor = openEnd(pipe, end);
    this.#childEnds.push(descriptor);
    return descriptor;
  }

  #closeChildEnds(): void {
    for (const descriptor of this.#childEnds.splice(0)) closeSync(descriptor);
  }
}
