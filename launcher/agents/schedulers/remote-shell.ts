// PBS, LSF and Grid Engine each have a program like rsh, which runs a command on a host as a part of the job. This
// file makes a launch agent of such a program. A host that it does not reach is reached by ssh.
import { LaunchError } from '../../errors.ts';
import type { Scheduler } from '../../hosts/sources/allocation.ts';
import type { LaunchAgent } from '../agent.ts';
import { sshAgent } from '../ssh.ts';
import type { TaskStarter, TaskWay } from './task-starter.ts';

interface RemoteShell extends Pick<LaunchAgent, 'help'> {
  readonly hostVariables: readonly string[];
  /** The variable that names the directory from which the job was submitted. */
  readonly submitDirectoryVariable: string;
  /** Undefined if the program is not installed. */
  find(env: NodeJS.ProcessEnv): TaskWay['commandFor'] | undefined;
}

export function remoteShellAgent<Name extends string>(
  name: Name,
  scheduler: Scheduler,
  shell: RemoteShell,
): LaunchAgent<Name> {
  return {
    name,
    help: shell.help,
    // The launcher runs in the job, so the scheduler accounts for a daemon that is its child.
    scope: 'any-host',
    startsTasks: true,
    startsManyAtOnce: false,
    hostVariables: shell.hostVariables,
    isDefaultFor: (source) => source === scheduler.name,
    checkEnvironment(env) {
      if (!scheduler.isAllocated(env))
        throw new LaunchError(`--launcher ${name} needs an allocation: run inside a ${scheduler.title} job`);
    },
    prepare(options) {
      const { env } = process;
      // Whoever says how to run ssh means it to be used.
      const commandFor = (options.sshAgent ?? options.sshArgs) === undefined ? shell.find(env) : undefined;
      if (!commandFor) return sshAgent.prepare(options);
      const way = { scheduler, commandFor, submitDirectory: env[shell.submitDirectoryVariable] };
      let tasks: Promise<TaskStarter> | undefined;
      return async (batch) => {
        tasks ??= import('./task-starter.ts').then(({ TaskStarter }) => new TaskStarter(way, options));
        await (await tasks).start(batch);
      };
    },
    adviceFor: (output) => sshAgent.adviceFor?.(output),
  };
}
