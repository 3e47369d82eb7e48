import type { RankState } from '../../lib/jobs/inspection/states.ts';
import type { JobStatus } from '../../lib/jobs/serving/protocol.ts';
import { age, mebibytes, table } from './text.ts';

/** A row for each rank of each job, or nothing if there is none. */
export function rankLines(jobs: readonly JobStatus[]): string[] {
  const ranks = jobs.flatMap(({ job, rankStates = [] }) => rankStates.map((state) => ({ job, ...state })));
  const hasGpus = ranks.some(({ gpus }) => gpus.length > 0);
  const head = [
    'JOB',
    'RANK',
    'HOST',
    'PID',
    'ATTEMPT',
    'STATE',
    'CPU',
    'MEMORY',
    'LAST OUTPUT',
    'LAST BEAT',
  ];
  const rows = ranks.map((rank) => [
    `${rank.job}`,
    ...cellsOf(rank),
    ...(hasGpus ? [rank.gpus.join(',') || '-'] : []),
  ]);
  return rows.length === 0 ? [] : ['', ...table([[...head, ...(hasGpus ? ['GPUS'] : [])], ...rows])];
}

function cellsOf(each: RankState): string[] {
  const { rank, host, pid, attempt, state, cpuPercent, memoryBytes, sinceOutputMs, sinceBeatMs } = each;
  const ago = (ms: number | null): string => (ms === null ? '-' : `${age(ms)} ago`);
  return [
    `${rank}`,
    host,
    `${pid ?? '-'}`,
    `${attempt}`,
    state,
    cpuPercent === null ? '-' : `${cpuPercent}%`,
    memoryBytes === null ? '-' : mebibytes(memoryBytes),
    ago(sinceOutputMs),
    ago(sinceBeatMs),
  ];
}
