// Preloaded into a launcher, and from there into its local daemons. At its exit, each writes V8's compiled form
// of its script into the folder $RECORDINGS. It is CommonJS, because `node --require` takes nothing else.
const childProcess: typeof import('node:child_process') = require('node:child_process');
const { readdirSync, readFileSync, writeFileSync }: typeof import('node:fs') = require('node:fs');
const path: typeof import('node:path') = require('node:path');
const vm: typeof import('node:vm') = require('node:vm');

const BUNDLES = path.join(__dirname, '../../bundle');

function bundleNameOf(source: string): string {
  const file = readdirSync(BUNDLES).find(
    (each) => each.endsWith('.cjs') && readFileSync(path.join(BUNDLES, each), 'utf8') === source,
  );
  if (file === undefined) throw new Error('a script was compiled that is none of the bundles');
  return path.basename(file, '.cjs');
}

process.setMaxListeners(0);
vm.Script = class extends vm.Script {
  constructor(source: string, options?: import('node:vm').ScriptOptions | string) {
    super(source, options);
    const file = path.join(process.env.RECORDINGS!, `${bundleNameOf(source)}.${process.pid}`);
    process.on('exit', () => writeFileSync(file, this.createCachedData()));
  }
};

const { spawn } = childProcess;
childProcess.spawn = ((file: string, args: string[], options: import('node:child_process').SpawnOptions) =>
  spawn(
    file,
    file === process.execPath ? ['--require', __filename, ...args] : args,
    options,
  )) as typeof spawn;
