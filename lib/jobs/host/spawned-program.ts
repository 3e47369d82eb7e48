import { assert } from '../../errors.ts';
import { peerOf } from '../controller/dynamic/worlds.ts';
import { rankOf } from '../controller/job.ts';
import type { Job } from '../controller/state.ts';
import type { Launch } from './machine.ts';

/** What a spawned rank runs, which is known until all ranks of its spawn have started. */
export function spawnedAs(job: Job, number: number): Launch['spawned'] {
  const { world, rank } = peerOf(job, number);
  const { programs = [] } = job.dynamic?.starting.find(({ spawn }) => spawn === world.spawn)?.order ?? {};
  let before = 0;
  const own = programs.find(({ count }) => (before += count) > rank);
  const ancestor = job.spec.programs[rankOf(job, number).program];
  assert(own && ancestor, 'a spawned rank starts while its spawn does');
  const [command = '', ...args] = own.argv;
  // A preloaded program that spawns itself knows only its own host's path.
  const preloaded = ancestor.preloaded === true && command.split('/').at(-1) === ancestor.argv[0];
  const argv = [preloaded ? (ancestor.argv[0] as string) : command, ...args];
  const program = {
    ...ancestor,
    argv,
    env: [...ancestor.env, ...own.env],
    directory: own.directory,
    edits: own.path
      ? [
          ...(ancestor.edits ?? []),
          { action: 'prepend', name: 'PATH', value: own.path, separator: ':' } as const,
        ]
      : ancestor.edits,
    preloaded,
  };
  return { spawn: world.spawn, program };
}
