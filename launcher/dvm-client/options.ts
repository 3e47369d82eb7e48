import * as is from '../options/checks.ts';
import { LaunchError } from '../errors.ts';
import type { LaunchOptions, OverlayOptions } from '../options/launch-options.ts';

export interface DvmOptions {
  /** Runs the job on the DVM with this contact file, or with `search` on the user's only one. */
  readonly dvm?: string | undefined;
  /** Leaves the job to the DVM. The result comes at once, with the outcome `detached` and the job's number. */
  readonly detach?: boolean | undefined;
  /** `--no-queue` is false: a job that cannot start at once fails with status 125. */
  readonly queue?: boolean | undefined;
}

export const DVM_CHECKS: is.Checks<DvmOptions> = { dvm: is.word, detach: is.flag, queue: is.flag };

type Flags<Name extends keyof LaunchOptions> = Readonly<Record<Name, string>>;

/** The options that are set once for a whole DVM. */
export const OVERLAY_FLAG_OF: Flags<keyof OverlayOptions | 'localHosts'> = {
  localHosts: '--local-hosts',
  radix: '--radix',
  strategy: '--strategy',
  keepalive: '--keepalive-time, --keepalive-interval or --keepalive-probes',
  launcher: '--launcher',
  sshAgent: '--ssh-agent',
  sshArgs: '--ssh-args',
  launchConcurrency: '--launch-concurrency',
  launchTimeoutMs: '--launch-timeout',
  remoteNode: '--remote-node',
  includeInterfaces: '--include-interfaces',
  excludeInterfaces: '--exclude-interfaces',
  ports: '--ports',
  logLevel: '--log-level',
};

const FOR_ATTACH = {
  tag: '--tag-output',
  timestamp: '--output timestamp',
  outputFile: '--output file=',
  outputDir: '--output dir=',
} satisfies Partial<Flags<keyof LaunchOptions>>;

const FOR_CLIENT = {
  eventsFile: '--events',
  journal: '--journal',
  chaos: '--chaos',
  stdinTo: '--stdin',
  preloadFiles: '--preload-files',
  preloadBinary: '--preload-binary',
  preemptibleTries: '--preemptible-tries',
} satisfies Partial<Flags<keyof LaunchOptions>>;

export function checkDvmOptions(options: LaunchOptions): void {
  if (options.dvm === undefined) {
    if (options.detach) throw new LaunchError('--detach needs a DVM to leave the job to: add --dvm FILE');
    if (options.queue === false) throw new LaunchError('--no-queue is for a job on a DVM: add --dvm FILE');
    return;
  }
  refuse(options, OVERLAY_FLAG_OF, 'holds for the whole DVM, not for one job: give it to radixctl start');
  if (!options.detach) return;
  const preloadBinary = options.preloadBinary || options.programs?.some((program) => program.preloadBinary);
  refuse(options, FOR_ATTACH, 'shapes output, which --detach leaves on the DVM: give it to radixctl attach');
  refuse({ ...options, preloadBinary }, FOR_CLIENT, 'needs radixrun to stay: use nohup in place of --detach');
}

export function withDetachedStreams(options: LaunchOptions): LaunchOptions {
  return options.detach ? { ...options, stdin: 'ignore', stdout: 'ignore', stderr: 'ignore' } : options;
}

function refuse(options: LaunchOptions, flags: Readonly<Record<string, string>>, why: string): void {
  for (const [name, flag] of Object.entries(flags)) {
    const value = options[name as keyof LaunchOptions];
    if (value !== undefined && value !== false) throw new LaunchError(`${flag} (${name}) ${why}`);
  }
}
