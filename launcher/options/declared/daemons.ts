/** The options that say which daemons run a job: those of a DVM, or new ones, and how these are started. */

import {
  CONTACT_FILE,
  choice,
  LIST,
  NON_EMPTY_STRING,
  STRING,
  SWITCH,
  TEXT,
} from '../../../daemon/cli/kinds.ts';
import { LOG_LEVELS, OUTAGE_LIMIT, RADIX, STRATEGY } from '../../../daemon/cli/shared-options.ts';
import * as v from '../../../lib/valibot.ts';
import { plainObject, type Schema } from '../../../lib/validation.ts';
import { AGENTS } from '../../agents/index.ts';
import type { OverlayOptions } from '../launch-options.ts';
import { count, DURATION } from '../values.ts';
import { HOST_OPTIONS } from './hosts.ts';
import type { Section } from './table.ts';

export const DVM_OPTIONS = {
  dvm: {
    names: ['dvm'],
    kind: CONTACT_FILE,
    help: 'Run on the DVM with this contact file; "search" finds your only one',
  },
  detach: {
    names: ['detach'],
    kind: SWITCH,
    help: "Print the job's number, and leave the job to its daemons",
  },
  contactFile: {
    names: ['contact'],
    kind: TEXT,
    placeholder: 'FILE',
    help: 'Without a DVM: write a contact file, by which radixctl finds the job',
  },
  queue: {
    names: ['no-queue'],
    kind: { ...SWITCH, parse: () => false },
    help: 'Fail at once if the slots are taken',
  },
} satisfies Section;

export const REACH_OPTIONS = {
  launcher: {
    names: ['launcher'],
    kind: choice(
      AGENTS.map(({ name }) => name),
      Object.fromEntries(AGENTS.map(({ name, help }) => [name, help])),
    ),
    placeholder: 'KIND',
    help: 'How daemons start',
  },
  sshAgent: { names: ['ssh-agent'], kind: TEXT, placeholder: 'COMMAND', help: 'What to run in place of ssh' },
  sshArgs: {
    names: ['ssh-args'],
    kind: { ...TEXT, schema: STRING },
    placeholder: 'WORDS',
    takesEmpty: true,
    help: "More arguments for it, as in '-i key -p 2222'",
  },
  slurmArgs: {
    names: ['slurm-args'],
    kind: { ...TEXT, schema: STRING },
    placeholder: 'WORDS',
    takesEmpty: true,
    help: 'More options for the srun that starts the daemons',
  },
  launchConcurrency: {
    names: ['launch-concurrency'],
    kind: count(1),
    help: 'Daemons that may be starting at once',
  },
  launchTimeoutMs: {
    names: ['launch-timeout', 'spawn-timeout'],
    kind: DURATION,
    help: 'How long one daemon may take to start',
  },
  remoteNode: {
    names: ['remote-node'],
    kind: TEXT,
    placeholder: 'PATH',
    help: 'Where to look for Node on the hosts first',
  },
  sendNode: {
    names: ['send-node'],
    kind: choice(['auto', 'never']),
    placeholder: 'WHEN',
    help: "Send this machine's Node to hosts that have none: auto (default) or never",
  },
  transport: {
    names: ['transport'],
    kind: choice(['auto', 'tcp', 'ssh'], {
      auto: 'over the network, and inside ssh where that fails (the default)',
      tcp: 'only over the network',
      ssh: 'inside the ssh connections',
    }),
    placeholder: 'KIND',
    help: 'How the daemons talk',
  },
  includeInterfaces: {
    names: ['include-interfaces'],
    kind: LIST,
    help: 'Interfaces or subnets through which hosts join',
  },
  excludeInterfaces: { names: ['exclude-interfaces'], kind: LIST, help: 'Those through which they do not' },
  ports: {
    names: ['ports'],
    kind: TEXT,
    placeholder: 'RANGES',
    help: 'Where daemons listen, as in 5000-5099',
  },
} satisfies Section;

/** The overlay checks the profile's name or the parts. Each part has a flag, declared in KEEPALIVE_OPTIONS. */
const KEEPALIVE = v.union([NON_EMPTY_STRING, plainObject], "a profile's name or an object") as Schema<
  NonNullable<OverlayOptions['keepalive']>
>;

export const OVERLAY_OPTIONS = {
  radix: RADIX,
  strategy: STRATEGY,
  keepalive: { kind: { schema: KEEPALIVE } },
  outageMs: OUTAGE_LIMIT,
} satisfies Section;

export const LOG_OPTIONS = {
  logLevel: {
    names: ['log-level'],
    kind: choice(LOG_LEVELS),
    placeholder: 'LEVEL',
    help: "Show the daemons' logs",
  },
} satisfies Section;

/** A DVM sets these once, for all of its jobs. */
export const DVM_WIDE_OPTIONS = {
  localHosts: HOST_OPTIONS.localHosts,
  ...OVERLAY_OPTIONS,
  ...REACH_OPTIONS,
  ...LOG_OPTIONS,
};
