/** The flags for what the ranks get: the declared ones, and those of prterun that set several options. */
import type { FlagGroup } from '../../../daemon/cli/flag.ts';
import { quote, readValue } from '../../../daemon/cli/kinds.ts';
import { LaunchError } from '../../errors.ts';
import { RANK_OPTIONS } from '../../options/declared/ranks.ts';
import { count, parseBoolean, parseDirective } from '../../options/values.ts';
import { type Apply, type Draft, declaredFlags, ignored, type LaunchFlag, sameAs, set } from '../draft.ts';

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

/** A word of --runtime-options that has no `=value` is switched on. */
function isOn(value: string, flag: string): boolean {
  return parseBoolean(value || 'true', flag);
}

const restartRanks: Apply = ({ options }, { flag, value }) => {
  if (isOn(value, flag)) options.onFailure = 'restart';
};

const RUNTIME_OPTIONS: Readonly<Record<string, Apply>> = {
  recoverable({ options }, { flag, value }) {
    if (isOn(value, flag)) options.onFailure ??= 'continue';
  },
  continuous: restartRanks,
  autorestart: restartRanks,
  'max-restarts': sameAs('maxRestarts'),
  'fwd-environment': set('forwardEnv', (value, flag) => (isOn(value, flag) ? ['*'] : [])),
  donotlaunch: set('doNotLaunch', isOn),
  timeout: sameAs('timeoutMs'),
  'spawn-timeout': sameAs('launchTimeoutMs'),
  'report-state-on-timeout': set('reportStateOnTimeout', isOn),
  'get-stack-traces': set('getStackTraces', isOn),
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
  else if (word !== 'none')
    options.stdinTo = readValue(count(0), value, `${flag}, unless it is all or none,`);
};

export const RANK_FLAGS: FlagGroup<LaunchFlag> = {
  title: 'What the ranks get',
  options: [
    {
      names: ['x', 'export', 'set-env'],
      values: ['VAR'],
      help: "Pass on NAME or all of 'PREFIX*', or set NAME=value",
      apply: exportVariable,
    },
    ...declaredFlags(RANK_OPTIONS),
    {
      names: ['stdin'],
      values: ['WHO'],
      help: 'Who reads standard input: a rank (0), all or none',
      apply: chooseReader,
    },
    {
      names: ['runtime-options', 'rtos'],
      values: ['LIST'],
      help: 'fwd-environment passes on all variables; also recoverable, continuous, autorestart, max-restarts=N',
      apply: applyRuntimeOptions,
    },
  ],
};
