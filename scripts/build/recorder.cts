// Preloaded into a launcher, and from there into its local daemons. At its exit, each writes V8's compiled form
// of its script into the folder $RECORDINGS.
const childProcess = require('node:child_process');
const { readdirSync, readFileSync, writeFileSync } = require('node:fs');
const path = require('node:path');
const vm = require('node:vm');

const BUNDLES = path.join(__dirname, '../../dist/bundle');

function nameOf(source) {
  const file = readdirSync(BUNDLES).find(
    (each) => each.endsWith('.cjs') && readFileSync(path.join(BUNDLES, each), 'utf8') === source,
  );
  return path.basename(file, '.cjs');
}

vm.Script = class extends vm.Script {
  constructor(source, options) {
    super(source, options);
    const file = path.join(process.env.RECORDINGS, `${nameOf(source)}.${process.pid}`);
    process.on('exit', () => writeFileSync(file, this.createCachedData()));
  }
};

const { spawn } = childProcess;
childProcess.spawn = (file, args, options) =>
  spawn(file, file === process.execPath ? ['--require', __filename, ...args] : args, options);
