import { assert } from '../../lib/errors.ts';
import type { ControllerState, Life } from '../../lib/jobs/controller/state.ts';
import type { JobService } from '../../lib/jobs/service.ts';
import type { Logger } from '../../lib/runtime.ts';
import type { Daemon } from '../daemon.ts';

/** One daemon of a DVM, as the parts of its server see it. */
export interface Site {
  readonly daemon: Daemon;
  readonly jobs: JobService;
  readonly log: Logger;
}

export function stateOf({ jobs }: Site): Readonly<ControllerState> {
  assert(jobs.state, 'clients are welcomed only once the daemon knows the jobs');
  return jobs.state;
}

export function isSelf(site: Site, { daemon, incarnation }: Life): boolean {
  return daemon === site.daemon.rank && incarnation === site.daemon.incarnation;
}
