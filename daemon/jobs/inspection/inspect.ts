import { NO_PROCESS, type ProcessState } from '../../../lib/jobs/inspection/states.ts';
import type { Family, ProcessTable } from '../supervisor/process-table.ts';
import { stacksOf } from './stacks.ts';
import { sampleUsage } from './usage.ts';

/** What the runner knows of an attempt without asking the system. */
export interface Subject extends Pick<ProcessState, 'sinceBeatMs' | 'gpus' | 'missesFence'> {
  readonly hasStarted: boolean;
  /** While it runs. */
  readonly family: Family | undefined;
}

/** One for each subject. Undefined stands for an attempt of which nothing is left. */
export async function inspect(
  table: Pick<ProcessTable, 'find'>,
  subjects: readonly (Subject | undefined)[],
  withStacks: boolean,
): Promise<ProcessState[]> {
  const families = subjects.flatMap((subject) => subject?.family ?? []);
  const usages = await sampleUsage(table, families);
  const stacks = withStacks ? await stacksOf(usages.map(({ mainPid }) => mainPid)) : [];
  let next = 0;
  return subjects.map((subject) => {
    if (!subject) return { state: 'exited', ...NO_PROCESS };
    const { hasStarted, family, ...known } = subject;
    const usage = family && usages[next];
    if (!usage) return { state: hasStarted ? 'exited' : 'starting', ...NO_PROCESS, ...known };
    const { state, cpuPercent, memoryBytes } = usage;
    return { state, cpuPercent, memoryBytes, ...known, stack: stacks[next++] ?? null };
  });
}
