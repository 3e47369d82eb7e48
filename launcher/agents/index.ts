// The launch agents. To add one, write a file that exports a `LaunchAgent`, and list it here.
import { localAgent } from './local.ts';
import { gridEngineAgent } from './schedulers/grid-engine.ts';
import { lsfAgent } from './schedulers/lsf.ts';
import { pbsAgent } from './schedulers/pbs.ts';
import { slurmAgent } from './schedulers/slurm.ts';
import { sshAgent } from './ssh.ts';

/** In the order that help shows. If several are the default for a job, the last of them is used. */
export const AGENTS = [sshAgent, slurmAgent, pbsAgent, lsfAgent, gridEngineAgent, localAgent] as const;

/** A value of `--launcher`. */
export type AgentName = (typeof AGENTS)[number]['name'];
