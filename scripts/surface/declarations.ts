// Finds the declarations that a user of the package can reach, in the .d.ts files that tsc wrote.
// tsc starts each declaration in the first column and indents the rest, so this needs no parser.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const DECLARATION = /^(?:export )?(?:declare )?(?:abstract )?(?:class|interface|type|function|const) (\w+)/;
const LINK = /^(import|export)(?: type)? (?:\{(.*)\}|\*(?: as (\w+))?) from ['"](.+)['"]/;

/** What one .d.ts file declares, imports and exports. */
interface DeclarationModule {
  readonly path: string;
  /** The statements that declare each name. */
  readonly declared: Map<string, string[]>;
  /** Where each imported or re-exported name comes from. A namespace import has no `name`. */
  readonly linked: Map<string, { readonly target: string; readonly name?: string }>;
  readonly exported: string[];
  /** The files of `export * from`. */
  readonly stars: string[];
}

interface ReachedDeclaration {
  readonly name: string;
  readonly text: string;
  /** Whether an entry point exports it. */
  exported: boolean;
}

/** The names that a declaration refers to. Strings, and the names of properties and parameters, are left out. */
function namesIn(text: string): string[] {
  const bare = text
    .replace(/'[^']*'|"[^"]*"/g, '')
    .replace(/\w+\??:(?<=[({;,\n]\s*(?:readonly )?\w+\??:)/g, '');
  return bare.match(/(?<![.\w])[A-Za-z_]\w*(?:\.\w+)?/g) ?? [];
}

function readModule(path: string): DeclarationModule {
  const module: DeclarationModule = { path, declared: new Map(), linked: new Map(), exported: [], stars: [] };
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
    for (const [, theirs = '', ours = theirs] of list?.matchAll(/(?:type )?(\w+)(?: as (\w+))?/g) ?? []) {
      module.linked.set(ours, { target, name: theirs });
      if (verb === 'export') module.exported.push(ours);
    }
  }
  return module;
}

/** Removes the line breaks that comments leave, and puts each member of a long union on a line of its own. */
function tidy(text: string): string {
  const joined = text.replace(/^(export )?(declare )?/gm, '').replace(/ \n|\n (?=\|)/g, ' ');
  return /^type .{110}/.test(joined) ? joined.replaceAll(" | '", "\n    | '") : joined;
}

export function declarationFile(path: string): string {
  return path.replace(/\.[jt]s$/, '.d.ts');
}

export class Declarations {
  readonly #modules = new Map<string, DeclarationModule>();
  /** By name and file. */
  readonly reached = new Map<string, ReachedDeclaration>();

  /** Adds all that an entry point's declaration file leads to, and returns the names that it exports. */
  addEntryPoint(file: string): string[] {
    const module = this.#module(file);
    const names = [module, ...module.stars.map((path) => this.#module(path))].flatMap((owner) =>
      owner.exported.map((name) => {
        const declaration = this.#reach(owner, name);
        if (!declaration) throw new Error(`found no declaration of ${name}, which ${file} exports`);
        declaration.exported = true;
        return name;
      }),
    );
    return names.sort((a, b) => (a < b ? -1 : 1));
  }

  /** Adds a declaration that no entry point exports, and all that it leads to. */
  addUnexported(file: string, name: string): void {
    this.#reach(this.#module(file), name);
  }

  #module(path: string): DeclarationModule {
    if (!this.#modules.has(path)) this.#modules.set(path, readModule(path));
    return this.#modules.get(path)!;
  }

  #reach(module: DeclarationModule, dotted: string): ReachedDeclaration | undefined {
    const [name = '', member] = dotted.split('.');
    const link = module.linked.get(name);
    if (link) return this.#reach(this.#module(link.target), link.name ?? member ?? '');
    if (!module.declared.has(name)) return undefined;
    const key = `${name} ${module.path}`;
    if (!this.reached.has(key)) {
      const text = module.declared.get(name)!.join('\n');
      this.reached.set(key, { name, text: tidy(text), exported: false });
      for (const used of namesIn(text)) this.#reach(module, used);
    }
    return this.reached.get(key);
  }
}
