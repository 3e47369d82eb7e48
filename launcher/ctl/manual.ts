/** radixctl's help and shell completion, from the list of commands. */
import { completionScript, flagWords } from '../../daemon/cli/completion.ts';
import { type About, flagOf } from '../../daemon/cli/flag.ts';
import { aboutText } from '../../daemon/cli/manual.ts';
import { versionText } from '../../daemon/version.ts';
import type { Command } from './command.ts';
import { groupsOf, OWN_OPTIONS } from './command-line.ts';
import { COMMANDS, SECTIONS } from './commands.ts';
import { table } from './text.ts';

export async function textOf(what: About | undefined, command: Command | undefined): Promise<string> {
  if (command) return helpOn(command);
  if (what === 'help') return overview();
  if (what === 'completion') return completion();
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

function helpOn(command: Command): Promise<string> {
  const { name, operands, summary, details } = command;
  const synopsis = `Usage: radixctl ${name} [options] ${operands}`.trimEnd();
  const usage = `${synopsis}\n\n${summary}.`;
  return aboutText('help', { command: 'radixctl', usage, groups: groupsOf(command), epilogue: details });
}

function completion(): string {
  const first = [...COMMANDS.map(({ name }) => name), flagWords([{ title: '', options: OWN_OPTIONS }])];
  const cases = COMMANDS.map(
    (command) => `    ${command.name}:-*) words='${flagWords(groupsOf(command))}' ;;`,
  );
  const body = `  local word=\${COMP_WORDS[COMP_CWORD]} words=
  case \${COMP_WORDS[1]}:$word in
${cases.join('\n')}
  esac
  [ "$COMP_CWORD" = 1 ] && words='${first.join(' ')}'
  COMPREPLY=($(compgen -W "$words" -- "$word"))`;
  return completionScript('radixctl', body);
}
