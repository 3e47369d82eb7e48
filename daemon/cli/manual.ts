import { versionText } from '../version.ts';
import { flagCompletion } from './completion.ts';
import type { About, FlagGroup } from './flag.ts';

/** All that a command says of itself. */
export interface Manual {
  readonly command: string;
  readonly usage: string;
  readonly groups: readonly FlagGroup[];
  readonly epilogue: string;
}

export async function aboutText(what: About, { command, usage, groups, epilogue }: Manual): Promise<string> {
  if (what === 'version') return versionText(command);
  if (what === 'completion') return flagCompletion(command, groups);
  const { layOutHelp } = await import('./help.ts');
  return `${await layOutHelp(usage, groups)}\n\n${epilogue}\n`;
}
