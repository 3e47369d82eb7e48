/** What a daemon says about its machine. */
export interface HostReport {
  /** Physical cores that the daemon may use. */
  readonly cores: number;
  readonly memoryBytes: number;
  readonly freeMemoryBytes: number;
  /** The load average over one minute. */
  readonly load: number;
  /** The hardware threads that the daemon may use. Empty where the system does not tell. */
  readonly cpus: readonly Cpu[];
  /** The number of GPUs that the daemon may use. Only if it was asked for, since finding them takes time. */
  readonly gpus?: number | undefined;
}

export interface Cpu {
  readonly id: number;
  /** Unique on the host, and the same for the threads of one core. */
  readonly core: number;
  readonly socket: number;
  readonly numa: number;
  /** The same for the CPUs that share a cache of that level. Absent where the system does not tell. */
  readonly l2cache?: number | undefined;
  readonly l3cache?: number | undefined;
}
