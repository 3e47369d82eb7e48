// One daemon's machine with real processes, and no overlay.

import { readFileSync } from 'node:fs';
import { onTestFinished } from 'vitest';
import type { JobExtension } from '../../daemon/jobs/extension.ts';
import { RealMachine } from '../../daemon/jobs/machine.ts';
import { type HostTools, hostTools } from '../../daemon/jobs/supervisor/programs.ts';
import { REAL_CLOCK, SILENT_LOG } from '../../daemon/runtime.ts';
import type { Exit } from '../../lib/jobs/events.ts';
import type { Launch } from '../../lib/jobs/host/machine.ts';
import type { Policy } from '../../lib/jobs/spec/policy.ts';
import type { JobSpec } from '../../lib/jobs/spec/spec.ts';
import { until } from '../support/wait.ts';
import { program, specOn } from './specs.ts';

export const WITH_PERL = hostTools();
export const WITHOUT_PERL = { ...WITH_PERL, perl: undefined };

interface Setting {
  policy?: Partial<Policy>;
  spec?: Partial<JobSpec>;
  launch?: Partial<Launch>;
  extensions?: JobExtension[];
}

export const ALONE: Launch = {
  rank: 0,
  attempt: 1,
  program: 0,
  size: 1,
  localRank: 0,
  localSize: 1,
  group: { rank: 0, size: 1, endpoint: { address: '127.0.0.1', port: 9 } },
  cpus: [],
  gpus: [],
  memoryBytes: 0,
  readsStdin: false,
};

function openWith(tools: HostTools, argv: string[], { policy, spec, extensions = [] }: Setting = {}) {
  const machine = new RealMachine({ address: async () => '127.0.0.1', log: SILENT_LOG, extensions, tools });
  const warnings: string[] = [];
  const runner = machine.open({
    id: 7,
    host: 'h1',
    spec: specOn([1], 1, policy, { programs: [program(...argv)], ...spec }),
    warn: (_topic, message) => warnings.push(message),
  });
  runner.enter({ id: { job: 7, attempt: 1, spawn: 0 }, ranks: [], abort() {} });
  const close = () => {
    runner.close();
    return machine.close();
  };
  onTestFinished(close);

  const start = (launch: Partial<Launch> = {}) => {
    const seen = { pid: 0, stdout: '', stderr: '', exit: undefined as Exit | undefined };
    let closed!: (all: typeof seen) => void;
    const ended = new Promise<typeof seen>((resolve) => (closed = resolve));
    const process = runner.start(
      { ...ALONE, ...launch },
      {
        started: (pid) => (seen.pid = pid),
        output: (stream, bytes) => (seen[stream] += Buffer.from(bytes).toString('latin1')),
        exited: (exit) => (seen.exit = exit),
        closed: () => closed(seen),
      },
    );
    return { process, seen, ended, printed: (text: string) => until(() => seen.stdout.includes(text), text) };
  };
  return { machine, runner, warnings, start, close, launch: ALONE };
}

export function machinesWith(tools: HostTools) {
  const open = (argv: string[], setting?: Setting) => openWith(tools, argv, setting);
  const shell = (script: string, setting: Setting = {}) =>
    open(['sh', '-c', script], setting).start(setting.launch);
  return { open, shell };
}

export const leaseFor = (stopMs: number, killMs = 600_000) => ({
  stopAtMs: REAL_CLOCK.now() + stopMs,
  killAtMs: REAL_CLOCK.now() + killMs,
});

const statOf = (pid: number) => /.*\) (\w) (\d+)/s.exec(readFileSync(`/proc/${pid}/stat`, 'utf8'))!;
export const stateOf = (pid: number) => statOf(pid)[1];
export const parentOf = (pid: number) => Number(statOf(pid)[2]);
