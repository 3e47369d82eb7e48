// The host sources. To add one, write a file that exports a `HostSource`, and list it here.
import { dvmSource } from './dvm.ts';
import { gridEngineSource } from './grid-engine.ts';
import { hostOptionSource } from './host-option.ts';
import { hostfileSource } from './hostfile.ts';
import { localHostsSource } from './local-hosts.ts';
import { lsfSource } from './lsf.ts';
import { pbsSource } from './pbs.ts';
import { slurmSource } from './slurm.ts';
import type { HostSource } from './source.ts';

export const HOST_SOURCES: readonly HostSource[] = [
  dvmSource,
  localHostsSource,
  slurmSource,
  pbsSource,
  lsfSource,
  gridEngineSource,
  hostfileSource,
  hostOptionSource,
];
