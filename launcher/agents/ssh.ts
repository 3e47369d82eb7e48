import { setTimeout as sleep } from 'node:timers/promises';
import { NO_TUNNEL } from '../../daemon/launched/protocol.ts';
import type { Batch, LaunchAgent } from './agent.ts';
import { AGENT_LIMITS } from './limits.ts';
import type { AgentProcess, ProcessExit } from './shared/agent-process.ts';
import { bootScript, loaderInput } from './shared/boot.ts';
import type { DaemonStartup } from './shared/daemon-startup.ts';
import { adviceForSsh, isDenial, retriesAfter, SSH_FAILED } from './ssh/faults.ts';
import { SshProgram } from './ssh/program.ts';

/** Starts each daemon through a connection of its own, made by the user's ssh with the user's configuration. */
export const sshAgent: LaunchAgent<'ssh'> = {
  name: 'ssh',
  help: 'one login for each host (the default)',
  scope: 'any-host',
  startsManyAtOnce: false,
  carriesLinks: true,
  hostVariables: ['SSH_CLIENT', 'SSH_CONNECTION', 'SSH_TTY', 'SSH_AUTH_SOCK'],
  isDefaultFor: () => true,
  prepare(options) {
    const ssh = new SshProgram(options);
    const scripts = {
      quick: bootScript(options.remoteNode, { trustsNode: true }),
      careful: bootScript(options.remoteNode),
      bridge: () => bootScript(options.remoteNode, { program: 'bridge' }),
    };
    return (batch) => startDaemon(batch, ssh, scripts);
  },
  adviceFor: adviceForSsh,
};

interface BootScripts {
  readonly quick: string;
  readonly careful: string;
  bridge(): string;
}

/** For a login in the middle of a job. It must not ask the user anything, and must say why it failed. */
const RELOGIN_SETTINGS = ['BatchMode=yes', 'LogLevel=INFO'];

async function startDaemon(batch: Batch, ssh: SshProgram, scripts: BootScripts): Promise<void> {
  const {
    daemons: [daemon],
    order,
    spawn,
    tunnels,
  } = batch;
  const { rank, host } = daemon.request;
  const tunnel = tunnels?.orderFor(daemon.request);
  const { input, inputOnRequest } = loaderInput({ ...order, rank, tunnel });
  const relogin = {
    argv: (isFresh: boolean) =>
      ssh.boot(host, [...RELOGIN_SETTINGS, ...(isFresh ? ['ControlPath=none'] : [])]),
    script: () => scripts.bridge(),
    isDenial,
  };
  let script = scripts.quick;
  const settings = host.connectTimeoutMs ? [`ConnectTimeout=${Math.ceil(host.connectTimeoutMs / 1000)}`] : [];
  let argv = ssh.boot(host, settings);
  let needsInput = tunnel?.isOnlyWay === true;
  daemon.probe = ssh.probe(host);
  for (let retries = 0; !daemon.settled; retries++) {
    daemon.beginAttempt();
    const command = { argv, input: [script, ...input], inputOnRequest, detached: false };
    let isInputClosed = false;
    const onLine = (line: string): void => {
      // A tunnel needs the input, so another login keeps it open.
      if (isInputClosed && line.endsWith(NO_TUNNEL)) needsInput = true;
      else daemon.readLine(line);
    };
    const login = tunnels?.spawn(batch, { command, onLine, relogin }) ?? spawn(command, onLine);
    const exit = await (needsInput
      ? login.exited
      : closeInputIfHeldUp(login, daemon, () => (isInputClosed = true)));
    const neverRan = daemon.state === 'waiting' && exit.status === SSH_FAILED;
    if (isInputClosed && needsInput) continue;
    if (neverRan && retries < retriesAfter(daemon.output)) {
      // Whatever the user's LogLevel, the next failure says what it was.
      argv = ssh.boot(host, [...settings, 'LogLevel=INFO']);
      await backOff(retries, daemon);
    } else if (daemon.state === 'running' && !daemon.hasNode && script === scripts.quick) {
      script = scripts.careful;
    } else {
      daemon.fail(exit.status === SSH_FAILED ? 'unreachable' : 'other', `${ssh.name} ${exit.description}`);
    }
  }
}

/** A stand-in for ssh, or an rc file, may be waiting for the end of the input before it runs anything. */
function closeInputIfHeldUp(
  login: AgentProcess,
  daemon: DaemonStartup,
  onClose: () => void,
): Promise<ProcessExit> {
  const held = setTimeout(() => {
    if (daemon.state !== 'waiting') return;
    login.sendRequestedInput();
    login.closeInput();
    onClose();
  }, AGENT_LIMITS.holdInputMs);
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
