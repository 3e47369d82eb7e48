// Finds what only bash understands in a shell command. A POSIX shell such as dash gives much of it another
// meaning, and still exits with 0: `work &> log` starts the work in the background, and empties the log.
//
// This reads quotes, expansions, words and the places where a command begins, and builds no syntax tree. It does
// not look into text that the command hands on, as to `eval` or `sh -c`. The tests compare it with both shells.

/** Builtins and keywords of bash. A POSIX shell says "not found", and goes on with the next command. */
const COMMANDS = new Set(
  '[[ builtin caller compgen coproc declare dirs disown function let mapfile popd pushd readarray select shopt source typeset'.split(
    ' ',
  ),
);

/** Commands that both shells have, with the arguments that only bash's takes. Each argument follows a space. */
const ARGUMENTS = new Map<string, RegExp>([
  ['echo', /^(?: -n)* -(?:[neE]{2,}|[eE])(?= |$)/],
  ['printf', /^ -v(?= )|%-?\d*q|%\(|\\[xuU][\da-fA-F]|\\e/],
  ['read', /^(?: -r)*$| -r?[adeinNstu]/],
  ['set', /(?<= [-+][a-z]*o) pipefail|^ [-+][a-z]*[ET]/],
  ['export', /^ -[fn]/],
  ['exec', /^ -[acl]/],
  ['wait', /^ -[fnp]/],
  ['type', /^ -[afpPt]/],
  ['kill', /^ (?:-s |-)SIG[A-Z]+/],
  ['trap', / (?:ERR|DEBUG|RETURN|SIG[A-Z]+\d?)(?=(?: \w+)*$)/],
  ['ulimit', /^(?: -[HS])* -[HS]?u/],
  ['test', / ==(?= )|^(?: !)? -v(?= \w+$)/],
  ['[', / ==(?= )|^(?: !)? -v(?= \w+ \]$)/],
  // A host may lack the program `time`. If it is given that program's options, the program is meant.
  ['time', /^(?= -p | [^-]|$)/],
]);

/** After these words a command begins. */
const PREFIXES = new Set('! { command do elif else if then until while'.split(' '));

const VARIABLES =
  'S?RANDOM|SECONDS|EPOCH(?:SECONDS|REALTIME)|BASHPID|BASH_[A-Z]+|PIPESTATUS|FUNCNAME|E?UID|HOSTNAME|(?:OS|HOST|MACH)TYPE';
const VARIABLE = new RegExp(`^(?:${VARIABLES})$`);

/** Every command in which the scanner could find anything matches this. Most do not, and so cost little. */
const SUSPECT = new RegExp(
  [
    /[{[(]|\$['"]|&>|\|&|;&|<<<|>&\s*[^\d\s]|>&\s*\d+[^\d\s]|\+=|=~|\/dev\/(?:tcp|udp)\//.source,
    `\\$(?:${VARIABLES})`,
    `\\b(?:${[...COMMANDS, ...ARGUMENTS.keys()].filter((name) => /^\w/.test(name)).join('|')})\\b`,
  ].join('|'),
);

const BLANKS = /(?:[ \t]|\\\n)+|#[^\n]*/y;
const OPERATOR = /&>>?|\|&|;;?&|<<<|[<>]\(|\(\((?=(?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)\))/y;
const REDIRECTION = /(\d*)(<<-?|[<>]&|>[>|]|<>|[<>])[ \t]*/y;
const SEPARATOR = /[;&|\n]/y;
const UNQUOTED_TEXT = /[^ \t\n;&|()<>'"\\$`]+/y;
const QUOTED_TEXT = /'[^']*'?|\\[^]?/y;
const NAME = /[A-Za-z_]\w*/y;
/** A parameter, and what follows it in the expansions that POSIX lacks, such as `${a/b/c}` and `${a:1}`. */
const BASH_EXPANSION = /\{(?:![A-Za-z_]|(?:#?\w+|[@*])(?:[/^,@[]|:[^-=?+]))[^}]*\}?/y;
const ARITHMETIC = /\(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)\)/y;
const BASH_ARITHMETIC = /\*\*|\+\+|--(?!\d)|,|\b\d+#|\[/;
const BRACES = /\{(?:[^{},]*,[^{}]*|(?:-?\d+\.\.-?\d+|[A-Za-z]\.\.[A-Za-z])(?:\.\.-?\d+)?)\}/;

/** Stands for a quoted or expanded part of a word. No command holds it. */
const HIDDEN = '\0';
/** Commands inside commands. What is nested deeper is left to /bin/sh. */
const MAX_NESTING = 100;

interface Word {
  readonly written: string;
  /** The word with `HIDDEN` in place of each part that is quoted or expanded. */
  readonly bare: string;
}

/** Returns the first piece of the command that only bash understands, or undefined if a POSIX shell will do. */
export function bashSyntaxIn(command: string): string | undefined {
  return SUSPECT.test(command) ? new Scanner(command).scan() : undefined;
}

class Scanner {
  readonly #text: string;
  #at = 0;
  #nesting = 0;
  #found: string | undefined;
  /** The delimiters of the here-documents that begin on the next line. */
  readonly #documents: Word[] = [];

  constructor(text: string) {
    this.#text = text;
  }

  scan(): string | undefined {
    this.#commands(undefined);
    return this.#found;
  }

  get #goesOn(): boolean {
    return this.#at < this.#text.length && this.#found === undefined && this.#nesting <= MAX_NESTING;
  }

  #note(piece: string | undefined): void {
    this.#found ??= piece;
  }

  #take(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.#at;
    const match = pattern.exec(this.#text);
    if (match) this.#at = pattern.lastIndex;
    return match;
  }

  #skip(text: string): boolean {
    const isNext = this.#text.startsWith(text, this.#at);
    if (isNext) this.#at += text.length;
    return isNext;
  }

  /** Reads commands up to `closer`, or to the end. */
  #commands(closer: ')' | '`' | undefined): void {
    let words: Word[] = [];
    let openCases = 0;
    const endCommand = (): void => {
      if (words[0]?.bare === 'case') openCases++;
      else if (words[0]?.bare === 'esac') openCases--;
      this.#note(bashCommand(words));
      words = [];
    };
    this.#nesting++;
    while (this.#goesOn) {
      if (this.#take(BLANKS)) continue;
      this.#note(this.#take(OPERATOR)?.[0]);
      if (closer === '`' && this.#skip('`')) break;
      if (this.#skip(')')) {
        // Inside `case` the bracket ends a pattern, which is no command.
        if (openCases > 0 && words[0]?.bare !== 'esac') words = [];
        endCommand();
        if (closer === ')' && openCases <= 0) break;
      } else if (this.#skip('(')) {
        // A word before the bracket is the name of a function that is being defined.
        if (words[0]?.bare !== 'time') words = [];
        endCommand();
        this.#commands(')');
      } else if (this.#take(SEPARATOR)) {
        endCommand();
        if (this.#text[this.#at - 1] === '\n') this.#hereDocuments();
      } else if (!this.#redirection(words, closer)) this.#addWord(words, this.#word(closer));
    }
    endCommand();
    if (this.#nesting <= MAX_NESTING) this.#nesting--;
  }

  /** `words` is the command so far. Assignments and keywords in front of it are left out. */
  #addWord(words: Word[], word: Word): void {
    const { bare, written } = word;
    const next = this.#text[this.#at];
    if (/^\w+\+?=$/.test(bare) && next === '(') this.#note(`${bare}(`);
    if (/^\{\w+\}$/.test(bare) && (next === '<' || next === '>')) this.#note(bare + next);
    if (words.length === 0) {
      this.#note(/^[A-Za-z_]\w*(?:\+|\[[^\]]*\]\+?)=/.exec(bare) ? written : undefined);
      if (PREFIXES.has(bare) || /^[A-Za-z_]\w*=/.test(bare)) return;
    }
    const expandsTilde = /^[A-Za-z_]\w*=~(?:\/|$)/.test(bare) && words[0]?.bare !== 'export';
    if (expandsTilde || BRACES.test(bare) || /\[\^[^[\]]+\]/.test(bare)) this.#note(written);
    words.push(word);
  }

  /** Returns false if no redirection comes next. */
  #redirection(words: readonly Word[], closer: string | undefined): boolean {
    const [, descriptor = '', operator] = this.#take(REDIRECTION) ?? [];
    if (operator === undefined) return false;
    const target = this.#word(closer);
    // A POSIX shell may take a descriptor of two digits for an argument, which is right in `seq 10>file`.
    if (descriptor.length > 1 && (words[0]?.bare ?? 'exec') === 'exec') this.#note(descriptor + operator);
    if (operator.startsWith('<<')) this.#documents.push(target);
    else if (operator === '>&' && !/^(?:\d|-|"?\$\{?\w+\}?"?)$/.test(target.written)) this.#note(operator);
    else this.#note(/^["']?\/dev\/(?:tcp|udp)\//.exec(target.written)?.[0]);
    return true;
  }

  #hereDocuments(): void {
    for (const { written, bare } of this.#documents.splice(0)) {
      const delimiter = written.replace(/["'\\]/g, '');
      while (this.#goesOn) {
        const start = this.#at;
        const line = this.#take(/([^\n]*)\n?/y)?.[1] ?? '';
        if (line.replace(/^\t+/, '') === delimiter) break;
        if (bare.includes(HIDDEN)) continue;
        this.#at = start;
        this.#expandingText('\n');
      }
    }
  }

  #word(closer: string | undefined): Word {
    const start = this.#at;
    let bare = '';
    while (this.#goesOn && !(closer === '`' && this.#text[this.#at] === '`')) {
      const text = this.#take(UNQUOTED_TEXT)?.[0];
      if (text === undefined && !this.#hiddenPart()) break;
      bare += text ?? HIDDEN;
    }
    return { written: this.#text.slice(start, this.#at), bare };
  }

  /** Reads a quoted or expanded part of a word. Returns false if none comes next. */
  #hiddenPart(): boolean {
    this.#note(this.#take(/\$['"]/y)?.[0]);
    if (!this.#skip('"')) return this.#take(QUOTED_TEXT) !== null || this.#expansion();
    this.#expandingText('"');
    return true;
  }

  /** Reads text in which only expansions and backslashes count, up to `closer`. */
  #expandingText(closer: string): void {
    while (this.#goesOn && !this.#skip(closer)) {
      if (!this.#expansion()) this.#take(/[^\\$`"}\n]+|\\?[^]/y);
    }
  }

  /** Returns false if no expansion comes next. */
  #expansion(): boolean {
    if (this.#skip('`')) this.#commands('`');
    else if (this.#skip('$')) this.#afterDollar();
    else return false;
    return true;
  }

  #afterDollar(): void {
    const piece = this.#take(BASH_EXPANSION) ?? this.#take(/\[[^\]]*\]|\([ \t]*<(?=[^<>()|;&]*\))/y);
    if (piece) return this.#note(`$${piece[0]}`);
    const arithmetic = this.#take(ARITHMETIC)?.[0];
    if (arithmetic) {
      if (BASH_ARITHMETIC.test(arithmetic.replace(/\$\([^()]*\)|\$\{[^{}]*\}/g, '')))
        this.#note(`$${arithmetic}`);
      for (const [name] of arithmetic.matchAll(/\w+/g)) this.#variable(name);
    } else if (this.#skip('(')) this.#commands(')');
    else if (this.#take(/\{#?/y)) {
      this.#variable(this.#take(NAME)?.[0]);
      this.#nesting++;
      this.#expandingText('}');
      if (this.#nesting <= MAX_NESTING) this.#nesting--;
    } else if (!this.#skip('$')) this.#variable(this.#take(NAME)?.[0]);
  }

  #variable(name: string | undefined): void {
    if (name === undefined || !VARIABLE.test(name)) return;
    // A command that sets the variable means its own, unless it seeds bash's numbers or resets bash's clock.
    const isOwn = name !== 'RANDOM' && new RegExp(`\\b${name}=(?!0\\b)|\\bfor ${name} `).test(this.#text);
    if (!isOwn) this.#note(`$${name}`);
  }
}

function bashCommand([name, ...rest]: readonly Word[]): string | undefined {
  if (name === undefined) return undefined;
  if (COMMANDS.has(name.bare)) return name.bare;
  const pattern = ARGUMENTS.get(name.bare);
  if (!pattern) return undefined;
  const texts = rest.map(({ written }) => ` ${written.replace(/["']/g, '').replace(/\s/g, HIDDEN)}`);
  // Only printf's first argument is its format.
  const isFormat = name.bare === 'printf' && texts[0] !== ' -v';
  const [piece] = pattern.exec((isFormat ? texts.slice(0, 1) : texts).join('')) ?? [];
  return piece === undefined ? undefined : `${name.bare} ${piece.trim()}`.trim();
}
