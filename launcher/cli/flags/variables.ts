/** prterun's flags that change a variable from the value that it has on each host. */
import { quote } from '../../../daemon/cli/kinds.ts';
import { LaunchError } from '../../errors.ts';
import type { VariableEdit } from '../../options/launch-options.ts';
import { type Apply, type Draft, ignored, type LaunchFlag } from '../draft.ts';

function edit({ program }: Draft, ...edits: VariableEdit[]): void {
  program.editEnv = [...(program.editEnv ?? []), ...edits];
}

/** `PATH[:]` names the variable and what goes between its parts. */
function extend(action: 'prepend' | 'append'): Apply {
  return (draft, { flag, value: word, second: value }) => {
    const [, name, separator] = /^([^=[\]]+)(?:\[(.)\])?$/s.exec(word) ?? [];
    if (name === undefined)
      throw new LaunchError(`${flag} takes NAME[separator] and a value, not ${quote(word)}`);
    edit(draft, { action, name, value, separator });
  };
}

const prefix: Apply = (draft, { value }) => {
  const folder = value.replace(/\/+$/, '');
  edit(
    draft,
    { action: 'prepend', name: 'PATH', value: `${folder}/bin` },
    { action: 'prepend', name: 'LD_LIBRARY_PATH', value: `${folder}/lib` },
  );
};

export const VARIABLE_FLAGS: readonly LaunchFlag[] = [
  {
    names: ['prefix'],
    values: ['DIR'],
    help: "Put DIR/bin and DIR/lib first in the ranks' PATH and LD_LIBRARY_PATH",
    apply: prefix,
  },
  {
    names: ['prepend-env'],
    values: ['NAME', 'VALUE'],
    help: "Put VALUE in front of a host's own, as in PATH. Also --append-env",
    apply: extend('prepend'),
  },
  { names: ['append-env'], values: ['NAME', 'VALUE'], apply: extend('append') },
  {
    names: ['unset-env'],
    values: ['NAME'],
    help: "Take NAME, or all of 'PREFIX*', from the ranks",
    apply: (draft, { value }) => edit(draft, { action: 'unset', name: value }),
  },
  {
    names: ['path'],
    values: ['DIRS'],
    apply: (draft, { value }) => edit(draft, { action: 'prepend', name: 'PATH', value }),
  },
  {
    names: ['app-pmix-prefix'],
    values: ['DIR'],
    apply: (draft, { value }) =>
      edit(draft, { action: 'prepend', name: 'LD_LIBRARY_PATH', value: `${value}/lib` }),
  },
  // These are about the PMIx library of prterun's daemons. radixrun's need none.
  { names: ['pmix-prefix'], values: ['DIR'], apply: ignored },
  { names: ['no-app-prefix'], apply: ignored },
  {
    names: ['tmpdir'],
    values: ['DIR'],
    apply: ({ options }, { value }) => void (options.env = { ...options.env, TMPDIR: value }),
  },
];
