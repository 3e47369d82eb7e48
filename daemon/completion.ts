export const ZSH_AS_BASH =
  'if [ -n "${ZSH_VERSION-}" ]; then autoload -U +X bashcompinit && bashcompinit; fi';

export function flagOf(name: string): string {
  return name.length === 1 ? `-${name}` : `--${name}`;
}

/** A script for bash, and for zsh through its bash emulation. It starts no process while the user types. */
export function completionScript(command: string, flags: readonly string[]): string {
  return `# Load with: source <(${command} --completion)
${ZSH_AS_BASH}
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
