import { LaunchError } from '../../errors.ts';
import { RECOVERY_RUNTIME_OPTIONS } from '../../recovery/flags.ts';
import { parseBoolean, parseCount, parseDirective, quote } from '../../options/values.ts';
import {
  type Apply,
  type Draft,
  duration,
  fixed,
  ignored,
  list,
  type RuntimeOptions,
  set,
} from '../draft.ts';
import type { OptionGroup } from '../scan.ts';

export function setVariable({ program }: Draft, name: string, value: string): void {
  program.env = { ...program.env, [name]: value };
}

const exportVariable: Apply = (draft, { flag, value: word }) => {
  const [, name = '', value] = /^([^=]*)(?:=(.*))?$/s.exec(word) ?? [];
  if (name === '' || name.slice(0, value === undefined ? -1 : undefined).includes('*')) {
    throw new LaunchError(`${flag} takes NAME, NAME=value or PREFIX*, not ${quote(word)}`);
  }
  if (value === undefined) draft.program.forwardEnv = [...(draft.program.forwardEnv ?? []), name];
  else setVariable(draft, name, value);
};

const RUNTIME_OPTIONS: RuntimeOptions = {
  ...RECOVERY_RUNTIME_OPTIONS,
  'fwd-environment': set('forwardEnv', (value, flag) => (parseBoolean(value || 'true', flag) ? ['*'] : [])),
  donotlaunch: set('doNotLaunch', (value, flag) => parseBoolean(value || 'true', flag)),
  timeout: duration('timeoutMs'),
  'spawn-timeout': duration('launchTimeoutMs'),
  'show-progress': ignored,
};

const applyRuntimeOptions: Apply = (draft, { flag, value: words }) => {
  for (const word of words.split(',')) {
    const { name, value = '' } = parseDirective(word, flag, Object.keys(RUNTIME_OPTIONS));
    RUNTIME_OPTIONS[name]?.(draft, { flag: `${flag} ${name}`, value, second: '' });
  }
};

const chooseReader: Apply = ({ options }, { flag, value }) => {
  const word = value.toLowerCase();
  options.stdin = word === 'none' ? 'ignore' : 'inherit';
  if (word === 'all') options.stdinTo = word;
  else if (word !== 'none') options.stdinTo = parseCount(value, `${flag}, unless it is all or none,`, 0);
};

export const RANK_FLAGS: OptionGroup<Draft> = {
  title: 'What the ranks get',
  options: [
    {
      names: ['x', 'export', 'set-env'],
      values: ['VAR'],
      help: "Pass on NAME or all of 'PREFIX*', or set NAME=value",
      apply: exportVariable,
    },
    {
      names: ['wdir', 'wd'],
      values: ['DIR'],
      help: 'Start the ranks in DIR. By default, in this directory',
      apply({ program }, { value }) {
        program.cwd = value;
      },
    },
    {
      names: ['preload-files'],
      values: ['LIST'],
      help: 'Send files to the hosts, and start the ranks among them',
      apply: list('preloadFiles'),
    },
    {
      names: ['s', 'preload-binary'],
      help: 'Send the program to the hosts',
      apply({ program }) {
        program.preloadBinary = true;
      },
    },
    {
      names: ['stdin'],
      values: ['WHO'],
      help: 'Who reads standard input: a rank (0), all or none',
      apply: chooseReader,
    },
    {
      names: ['line-buffered'],
      help: 'Make C and Python write each line as it ends, as they do on a terminal',
      apply: fixed('lineBuffered', true),
    },
    {
      names: ['runtime-options', 'rtos'],
      values: ['LIST'],
      help: 'fwd-environment passes on all variables; also recoverable, continuous, autorestart, max-restarts=N',
      apply: applyRuntimeOptions,
    },
  ],
};
