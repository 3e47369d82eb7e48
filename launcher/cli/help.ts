/** Help and shell completion, from the option tables. Load this file only when asked: yargs takes long to load. */
import yargs, { type Argv } from 'yargs';
import { flagOf, type Option, type OptionGroup } from './scan.ts';

export interface Manual<T> {
  readonly command: string;
  readonly usage: string;
  readonly groups: readonly OptionGroup<T>[];
  readonly epilogue: string;
}

const HELP_COLUMNS = 100;

export async function helpText<T>(manual: Manual<T>): Promise<string> {
  const parser = parserFor(manual).usage(manual.usage);
  for (const { title, options } of manual.groups) {
    for (const { names, values = [], help } of options.filter(isShown)) {
      // yargs has no placeholders for values, so they ride on the name.
      const key = [names.find((name) => name.length > 1), ...values].join(' ');
      const alias = names.filter((name) => name.length === 1);
      parser.option(key, { alias, describe: help, group: `${title}:` });
    }
  }
  return `${await parser.wrap(HELP_COLUMNS).getHelp()}\n\n${manual.epilogue}\n`;
}

/** A script for bash, and for zsh through its bash emulation. It starts no process while the user types. */
export function completionScript<T>({ command, groups }: Manual<T>): string {
  const flags = groups.flatMap((group) =>
    group.options.filter(isShown).flatMap(({ names }) => names.map(flagOf)),
  );
  return `# Load with: source <(${command} --completion)
if [ -n "\${ZSH_VERSION-}" ]; then autoload -U +X bashcompinit && bashcompinit; fi
_${command}() {
  local word=\${COMP_WORDS[COMP_CWORD]}
  case $word in
    -*) COMPREPLY=($(compgen -W '${flags.join(' ')}' -- "$word")) ;;
    *) COMPREPLY=() ;;
  esac
}
complete -o default -o bashdefault -F _${command} ${command}
`;
}

function parserFor<T>(manual: Manual<T>): Argv {
  return yargs([]).scriptName(manual.command).help(false).version(false).detectLocale(false);
}

function isShown<T>(option: Option<T>): boolean {
  return option.help !== undefined;
}
