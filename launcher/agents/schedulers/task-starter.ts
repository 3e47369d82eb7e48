import { homedir } from 'node:os';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { LaunchError } from '../../errors.ts';
import { shortName, spellingOf } from '../../hosts/identity/spelling.ts';
import type { Scheduler } from '../../hosts/sources/allocation.ts';
import type { AgentOptions, Batch, StartBatch } from '../agent.ts';
import { AGENT_LIMITS } from '../limits.ts';
import { bootScript, sharedLoaderInput } from '../shared/boot.ts';
import type { TargetHost } from '../shared/types.ts';
import { sshAgent } from '../ssh.ts';
import { StartFolder } from './start-folder.ts';

export interface AllocatedHost {
  /** As the scheduler writes it. */
  readonly name: string;
  /** Where the allocation first mentions it, counted from 0. */
  readonly line: number;
}

export interface TaskWay {
  readonly scheduler: Scheduler;
  /** The words that go before a command to run it on that host. */
  readonly commandFor: (host: AllocatedHost) => string[];
  readonly submitDirectory: string | undefined;
}

/**
 * Grid Engine kills the whole job if a qrsh is killed. The launcher ends the process of a host that it has given up,
 * so that process is a shell, which leaves the scheduler's program to end with its task.
 */
const SHIELD = ['/bin/sh', '-c', '"$@" & wait $!', 'sh'];

/** Starts daemons as tasks of the scheduler's job, and by ssh those that it cannot start so. */
export class TaskStarter {
  readonly #way: TaskWay;
  readonly #options: AgentOptions;
  readonly #script: string;
  readonly #hosts: ReadonlyMap<string, AllocatedHost | undefined>;
  /** In the directories that the hosts are likeliest to share. */
  readonly #folders: readonly StartFolder[];
  /** For each host that has run a task, the folder that it could see. */
  readonly #proven = new Map<AllocatedHost, StartFolder>();
  #bySsh: StartBatch | undefined;

  constructor(way: TaskWay, options: AgentOptions) {
    this.#way = way;
    this.#options = options;
    this.#script = bootScript(options.remoteNode);
    this.#hosts = allocatedHosts(way.scheduler);
    const directories = new Set([way.submitDirectory, process.env.HOME ?? homedir()]);
    this.#folders = [...directories].flatMap((directory) => (directory ? new StartFolder(directory) : []));
  }

  async start(batch: Batch): Promise<void> {
    const [daemon] = batch.daemons;
    const host = this.#allocated(daemon.request.host);
    if (host) await this.#startTask(batch, host);
    if (daemon.settled) return;
    // If ssh fails too, the error shows why the scheduler's way did.
    daemon.earlierOutput = daemon.output;
    await (this.#bySsh ??= sshAgent.prepare(this.#options))(batch);
  }

  async #startTask(batch: Batch, host: AllocatedHost): Promise<void> {
    const [daemon] = batch.daemons;
    const proven = this.#proven.get(host);
    // Grid Engine refuses a task on a host of one slot until it has cleared away the last one.
    const folders = proven ? Array.from({ length: AGENT_LIMITS.taskTries }, () => proven) : this.#folders;
    for (const [index, folder] of folders.entries()) {
      if (proven && index > 0 && !daemon.settled) {
        await sleep(AGENT_LIMITS.taskRetryMs);
        daemon.output = '';
      }
      if (!daemon.settled) await this.#runTask(batch, host, folder);
    }
  }

  /** A user or a port asks for a login. */
  #allocated({ name, user, port }: TargetHost): AllocatedHost | undefined {
    return user === undefined && port === undefined ? this.#hosts.get(spellingOf(name)) : undefined;
  }

  /** It leaves the daemon unsettled if nothing ran on the host. */
  async #runTask(
    { daemons: [daemon], order, spawn }: Batch,
    host: AllocatedHost,
    folder: StartFolder,
  ): Promise<void> {
    const input = [this.#script, ...sharedLoaderInput({ ...order, rank: daemon.request.rank })];
    const shell = this.#way.commandFor(host);
    const onLine = (line: string): void => daemon.readLine(line);
    const task = folder.open(input, (line) => {
      this.#proven.set(host, folder);
      onLine(line);
    });
    if (!task) return;
    void daemon.result.then(() => task.close());
    const command = { argv: [...SHIELD, ...shell, ...task.command], input: [], detached: true };
    const exit = await spawn(command, onLine).exited;
    await task.finish();
    const program = basename(shell[0] ?? '');
    if (daemon.state === 'waiting') daemon.readLine(`${program} ${exit.description}`);
    else daemon.fail('other', `its task under ${program} ended`);
  }
}

/** By each host's spelling, and by its short name unless two hosts have the same. */
function allocatedHosts(scheduler: Scheduler): Map<string, AllocatedHost | undefined> {
  const hosts = new Map<string, AllocatedHost>();
  try {
    for (const [line, { name }] of scheduler.hostsIn(process.env).entries())
      if (!hosts.has(spellingOf(name))) hosts.set(spellingOf(name), { name, line });
  } catch (error) {
    // The job has named its own hosts, or it would have failed for this already.
    if (!(error instanceof LaunchError)) throw error;
  }
  const byShortName = new Map<string, AllocatedHost | undefined>();
  for (const [spelling, host] of hosts)
    byShortName.set(shortName(spelling), byShortName.has(shortName(spelling)) ? undefined : host);
  return new Map([...byShortName, ...hosts]);
}
