/** Help and shell completion, from the table of commands. */
import { flagOf, ZSH_AS_BASH } from '../../daemon/completion.ts';
import { versionText } from '../../daemon/version.ts';
import type { Draft } from '../cli/draft.ts';
import type { Command } from './command.ts';
import { groupsOf, OWN_OPTIONS } from './command-line.ts';
import { COMMANDS, SECTIONS } from './commands.ts';
import { table } from './text.ts';

export async function textOf(what: Draft['shows'], command: Command | undefined): Promise<string> {
  if (command) return helpOn(command);
  if (what === 'help') return overview();
  if (what === 'completion') return completionScript();
  return versionText('radixctl');
}

function overview(): string {
  const section = (title: string, rows: string[][]): string =>
    [`${title}:`, ...table(rows.map((row) => ['', ...row]))].join('\n');
  const parts = [
    'Usage: radixctl COMMAND [options]',
    ...SECTIONS.map(({ title, commands }) =>
      section(
        title,
        commands.map(({ name, operands, summary }) => [`${name} ${operands}`, summary]),
      ),
    ),
    section(
      'Options',
      OWN_OPTIONS.map(({ names, help = '' }) => [names.map(flagOf).join(', '), help]),
    ),
    'radixctl COMMAND --help tells more of each.\n',
  ];
  return parts.join('\n\n');
}

async function helpOn(command: Command): Promise<string> {
  const { name, operands, summary, details } = command;
  const { helpText } = await import('../../daemon/help.ts');
  const synopsis = `Usage: radixctl ${name} [options] ${operands}`.trimEnd();
  const usage = `${synopsis}\n\n${summary}.`;
  return helpText({ command: 'radixctl', usage, groups: groupsOf(command), epilogue: details });
}

/** It starts no process while the user types. */
function completionScript(): string {
  const first = [
    ...COMMANDS.map(({ name }) => name),
    ...OWN_OPTIONS.flatMap(({ names }) => names.map(flagOf)),
  ];
  const cases = COMMANDS.map((command) => {
    const shown = groupsOf(command).flatMap(({ options }) => options.filter(({ help }) => help));
    return `    ${command.name}:-*) words='${shown.flatMap(({ names }) => names.map(flagOf)).join(' ')}' ;;`;
  });
  return `# Load with: source <(radixctl --completion)
${ZSH_AS_BASH}
_radixctl() {
  local word=\${COMP_WORDS[COMP_CWORD]} words=
  case \${COMP_WORDS[1]}:$word in
${cases.join('\n')}
  esac
  [ "$COMP_CWORD" = 1 ] && words='${first.join(' ')}'
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -o bashdefault -F _radixctl radixctl
`;
}
