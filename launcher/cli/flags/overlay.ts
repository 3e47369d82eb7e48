import type { Keepalive } from '../../../lib/overlay/link/keepalive.ts';
import { parseCount, parseDurationMs } from '../../options/values.ts';
import { type Apply, choice, count, type Draft, duration, fixed, list, text } from '../draft.ts';
import type { OptionGroup } from '../scan.ts';

function keepalive(name: keyof Keepalive, parse: (value: string, flag: string) => number): Apply {
  return ({ options }, { value, flag }) => {
    options.keepalive = { ...(options.keepalive as Partial<Keepalive>), [name]: parse(value, flag) };
  };
}

/** Any time up to 0 means the same: no keepalives. */
function parseKeepaliveTime(value: string, flag: string): number {
  const ms = parseDurationMs(value.replace(/^-/, ''), flag);
  return value.startsWith('-') ? 0 : ms;
}

export const REACH_FLAGS: OptionGroup<Draft> = {
  title: 'Reaching hosts',
  options: [
    {
      names: ['launcher'],
      values: ['KIND'],
      help: 'How daemons start: ssh, slurm (the default in an allocation) or local',
      apply: choice('launcher', ['ssh', 'slurm', 'local']),
    },
    {
      names: ['ssh-agent'],
      values: ['COMMAND'],
      help: 'What to run in place of ssh',
      apply: text('sshAgent'),
    },
    {
      names: ['ssh-args'],
      values: ['WORDS'],
      help: "More arguments for it, as in '-i key -p 2222'",
      takesEmpty: true,
      apply: text('sshArgs'),
    },
    {
      names: ['launch-concurrency'],
      values: ['N'],
      help: 'Daemons that may be starting at once',
      apply: count('launchConcurrency'),
    },
    {
      names: ['launch-timeout', 'spawn-timeout'],
      values: ['D'],
      help: 'How long one daemon may take to start',
      apply: duration('launchTimeoutMs'),
    },
    {
      names: ['remote-node'],
      values: ['PATH'],
      help: 'Where to look for Node on the hosts first',
      apply: text('remoteNode'),
    },
    {
      names: ['include-interfaces'],
      values: ['LIST'],
      help: 'Interfaces or subnets through which hosts join',
      apply: list('includeInterfaces'),
    },
    {
      names: ['exclude-interfaces'],
      values: ['LIST'],
      help: 'Those through which they do not',
      apply: list('excludeInterfaces'),
    },
    {
      names: ['ports'],
      values: ['RANGES'],
      help: 'Where daemons listen, as in 5000-5099',
      apply: text('ports'),
    },
  ],
};

export const OVERLAY_FLAGS: OptionGroup<Draft> = {
  title: 'Overlay',
  options: [
    {
      names: ['radix'],
      values: ['K'],
      help: 'Children for each daemon in the tree (64)',
      apply: count('radix', 2),
    },
    {
      names: ['strategy'],
      values: ['NAME'],
      help: 'How messages survive a repair: ack (default) or ring',
      apply: choice('strategy', ['ack', 'ring']),
    },
    {
      names: ['keepalive-time'],
      values: ['D'],
      help: 'Silence before the first probe (5s). 0 turns keepalives off',
      apply: keepalive('timeMs', parseKeepaliveTime),
    },
    {
      names: ['keepalive-interval'],
      values: ['D'],
      help: 'Time between probes (3s)',
      apply: keepalive('intervalMs', parseDurationMs),
    },
    {
      names: ['keepalive-probes'],
      values: ['N'],
      help: 'Missed probes that make a daemon dead (5)',
      apply: keepalive('probes', parseCount),
    },
    {
      names: ['log-level'],
      values: ['LEVEL'],
      help: "Show the daemons' logs: debug, info, warn or error",
      apply: choice('logLevel', ['debug', 'info', 'warn', 'error']),
    },
    { names: ['v', 'verbose'], apply: fixed('logLevel', 'info') },
    { names: ['debug-daemons'], apply: fixed('logLevel', 'debug') },
  ],
};
