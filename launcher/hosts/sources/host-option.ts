import { parseHostOption } from '../names.ts';
import type { ProgramHostSource } from './source.ts';

/** `--host LIST`. */
export const hostOptionSource: ProgramHostSource = {
  name: 'host',
  scope: 'program',
  precedence: 20,
  defaultSlots: 1,
  read: ({ hosts }) =>
    hosts === undefined
      ? undefined
      : { entries: parseHostOption('--host', hosts), description: 'those of --host' },
};
