// Takes stack traces with whichever tool the host has, in a form in which those of ranks at one place are equal.

import { readlinkSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { INSPECTION_LIMITS } from '../../../lib/jobs/inspection/limits.ts';
import { readOrEmpty } from '../../system-files.ts';
import { PROCESS_LIMITS } from '../limits.ts';
import { runTool } from '../tools.ts';

interface Tracer {
  readonly argv: (pid: string) => [string, ...string[]];
  /** Matches a line that is a frame, and captures what stays the same from one process to the next. */
  readonly frame: RegExp;
}

const PY_SPY: Tracer = {
  argv: (pid) => ['py-spy', 'dump', '--nonblocking', '--pid', pid],
  frame: /^(?: {4}(\S.*)|Thread \S+ \([^)]*\): (".*"))$/gm,
};

const GDB_SETTINGS = ['set print frame-arguments none', 'set print address off'];

const NATIVE_TRACERS: readonly Tracer[] = [
  { argv: (pid) => ['eu-stack', '-1', '-p', pid], frame: /^#\d+ +0x[\da-f]+ +(\S.*)$/gm },
  {
    argv: (pid) => [
      'gdb',
      '-nx',
      '-batch',
      ...GDB_SETTINGS.flatMap((each) => ['-iex', each]),
      '-p',
      pid,
      '-ex',
      'bt',
    ],
    frame: /^#\d+ +(\S.*)$/gm,
  },
];

/** One for each pid. Where there is no trace, the text says why. */
export async function stacksOf(pids: readonly (number | undefined)[]): Promise<(string | null)[]> {
  const { tracersAtOnce, allTracesMs } = PROCESS_LIMITS;
  const deadlineMs = performance.now() + allTracesMs;
  const stacks = pids.map((): string | null => null);
  const queue = pids.entries();
  const work = async (): Promise<void> => {
    for (const [index, pid] of queue) if (pid !== undefined) stacks[index] = await stackOf(pid, deadlineMs);
  };
  await Promise.all(Array.from({ length: tracersAtOnce }, work));
  return stacks;
}

async function stackOf(pid: number, deadlineMs: number): Promise<string> {
  const program = programOf(pid);
  // py-spy is mostly installed beside the Python that it is for, which a daemon's own PATH does not have.
  const ranksPath = /\0PATH=([^\0]*)/.exec(`\0${readOrEmpty(`/proc/${pid}/environ`)}`)?.[1];
  const PATH = [program && dirname(program), ranksPath, process.env.PATH].filter(Boolean).join(':');
  const refusals: string[] = [];
  const tracers = basename(program).startsWith('python') ? [PY_SPY, ...NATIVE_TRACERS] : NATIVE_TRACERS;
  for (const { argv, frame } of tracers) {
    const leftMs = Math.floor(deadlineMs - performance.now());
    if (leftMs <= 0) return '(no stack trace: the time for them ran out)';
    const command = argv(`${pid}`);
    // Without this, eu-stack and gdb would look for symbols on the network.
    const output = await runTool(command, { ...process.env, PATH, DEBUGINFOD_URLS: '' }, leftMs);
    const frames = Array.from(
      output?.stdout.matchAll(frame) ?? [],
      ([, line, thread]) => line ?? `thread ${thread}`,
    );
    if (frames.length > 0) return frames.join('\n').slice(0, INSPECTION_LIMITS.stackCharacters);
    const said = output?.stderr.trim().split('\n')[0]?.replaceAll(`${pid}`, 'PID');
    if (output) refusals.push(`${command[0]}: ${said?.slice(0, INSPECTION_LIMITS.lineCharacters)}`);
  }
  return `(no stack trace: ${refusals.join('; ') || 'the host has none of py-spy, eu-stack and gdb'})`;
}

function programOf(pid: number): string {
  try {
    return readlinkSync(`/proc/${pid}/exe`);
  } catch {
    return '';
  }
}
