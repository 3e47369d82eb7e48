import { HELD_PREFIX, HELD_VARIABLES } from '../../daemon/launched/protocol.ts';
import type { Agent } from './agent.ts';
import { loaderInput } from './boot.ts';
import { loaderCode } from './code.ts';

function daemonEnvironment(): NodeJS.ProcessEnv {
  const env = { ...process.env };
  for (const name of HELD_VARIABLES) {
    env[HELD_PREFIX + name] = env[name];
    delete env[name];
  }
  return env;
}

/** Starts a daemon on this machine, with this process's Node. */
export const localAgent: Agent = {
  collective: false,
  async run([startup], order, carry) {
    const command = {
      argv: [process.execPath, '-e', loaderCode()],
      env: daemonEnvironment(),
      ...loaderInput({ ...order, rank: startup.request.rank, launcherHosts: undefined }),
      detached: true,
    };
    startup.state = 'running';
    const exit = await carry(command, [startup], (line) => startup.hear(line)).exited;
    startup.fail('other', `the daemon ${exit.words}`);
  },
};
