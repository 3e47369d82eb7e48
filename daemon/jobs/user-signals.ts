// Schedulers warn a job with SIGUSR1 or SIGUSR2. Which processes get the signal depends on the scheduler, its
// configuration and the command: the launcher, the daemon, every process of the job, or several of these. A rank must
// see it once, whichever way it came.

/** How far apart the copies of one signal may arrive. */
const SIGNAL_COPIES_MS = 300;

export const USER_SIGNALS = ['SIGUSR1', 'SIGUSR2'] as const;

export function isUserSignal(name: string): boolean {
  return USER_SIGNALS.some((signal) => signal === name);
}

/** What a process has in its environment if it belongs to a job of Slurm, PBS, LSF or Grid Engine. */
const JOB_VARIABLES = ['SLURM_JOB_ID', 'PBS_JOBID', 'LSB_JOBID', 'SGE_JOB_SPOOL_DIR'];

interface Recipient {
  deliver(name: string): void;
}

/** The copies of one signal that have come so far. */
interface Wave {
  readonly recipients: Set<Recipient>;
  isForAll: boolean;
  hasReachedRanks: boolean;
}

/** Waits a moment for the other copies of a signal, and then delivers it to the ranks that have not had it. */
export class UserSignals {
  readonly #isScheduled: boolean;
  readonly #allRanks: Recipient;
  readonly #waves = new Map<string, Wave>();

  constructor(env: NodeJS.ProcessEnv, allRanks: Recipient) {
    this.#isScheduled = JOB_VARIABLES.some((name) => env[name] !== undefined);
    this.#allRanks = allRanks;
  }

  /** The launcher, or a client of a DVM, sends the signal to a rank. */
  ordered(name: string, rank: Recipient): void {
    if (this.#isScheduled) this.#waveOf(name).recipients.add(rank);
    else rank.deliver(name);
  }

  /** The daemon's process got the signal, which is for all its ranks. */
  reachedDaemon(name: string): void {
    this.#waveOf(name).isForAll = true;
  }

  /** The supervisor has a session of its own, so a signal that it gets was sent to every process, the ranks included. */
  reachedSupervisor(name: string): void {
    this.#waveOf(name).hasReachedRanks = true;
  }

  #waveOf(name: string): Wave {
    const open = this.#waves.get(name);
    if (open) return open;
    const wave: Wave = { recipients: new Set(), isForAll: false, hasReachedRanks: false };
    const end = (): void => {
      this.#waves.delete(name);
      if (wave.hasReachedRanks) return;
      for (const recipient of wave.isForAll ? [this.#allRanks] : wave.recipients) recipient.deliver(name);
    };
    // The event loop polls once more first, because the supervisor's report may be waiting unread.
    setTimeout(() => setImmediate(end), SIGNAL_COPIES_MS).unref();
    this.#waves.set(name, wave);
    return wave;
  }
}
