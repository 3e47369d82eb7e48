import type { TaskList } from './list.ts';

/** A journal knows a task by these two, so that its line can move. */
export interface TaskIdentity {
  readonly command: string;
  /** How many earlier lines have the same command. */
  readonly copy: number;
}

/** Finds the identity of each line of a list, and the line of each identity. */
export class TaskIndex {
  /** Most commands are on one line only, and a million arrays would take more memory than the list does. */
  readonly #lines = new Map<string, number | number[]>();
  readonly #copies: Uint32Array;

  constructor(tasks: TaskList) {
    this.#copies = new Uint32Array(tasks.length);
    for (const [line, command] of tasks.entries()) {
      if (command === null) continue;
      const earlier = this.#lines.get(command);
      if (earlier === undefined) this.#lines.set(command, line);
      else {
        const lines = typeof earlier === 'number' ? [earlier] : earlier;
        this.#copies[line] = lines.push(line) - 1;
        this.#lines.set(command, lines);
      }
    }
  }

  copyOn(line: number): number {
    return this.#copies[line] ?? 0;
  }

  lineOf({ command, copy }: TaskIdentity): number | undefined {
    const lines = this.#lines.get(command);
    if (typeof lines !== 'number') return lines?.[copy];
    return copy === 0 ? lines : undefined;
  }
}
