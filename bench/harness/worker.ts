// Calls from the benchmark to the functions of another process.
import { type ChildProcess, fork } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { Hang } from './comparison.ts';

const CALL_LIMIT_MS = 120_000;

type Functions = Record<string, (...args: never[]) => unknown>;

/** Milliseconds on a clock that all processes of the machine share. */
export function sharedNowMs(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

export function serve(functions: Functions): void {
  process.on('disconnect', () => process.exit());
  process.on('message', ({ id, name, args }: { id: number; name: string; args: never[] }) => {
    Promise.resolve()
      .then(() => functions[name]?.(...args))
      .then(
        (value) => process.send?.({ id, value }),
        (error: unknown) => process.send?.({ id, error: String(error) }),
      );
  });
}

export class Worker<F extends Functions> {
  readonly child: ChildProcess;
  readonly #waiting = new Map<number, (answer: { value?: unknown; error?: string }) => void>();
  #calls = 0;

  /** `name` is a module in ../workers. */
  constructor(name: string) {
    this.child = fork(fileURLToPath(new URL(`../workers/${name}.js`, import.meta.url)));
    this.child.on('message', (answer: { id: number }) => this.#waiting.get(answer.id)?.(answer as object));
    const abandon = (): void =>
      this.#waiting.forEach((settle) => settle({ error: `a ${name} process ended` }));
    this.child.on('error', abandon).on('exit', abandon);
  }

  call<K extends keyof F & string>(name: K, ...args: Parameters<F[K]>): Promise<Awaited<ReturnType<F[K]>>> {
    const id = this.#calls++;
    this.child.send({ id, name, args });
    return new Promise((resolve, reject) => {
      const limit = setTimeout(() => reject(new Hang()), CALL_LIMIT_MS).unref();
      this.#waiting.set(id, ({ value, error }) => {
        clearTimeout(limit);
        this.#waiting.delete(id);
        if (error === undefined) resolve(value as never);
        else reject(new Error(error));
      });
    });
  }

  kill(): void {
    this.child.kill('SIGKILL');
  }
}
