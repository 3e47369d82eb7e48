import type { LaunchOptions } from '../options/launch-options.ts';

/** A detached job's output stays on the DVM, and nothing is there to feed its input. */
export function withDetachedStreams(options: LaunchOptions): LaunchOptions {
  return options.detach ? { ...options, stdin: 'ignore', stdout: 'ignore', stderr: 'ignore' } : options;
}
