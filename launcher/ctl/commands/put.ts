import type { Command } from '../command.ts';
import { asRank } from '../rank.ts';

export const PUT: Command = {
  name: 'put',
  operands: 'KEY VALUE',
  takesText: true,
  summary: "Publish a value under this rank's name",
  details: 'The value is text. Once this returns, it outlives the rank and its host.',
  run: ({ words: [key = '', value] }) => asRank((job) => job.put(key, value)),
};
