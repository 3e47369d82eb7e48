/** prterun's flags that are other words for radixrun's own, or ask for what it does in any case. */
import { quote } from '../../../daemon/cli/kinds.ts';
import { LaunchError } from '../../errors.ts';
import { type Apply, fixed, ignored, type LaunchFlag } from '../draft.ts';

const RELAYED_SIGNALS = ['INT', 'TERM', 'HUP', 'QUIT', 'USR1', 'USR2', 'TSTP', 'CONT'];

const checkRelayed: Apply = (_draft, { flag, value }) => {
  const other = value
    .split(',')
    .find((name) => !RELAYED_SIGNALS.includes(name.toUpperCase().replace(/^SIG/, '')));
  if (other !== undefined)
    throw new LaunchError(
      `${flag} cannot take ${quote(other)}: ${RELAYED_SIGNALS.join(', ')} always reach the ranks, and no others`,
    );
};

export const PRTERUN_FLAGS: readonly LaunchFlag[] = [
  {
    names: ['app'],
    values: ['FILE'],
    help: 'Read the programs, with their options, from the lines of FILE',
    apply: (draft, { value }) => void (draft.programFile = value),
  },
  { names: ['report-pid'], values: ['FILE'], apply: (draft, { value }) => void (draft.pidFile = value) },
  { names: ['enable-recovery'], apply: ({ options }) => void (options.onFailure ??= 'continue') },
  { names: ['continuous'], apply: fixed('onFailure', 'restart') },
  { names: ['debug-daemons-file', 'leave-session-attached'], apply: fixed('logLevel', 'debug') },
  { names: ['forward-signals'], values: ['LIST'], apply: checkRelayed },
  { names: ['personality'], values: ['NAME'], apply: ignored },
  { names: ['allow-run-as-root'], help: 'Accepted, and not needed', apply: ignored },
  {
    names: [
      'show-progress',
      'noprefix',
      'hetero-nodes',
      'novm',
      'fwd-mpirun-port',
      'do-not-resolve',
      'report-child-jobs-separately',
    ],
    apply: ignored,
  },
];
