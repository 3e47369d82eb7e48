// Lists every public name as a path from an export, so that two versions can be compared name by name:
//
//   radixrun Daemon.start(0).listen                  an option in the first argument
//   radixrun type Daemon.fence().failed              a field of a method's result
//   radixrun type Daemon@view(0).epoch               a field of an event's first argument
//   radixrun type OverlayErrorCode='CLOSED'          one value of a union
//   radixrun/launch type LaunchEvent{restart}.ranks  a field of the variant whose `type` is 'restart'
//
// The compiler resolves the types, so a path is the same however a type is declared, named or inherited. Arrays,
// promises and unions add nothing to a path, so a type that becomes wider keeps all its names.
import { API, type Checker, SymbolFlags, type Type, type Symbol as TypeSymbol } from 'typescript/sync';

/** A declaration file, and which of its exports are public. */
export interface PublicModule {
  /** What each of its names starts with. */
  readonly label: string;
  readonly file: string;
  /** The exports that exist at run time. */
  readonly values: readonly string[];
  /** All exports are public unless these are given. */
  readonly only?: readonly string[];
}

function isOfAnotherPackage(symbol: TypeSymbol): boolean {
  const { declarations } = symbol;
  return declarations.length > 0 && declarations.every(({ path }) => path.includes('/node_modules/'));
}

function variantsOf(type: Type): readonly Type[] {
  return type.isUnionType() ? type.getTypes() : [type];
}

class NameCollector {
  readonly names = new Set<string>();
  readonly #checker: Checker;
  /** The types on the way to the present one. A type that contains itself is entered once. */
  readonly #enclosing = new Set<number>();

  constructor(checker: Checker) {
    this.#checker = checker;
  }

  addModule({ label, file, values, only }: PublicModule): void {
    const checker = this.#checker;
    const module = checker.getSymbolOfSourceFile(file);
    if (!module) throw new Error(`${file} is not a module`);
    for (const exported of checker.getExportsOfModule(module)) {
      const { name } = exported;
      if (only && !only.includes(name)) continue;
      const symbol = exported.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
      if (values.includes(name)) this.#add(`${label} ${name}`, checker.getTypeOfSymbol(symbol));
      if (symbol.flags & SymbolFlags.Type)
        this.#add(`${label} type ${name}`, checker.getDeclaredTypeOfSymbol(symbol));
    }
  }

  #add(path: string, type: Type): void {
    this.names.add(path);
    this.#addInside(path, type);
  }

  #addInside(path: string, type: Type): void {
    for (const variant of variantsOf(type)) {
      if (variant.isStringLiteralType()) this.names.add(`${path}='${variant.value}'`);
      if (!variant.isObjectType() && !variant.isIntersectionType()) continue;
      if (this.#enclosing.has(variant.id)) continue;
      this.#enclosing.add(variant.id);
      this.#addObject(path, variant);
      this.#enclosing.delete(variant.id);
    }
  }

  #addObject(path: string, type: Type): void {
    const symbol = type.getSymbol();
    const isNamed = symbol && symbol.flags & (SymbolFlags.Class | SymbolFlags.Interface);
    // An exported class is listed under its own name, and not again wherever it is used.
    if (isNamed && symbol.flags & SymbolFlags.Class && this.#enclosing.size > 1) return;
    if (type.isTupleType() || (isNamed && isOfAnotherPackage(symbol))) {
      for (const argument of this.#argumentsOf(type)) this.#addInside(path, argument);
      return;
    }
    for (const signature of [...type.getCallSignatures(), ...type.getConstructSignatures()]) {
      for (const [index, parameter] of signature.getParameters().entries()) {
        this.#add(`${path}(${index})`, this.#checker.getTypeOfSymbol(parameter));
      }
      this.#addInside(`${path}()`, signature.getReturnType());
    }
    for (const tag of this.#tagsOf(type)) this.#addMembers(`${path}${tag}`, type);
    this.#addEvents(path, type);
  }

  #addMembers(path: string, type: Type): void {
    for (const member of type.getProperties()) {
      if (isOfAnotherPackage(member) || /^(prototype|#.*)$/.test(member.name)) continue;
      // The compiler calls a member such as [Symbol.asyncDispose] `__@asyncDispose@` and a serial number.
      const name = member.name.replace(/^__@(\w+)@\d+$/, '[$1]');
      this.#add(`${path}.${name}`, this.#checker.getTypeOfSymbol(member));
    }
  }

  /** Events differ in their fields, so an object that has a `type` is listed once for each value of it. */
  #tagsOf(type: Type): string[] {
    const tag = this.#checker.getTypeOfPropertyOfType(type, 'type');
    const tags = (tag ? variantsOf(tag) : []).flatMap((each) =>
      each.isStringLiteralType() ? `{${each.value}}` : [],
    );
    return tags.length > 0 ? tags : [''];
  }

  #addEvents(path: string, type: Type): void {
    for (const base of type.getBaseTypes() ?? []) {
      const events = base.getSymbol()?.name === 'EventEmitter' ? this.#argumentsOf(base)[0] : undefined;
      if (!events) this.#addEvents(path, base);
      for (const event of events?.getProperties() ?? []) {
        this.names.add(`${path}@${event.name}`);
        for (const [index, argument] of this.#argumentsOf(this.#checker.getTypeOfSymbol(event)).entries()) {
          this.#add(`${path}@${event.name}(${index})`, argument);
        }
      }
    }
  }

  #argumentsOf(type: Type): readonly Type[] {
    return type.isTypeReference() ? this.#checker.getTypeArguments(type) : [];
  }
}

/** `root` is the folder whose node_modules has Node's types. */
export function namesInModules(root: string, modules: readonly PublicModule[]): string[] {
  const api = new API({ cwd: root });
  try {
    const { options } = api.parseCommandLine(['--strict', '--module', 'nodenext', '--types', 'node']);
    const rootFiles = modules.map(({ file }) => file);
    const [project] = api
      .createSnapshot({ createPrograms: [{ rootFiles, compilerOptions: options }] })
      .getProjects();
    const collector = new NameCollector(project!.checker);
    for (const module of modules) collector.addModule(module);
    return [...collector.names];
  } finally {
    api.close();
  }
}

/** Takes what `commandOptions` returns, and gives names such as `radixctl kill` and `radixctl kill --signal`. */
export function namesInCommands(commands: ReadonlyMap<string, readonly string[]>): string[] {
  return [...commands].flatMap(([usage, options]) => {
    const command = usage.replace(/ [^a-z].*/, '');
    const flags = options.flatMap((option) => option.split(' ')).filter((word) => word.startsWith('-'));
    return [command, ...flags.map((flag) => `${command} ${flag}`)];
  });
}
