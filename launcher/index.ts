export type { Exit, FailedTask, Failure, OutputChunk } from '../lib/jobs/events.ts';
export { LaunchError } from './errors.ts';
export { type Launch, launch } from './launch.ts';
export type { LaunchOptions, ProgramOptions } from './options/launch-options.ts';
export type { HostCandidate, HostSelector } from './recovery/hosts/selector.ts';
export type { LaunchEvent, LaunchEvents, LaunchResult, MappedRank } from './run/events.ts';
