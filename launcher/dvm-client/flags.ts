import { type Draft, fixed, set } from '../cli/draft.ts';
import type { OptionGroup } from '../cli/scan.ts';

export const DVM_FLAGS: OptionGroup<Draft> = {
  title: 'On daemons that stay (see radixctl start)',
  options: [
    {
      names: ['dvm'],
      values: ['FILE'],
      help: 'Run on the DVM with this contact file; "search" finds your only one',
      // prterun writes file:PATH.
      apply: set('dvm', (value) => value.replace(/^file:(?=.)/, '')),
    },
    {
      names: ['detach'],
      help: "Print the job's number, and leave it to the DVM",
      apply: fixed('detach', true),
    },
    { names: ['no-queue'], help: 'Fail at once if the slots are taken', apply: fixed('queue', false) },
  ],
};
