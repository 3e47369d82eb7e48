import { setTimeout as sleep } from 'node:timers/promises';
import type { Batch, LaunchAgent } from './agent.ts';
import { AGENT_LIMITS } from './limits.ts';
import type { AgentCommand, ProcessExit } from './shared/agent-process.ts';
import { bootScript, loaderInput } from './shared/boot.ts';
import type { DaemonStartup } from './shared/daemon-startup.ts';
import { adviceForSsh, retriesAfter, SSH_FAILED } from './ssh/faults.ts';
import { SshProgram } from './ssh/program.ts';

/** Starts each daemon through a connection of its own, made by the user's ssh with the user's configuration. */
export const sshAgent: LaunchAgent<'ssh'> = {
  name: 'ssh',
  help: 'one login for each host (the default)',
  scope: 'any-host',
  startsManyAtOnce: false,
  hostVariables: ['SSH_CLIENT', 'SSH_CONNECTION', 'SSH_TTY', 'SSH_AUTH_SOCK'],
  isDefaultFor: () => true,
  prepare(options) {
    const ssh = new SshProgram(options);
    const scripts = {
      quick: bootScript(options.remoteNode, { trustsNode: true }),
      careful: bootScript(options.remoteNode),
    };
    return (batch) => startDaemon(batch, ssh, scripts);
  },
  adviceFor: adviceForSsh,
};

async function startDaemon(
  { daemons: [daemon], order, spawn }: Batch,
  ssh: SshProgram,
  scripts: { readonly quick: string; readonly careful: string },
): Promise<void> {
  const { rank, host } = daemon.request;
  const { input, inputOnRequest } = loaderInput({ ...order, rank });
  let script = scripts.quick;
  let argv = ssh.boot(host);
  daemon.probe = ssh.probe(host);
  for (let retries = 0; !daemon.settled; retries++) {
    daemon.beginAttempt();
    const command = { argv, input: [script, ...input], inputOnRequest, detached: false };
    const exit = await logIn(command, daemon, spawn);
    const neverRan = daemon.state === 'waiting' && exit.status === SSH_FAILED;
    if (neverRan && retries < retriesAfter(daemon.output)) {
      // Whatever the user's LogLevel, the next failure says what it was.
      argv = ssh.boot(host, ['LogLevel=INFO']);
      await backOff(retries, daemon);
    } else if (daemon.state === 'running' && !daemon.hasNode && script === scripts.quick) {
      script = scripts.careful;
    } else {
      daemon.fail(exit.status === SSH_FAILED ? 'unreachable' : 'other', `${ssh.name} ${exit.description}`);
    }
  }
}

async function logIn(
  command: AgentCommand,
  daemon: DaemonStartup,
  spawn: Batch['spawn'],
): Promise<ProcessExit> {
  const login = spawn(command, (line) => daemon.readLine(line));
  // A stand-in for ssh, or an rc file, may be waiting for the end of the input before it runs anything.
  const held = setTimeout(
    () => daemon.state === 'waiting' && login.sendRequestedInput(),
    AGENT_LIMITS.holdInputMs,
  );
  held.unref();
  return login.exited.finally(() => clearTimeout(held));
}

/** Waits a random time, so that logins that were refused together do not return together. A result ends the wait. */
async function backOff(retries: number, daemon: DaemonStartup): Promise<void> {
  const delayMs = Math.min(AGENT_LIMITS.firstBusyDelayMs * 2 ** retries, AGENT_LIMITS.maxBusyDelayMs);
  const cancel = new AbortController();
  await Promise.race([
    sleep(delayMs * (0.5 + Math.random() / 2), null, { signal: cancel.signal }),
    daemon.result,
  ]);
  cancel.abort();
}
