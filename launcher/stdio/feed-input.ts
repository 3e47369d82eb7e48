import { Readable } from 'node:stream';
import type { JobHandle } from '../../lib/jobs/client/handle.ts';
import { systemCause } from '../errors.ts';
import type { StreamOptions } from '../options/launch-options.ts';
import type { Emit } from '../run/events.ts';
import { borrow, standardInput } from './input.ts';

/** Passes input to a job, as fast as its ranks take it. Call the returned function when the job is over. */
export function feedInput(stdin: StreamOptions['stdin'], job: JobHandle, emit: Emit): () => void {
  if (stdin === undefined || stdin === 'ignore') return () => {};
  const input = open(stdin);
  let isOver = false;
  const pump = async (): Promise<void> => {
    for await (const bytes of input) if (!(await job.writeStdin(bytes as Buffer))) break;
  };
  void pump()
    .catch((error: unknown) => {
      if (!isOver) emit({ type: 'warning', message: `the ranks' input ends early: ${systemCause(error)}` });
    })
    .then(() => isOver || job.endStdin());
  return () => {
    isOver = true;
    input.destroy();
  };
}

function open(stdin: 'inherit' | Uint8Array | Readable): Readable {
  if (stdin === 'inherit') return standardInput();
  return stdin instanceof Readable ? borrow(stdin) : Readable.from([stdin]);
}
