// What each rank runs: its command, environment and directory.
import { absolute, exactDirectory, exactEnvironment, typedName } from '../../daemon/own-process.ts';
import type { Directory, Program } from '../../lib/jobs/spec/spec.ts';
import { AGENTS } from '../agents/index.ts';
import { LaunchError, systemCause } from '../errors.ts';
import type { LaunchOptions, ProgramOptions } from '../options/launch-options.ts';
import { taskProgram } from '../recovery/tasks/shell.ts';
import type { Emit } from '../run/events.ts';
import type { Preload } from './preload.ts';

/** As under mpirun, Open MPI's settings follow the job without being named. */
const ALWAYS_FORWARDED = ['OMPI_MCA_*'];

/** `-x '*'` leaves these out, because they describe this shell, this host, or a rank that this process may be. */
const NOT_PORTABLE = new RegExp(
  '^(?:_|PWD|OLDPWD|SHLVL|HOSTNAME|(?:RADIXRUN|TORCHELASTIC|PMI|OMPI_COMM_WORLD)_.*|PMIX_(?!MCA_).*' +
    '|(?:LOCAL_|GROUP_|ROLE_)?(?:RANK|WORLD_SIZE)|MASTER_(?:ADDR|PORT))$',
);

/** Each program with the job's defaults filled in. One that still names no hosts shares those of the first. */
export function programsOf(options: LaunchOptions): ProgramOptions[] {
  return (options.programs ?? [{}]).map((program) => {
    const { hosts, hostfile } =
      program.hosts === undefined && program.hostfile === undefined ? options : program;
    return {
      command:
        options.tasks === undefined ? (program.command ?? options.command) : taskProgram(options.shell),
      ranks: program.ranks ?? options.ranks,
      ranksPerHost: program.ranksPerHost ?? options.ranksPerHost,
      hosts,
      hostfile,
      env: { ...options.env, ...program.env },
      forwardEnv: [...(options.forwardEnv ?? []), ...(program.forwardEnv ?? [])],
      editEnv: [...(options.editEnv ?? []), ...(program.editEnv ?? [])],
      mapBy: program.mapBy ?? options.mapBy,
      bindTo: program.bindTo ?? options.bindTo,
      cpuSet: program.cpuSet ?? options.cpuSet,
      cwd: program.cwd ?? options.cwd,
      preloadBinary: program.preloadBinary ?? options.preloadBinary,
    };
  });
}

export function resolvePrograms(options: LaunchOptions, preload: Preload, emit: Emit): Program[] {
  const programs = programsOf(options);
  for (const name of new Set(programs.flatMap(({ forwardEnv }) => forwardEnv ?? []))) {
    if (!name.endsWith('*') && process.env[name] === undefined) {
      emit({ type: 'warning', message: `${name} is not set here, so it is not passed to the ranks` });
    }
  }
  for (const path of options.preloadFiles ?? []) preload.add(path);
  return programs.map((program) => {
    const [command = '', ...args] = program.command ?? [];
    const directory = directoryOf(program, Boolean(options.preloadFiles?.length));
    const env = environmentOf(options.withFt === 'ulfm' ? withUlfm(program) : program);
    const common = { env, directory, ...(program.editEnv?.length && { edits: program.editEnv }) };
    if (program.preloadBinary)
      return { argv: [preload.addProgram(command), ...args], ...common, preloaded: true };
    const staysBehind = directory.kind === 'preload' && command.includes('/') && !preload.has(command);
    return { argv: [staysBehind ? absolute(command) : command, ...args], ...common };
  });
}

/** Both Open MPI and the rank's daemon read this variable. */
function withUlfm(program: ProgramOptions): ProgramOptions {
  return { ...program, env: { ...program.env, OMPI_MCA_mpi_ft_enable: '1' } };
}

function environmentOf({ env, forwardEnv = [] }: ProgramOptions): [string, string][] {
  const patterns = [...ALWAYS_FORWARDED, ...forwardEnv];
  const forwarded = Object.entries(exactEnvironment()).filter(([name]) =>
    patterns.some((pattern) => matches(name, pattern)),
  );
  return [...new Map([...forwarded, ...Object.entries(env ?? {})])];
}

function matches(name: string, pattern: string): boolean {
  if (pattern === '*')
    return !NOT_PORTABLE.test(name) && !AGENTS.some(({ hostVariables }) => hostVariables?.includes(name));
  return pattern.endsWith('*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern;
}

function directoryOf({ cwd }: ProgramOptions, hasPreloadedFiles: boolean): Directory {
  try {
    if (cwd !== undefined) return { kind: 'required', path: absolute(cwd), typed: typedName(cwd) };
    if (hasPreloadedFiles) return { kind: 'preload' };
    return { kind: 'inherited', path: exactDirectory(), typed: typedName('.') };
  } catch (error) {
    throw new LaunchError(`cannot find the current directory (${systemCause(error)}): give --wdir`);
  }
}
