import { arenasForChild } from '../../daemon/address-space.ts';
import { AS_NODE_VARIABLE, HELD_PREFIX, HELD_VARIABLES } from '../../daemon/launched/protocol.ts';
import { inheritedOpenFiles, OPEN_FILES_VARIABLE } from '../../daemon/open-files.ts';
import { rawVariablesForDaemon } from '../../daemon/own-process.ts';
import type { Batch, LaunchAgent } from './agent.ts';
import { loaderInput } from './shared/boot.ts';
import { inlineCode } from './shared/daemon-code.ts';

/** Renames the variables that are meant for the ranks' Node, so that they do not affect the daemon's. */
function daemonEnvironment(): NodeJS.ProcessEnv {
  const env: NodeJS.ProcessEnv = {
    ...process.env,
    ...rawVariablesForDaemon(),
    [OPEN_FILES_VARIABLE]: `${inheritedOpenFiles() ?? 0}`,
  };
  for (const name of HELD_VARIABLES) {
    env[HELD_PREFIX + name] = env[name];
    delete env[name];
  }
  return { ...env, ...arenasForChild(), [AS_NODE_VARIABLE]: '1' };
}

async function startChild(batch: Batch): Promise<void> {
  const {
    daemons: [daemon],
    order,
    spawn,
    tunnels,
  } = batch;
  // It may become the parent of a daemon that only the launcher can reach.
  const tunnel = tunnels?.orderFor(daemon.request);
  const command = {
    argv: [process.execPath, '-e', inlineCode('loader')],
    env: daemonEnvironment(),
    ...loaderInput({ ...order, rank: daemon.request.rank, launcherHosts: undefined, tunnel }),
    detached: true,
  };
  daemon.state = 'running';
  const onLine = (line: string): void => daemon.readLine(line);
  const child = tunnels?.spawn(batch, { command, onLine }) ?? spawn(command, onLine);
  const exit = await child.exited;
  daemon.fail('other', `the daemon ${exit.description}`);
}

/** Starts each daemon as a child of this process, with this process's Node. */
export const localAgent: LaunchAgent<'local'> = {
  name: 'local',
  help: 'all on this machine, whatever the hosts are called',
  scope: 'this-machine',
  startsManyAtOnce: false,
  isDefaultFor: (source) => source === 'local-hosts',
  prepare: () => startChild,
};
