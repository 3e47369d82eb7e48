import type { Argv } from 'yargs';
import { DVM_COMMANDS, flagsOf } from './dvm/main.ts';

export function completionCommand(parser: Argv): Argv {
  return parser.command('completion', 'Print a completion script for bash and zsh', {}, () => {
    process.stdout.write(script());
  });
}

/** It starts no process while the user types. */
function script(): string {
  const names = [...DVM_COMMANDS.map(({ name }) => name), 'fence', 'put', 'get', 'sim', 'completion'];
  const cases = DVM_COMMANDS.map(
    (command) => `    ${command.name}:-*) words='${flagsOf(command).join(' ')}' ;;`,
  );
  return `# Load with: source <(radixctl completion)
if [ -n "\${ZSH_VERSION-}" ]; then autoload -U +X bashcompinit && bashcompinit; fi
_radixctl() {
  local word=\${COMP_WORDS[COMP_CWORD]} words=
  case \${COMP_WORDS[1]}:$word in
${cases.join('\n')}
  esac
  [ "$COMP_CWORD" = 1 ] && words='${names.join(' ')}'
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -o bashdefault -F _radixctl radixctl
`;
}
