import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { onTestFinished } from 'vitest';
import { inRepository } from '../support/files.ts';
import { Running, start } from '../support/processes.ts';

/** The built checkout that the programs use. Name a release's own, to see that new programs pass on it. */
const PACKAGE = resolve(process.env.RADIXRUN_CHECKOUT ?? inRepository('.'));

/** A scratch project that holds a release's programs, with radixrun linked into its node_modules. */
export class UserProject {
  readonly path = realpathSync(mkdtempSync(join(tmpdir(), 'radixrun-test-')));

  constructor(programs: string) {
    cpSync(programs, this.path, { recursive: true });
    writeFileSync(join(this.path, 'package.json'), '{ "type": "module" }');
    mkdirSync(join(this.path, 'node_modules/.bin'), { recursive: true });
    this.#link('radixrun', PACKAGE);
    for (const name of ['@types', 'fast-check']) this.#link(name, join(PACKAGE, 'node_modules', name));
    const { bin } = JSON.parse(readFileSync(join(PACKAGE, 'package.json'), 'utf8'));
    for (const [name, file] of Object.entries<string>(bin)) this.#link(`.bin/${name}`, join(PACKAGE, file));
  }

  /** Checks the types, and writes each program's JavaScript even if they are wrong. */
  compile() {
    return new Running([inRepository('node_modules/.bin/tsc'), '--project', this.path]).finished;
  }

  /** Runs a program in an empty folder, inside a test. */
  run(program: string) {
    const cwd = mkdtempSync(join(this.path, 'run-'));
    const PATH = [join(this.path, 'node_modules/.bin'), dirname(process.execPath), process.env.PATH].join(
      delimiter,
    );
    const file = join(this.path, program.replace(/\.ts$/, '.js'));
    const interpreter = program.endsWith('.sh') ? 'sh' : process.execPath;
    const running = start([interpreter, file], { cwd, env: { PATH, XDG_STATE_HOME: cwd } });
    // This hook runs before the SIGKILL of `start`, so that a script that hangs can still stop its DVM.
    onTestFinished(async () => {
      running.kill('SIGTERM');
      await running.finished;
    });
    return running.finished;
  }

  remove() {
    rmSync(this.path, { recursive: true, force: true });
  }

  #link(name: string, target: string) {
    symlinkSync(target, join(this.path, 'node_modules', name));
  }
}
