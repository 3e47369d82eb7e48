/** Completion scripts for bash, and for zsh through its bash emulation. They start no process while the user types. */
import { type FlagGroup, flagOf, flagsIn } from './flag.ts';

/** Returns every spelling of the flags that the help shows, with spaces between them. */
export function flagWords(groups: readonly FlagGroup[]): string {
  const shown = flagsIn(groups).filter(({ help }) => help !== undefined);
  return shown.flatMap(({ names }) => names.map(flagOf)).join(' ');
}

/** `body` is the body of the shell function that fills COMPREPLY. */
export function completionScript(command: string, body: string): string {
  return `# Load with: source <(${command} --completion)
if [ -n "\${ZSH_VERSION-}" ]; then autoload -U +X bashcompinit && bashcompinit; fi
_${command}() {
${body}
}
complete -o default -o bashdefault -F _${command} ${command}
`;
}

/** Returns the script for a command that has flags and no subcommands. */
export function flagCompletion(command: string, groups: readonly FlagGroup[]): string {
  const body = `  local word=\${COMP_WORDS[COMP_CWORD]}
  case $word in
    -*) COMPREPLY=($(compgen -W '${flagWords(groups)}' -- "$word")) ;;
    *) COMPREPLY=() ;;
  esac`;
  return completionScript(command, body);
}
