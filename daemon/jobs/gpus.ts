// Finds the GPUs that this daemon may use, and names some of them to a rank.

import { existsSync } from 'node:fs';
import type { Environment } from './environment.ts';
import { PROCESS_LIMITS } from './limits.ts';
import { runTool } from './tools.ts';

export interface Gpus {
  /** The variable through which a rank is given some of them. */
  readonly variable: string;
  /** What each is called in that variable. */
  readonly names: readonly string[];
  /** What else must be set or removed for the names to mean what they meant here. */
  readonly with: Environment;
}

const CUDA = 'CUDA_VISIBLE_DEVICES';
const ROCR = 'ROCR_VISIBLE_DEVICES';
const HIP = 'HIP_VISIBLE_DEVICES';

/** AMD's runtime applies these two to what ROCR has left, so numbers in them would no longer fit. */
const AFTER_ROCR = { [HIP]: undefined, [CUDA]: undefined };

let found: Promise<Gpus> | undefined;

/** They are looked for once, when they are first needed. */
export function gpusOfMachine(): Promise<Gpus> {
  return (found ??= findGpus(process.env, existsSync('/dev/kfd')));
}

export async function countGpus(): Promise<number> {
  return (await gpusOfMachine()).names.length;
}

/** `hasAmdDriver` decides between the variables, because Slurm sets those of all makers unless it is told otherwise. */
export async function findGpus(env: Environment, hasAmdDriver: boolean): Promise<Gpus> {
  const variable = (hasAmdDriver ? [ROCR, HIP, CUDA] : [CUDA, ROCR, HIP]).find(
    (name) => env[name] !== undefined,
  );
  if (variable !== undefined)
    return { variable, names: namesIn(env[variable] ?? ''), with: variable === ROCR ? AFTER_ROCR : {} };
  const ask = async (...argv: [string, ...string[]]): Promise<string> =>
    (await runTool(argv, env, PROCESS_LIMITS.gpuToolMs))?.stdout ?? '';
  const nvidia = nvidiaGpusIn(await ask('nvidia-smi', '-L'));
  // CUDA's own order puts the fastest first, and nvidia-smi's follows the bus.
  if (nvidia.length > 0) return { variable: CUDA, names: nvidia, with: { CUDA_DEVICE_ORDER: 'PCI_BUS_ID' } };
  const amd = amdGpusIn(await ask('rocm-smi', '--showid'));
  const isAmd = amd.length > 0 || hasAmdDriver;
  return isAmd ? { variable: ROCR, names: amd, with: AFTER_ROCR } : { variable: CUDA, names: [], with: {} };
}

/** A place past those that were found comes from `gpus=`, and stands for the GPU of that number. */
export function namesOf({ names }: Gpus, places: readonly number[]): string[] {
  const unlisted: string[] = [];
  const needed = Math.max(...places) + 1 - names.length;
  for (let number = 0; unlisted.length < needed; number++)
    if (!names.includes(`${number}`)) unlisted.push(`${number}`);
  return places.map((place) => names[place] ?? (unlisted[place - names.length] as string));
}

/** The runtimes read such a list up to its first entry that is no device, such as -1 or Slurm's NoDevFiles. */
function namesIn(list: string): string[] {
  const entries = list.split(',').map((entry) => entry.trim());
  const end = entries.findIndex((entry) => !/^(?:\d+|(?:GPU|MIG)-\S+)$/.test(entry));
  return [...new Set(end < 0 ? entries : entries.slice(0, end))];
}

/** A GPU that is split into MIG devices can be used only through those, which have no numbers. */
function nvidiaGpusIn(listing: string): string[] {
  return listing.split(/^(?=GPU \d+:)/m).flatMap((block) => {
    const number = /^GPU (\d+):/.exec(block)?.[1];
    const parts = Array.from(block.matchAll(/\(UUID: (MIG-[^)\s]+)\)/g), ([, uuid]) => uuid as string);
    return parts.length > 0 ? parts : (number ?? []);
  });
}

function amdGpusIn(listing: string): string[] {
  return [...new Set(Array.from(listing.matchAll(/^GPU\[(\d+)\]/gm), ([, number]) => number as string))];
}
