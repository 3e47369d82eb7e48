// Finds the declarations that a user of the package can reach, in the .d.ts files that tsc wrote.
// tsc starts each declaration in the first column and indents the rest, so this needs no parser.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const DECLARATION = /^(?:export )?(?:declare )?(?:abstract )?(?:class|interface|type|function|const) (\w+)/;
const LINK = /^(import|export)(?: type)? (?:\{(.*)\}|\*(?: as (\w+))?) from ['"](.+)['"]/;

/** Names that are used: not those of strings, of properties or of parameters. */
function namesIn(text) {
  const bare = text
    .replace(/'[^']*'|"[^"]*"/g, '')
    .replace(/\w+\??:(?<=[({;,\n]\s*(?:readonly )?\w+\??:)/g, '');
  return bare.match(/(?<![.\w])[A-Za-z_]\w*(?:\.\w+)?/g) ?? [];
}

function readModule(path) {
  const module = { path, declared: new Map(), linked: new Map(), exported: [], stars: [] };
  const source = readFileSync(path, 'utf8').replace(/^ *\/\*[^]*?\*\/\n|^ *#private;\n/gm, '');
  for (const statement of source.trim().split(/\n(?=[a-z])/)) {
    const [, verb, list, namespace, from] = LINK.exec(statement) ?? [];
    const name = DECLARATION.exec(statement)?.[1];
    if (name) {
      module.declared.set(name, [...(module.declared.get(name) ?? []), statement]);
      if (statement.startsWith('export')) module.exported.push(name);
    }
    if (!from?.startsWith('.')) continue;
    const target = declarationFile(join(dirname(path), from));
    if (namespace) module.linked.set(namespace, { target });
    else if (list === undefined) module.stars.push(target);
    for (const [, theirs, ours = theirs] of list?.matchAll(/(?:type )?(\w+)(?: as (\w+))?/g) ?? []) {
      module.linked.set(ours, { target, name: theirs });
      if (verb === 'export') module.exported.push(ours);
    }
  }
  return module;
}

/** Without the line breaks that comments leave, and with a long union's members on lines of their own. */
function tidy(text) {
  const joined = text.replace(/^(export )?(declare )?/gm, '').replace(/ \n|\n (?=\|)/g, ' ');
  return /^type .{110}/.test(joined) ? joined.replaceAll(" | '", "\n    | '") : joined;
}

function declarationFile(path) {
  return path.replace(/\.[jt]s$/, '.d.ts');
}

export class Declarations {
  #modules = new Map();
  /** By name and file: the text, and whether an entry exports it. */
  reached = new Map();

  /** Takes in an entry point, and gives the names that it exports. */
  enter(entry) {
    const module = this.#module(declarationFile(entry));
    const names = [module, ...module.stars.map((path) => this.#module(path))].flatMap((owner) =>
      owner.exported.map((name) => {
        this.#reach(owner, name).exported = true;
        return name;
      }),
    );
    return names.sort((a, b) => (a < b ? -1 : 1));
  }

  /** Takes in one declaration, which is no export of the package. */
  reach(path, name) {
    this.#reach(this.#module(declarationFile(path)), name);
  }

  #module(path) {
    if (!this.#modules.has(path)) this.#modules.set(path, readModule(path));
    return this.#modules.get(path);
  }

  #reach(module, dotted) {
    const [name, member] = dotted.split('.');
    const link = module.linked.get(name);
    if (link) return this.#reach(this.#module(link.target), link.name ?? member ?? '');
    if (!module.declared.has(name)) return undefined;
    const key = `${name} ${module.path}`;
    if (!this.reached.has(key)) {
      const text = module.declared.get(name).join('\n');
      this.reached.set(key, { name, text: tidy(text), exported: false });
      for (const used of namesIn(text)) this.#reach(module, used);
    }
    return this.reached.get(key);
  }
}
