/** All that a command's file does: it runs the command's scripts in dist/bundle. The build copies this function's text. */
export function runCommand(
  entry: string,
  commandPath: string,
  require: NodeJS.Require,
  importPackage: (name: string) => Promise<unknown>,
  isBuildersNode: boolean,
): void {
  const { readFileSync } = require('node:fs') as typeof import('node:fs');
  const paths = require('node:path') as typeof import('node:path');
  const { Script } = require('node:vm') as typeof import('node:vm');
  const modules = new Map<string, { exports: unknown }>();
  const isScript = (name: string): boolean => name.startsWith('./');
  const importModule = async (name: string): Promise<unknown> =>
    isScript(name) ? load(name) : importPackage(name);

  function load(name: string): unknown {
    if (!isScript(name)) return require(name);
    const known = modules.get(name);
    if (known) return known.exports;
    const module = { exports: {} };
    modules.set(name, module);
    const path = paths.join(commandPath, '../../bundle', name.slice(0, -'.js'.length));
    const cachedData = isBuildersNode ? readFileSync(`${path}.v8`) : undefined;
    const script = new Script(readFileSync(`${path}.cjs`).toString(), {
      filename: `${path}.cjs`,
      cachedData,
    });
    script.runInThisContext()(module, load, commandPath, importModule);
    return module.exports;
  }

  load(entry);
}
