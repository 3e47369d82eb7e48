import { DEFAULT_POLICY, type Policy } from '../../lib/jobs/spec/policy.ts';
import type { JobSpec } from '../../lib/jobs/spec/spec.ts';

/** A job with `slots` ranks on each of these daemons, whose hosts are named h1, h2 and so on. */
export function specOn(
  daemons: number[],
  slots = 1,
  policy: Partial<Policy> = {},
  rest: Partial<JobSpec> = {},
): JobSpec {
  return {
    programs: [program('true')],
    hosts: daemons.map((daemon) => hostOn(daemon, slots)),
    work: {
      kind: 'ranks',
      ranks: daemons.flatMap((_, host) => Array.from({ length: slots }, () => ({ host, program: 0 }))),
    },
    policy: { ...DEFAULT_POLICY, ...policy },
    output: { stdout: 'line', stderr: 'line', lineBuffered: false },
    stdin: 'none',
    preload: [],
    ...rest,
  };
}

export function hostOn(daemon: number, slots = 1) {
  return { name: `h${daemon}`, daemon, slots };
}

export function program(...argv: string[]) {
  return { argv, env: [] as [string, string][], directory: { kind: 'inherited', path: '/' } as const };
}
