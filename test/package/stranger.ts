import { cpSync, existsSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { inRepository } from '../support/files.ts';
import { mustRun } from '../support/processes.ts';

const NOBODY = 65534;
const IS_ROOT = process.getuid?.() === 0;

/** Someone with an empty home and no rights. If the tests do not run as root, it is their own user. */
export class Stranger {
  readonly home = realpathSync(mkdtempSync(join(tmpdir(), 'radixrun-test-')));
  /** A git repository with the checkout's files as they are now. Builds happen here, never in the checkout. */
  readonly repository = join(this.home, 'radixrun');

  async arrive() {
    const cwd = inRepository('.');
    const listed = await mustRun(['git', 'ls-files', '-z', '-co', '--exclude-standard'], { cwd });
    for (const path of listed.split('\0').filter((path) => path && existsSync(inRepository(path)))) {
      cpSync(inRepository(path), join(this.repository, path));
    }
    const registry = await mustRun(['npm', 'config', 'get', 'registry']);
    const settings = 'audit=false\nfund=false\nupdate-notifier=false\nprefer-offline=true\n';
    writeFileSync(join(this.home, '.npmrc'), `${settings}registry=${registry}`);
    writeFileSync(join(this.home, '.gitconfig'), '[user]\nname = test\nemail = test@localhost\n');
    await this.#own(this.home);
    await this.shell(this.repository, 'git init -q && git add . && git commit -qm snapshot');
  }

  leave() {
    rmSync(this.home, { recursive: true, force: true });
  }

  /** Copies a file or a folder into the home. */
  async give(source: string, name: string) {
    const path = join(this.home, name);
    cpSync(source, path, { recursive: true });
    await this.#own(path);
    return path;
  }

  /** The command line that runs a script as this user, with nothing of `npm test` in its environment. */
  commandLine(script: string, ...args: string[]) {
    const user = IS_ROOT ? ['setpriv', `--reuid=${NOBODY}`, `--regid=${NOBODY}`, '--clear-groups'] : [];
    const network = Object.entries({ ...process.env, NODE_EXTRA_CA_CERTS: process.env.INSTALL_CA_CERTS })
      .filter(([name]) => /_proxy$|^SSL_CERT_|^NODE_EXTRA_CA_CERTS$/i.test(name))
      .map((pair) => pair.join('='));
    const path = `PATH=node_modules/.bin:${dirname(process.execPath)}:/usr/local/bin:/usr/bin:/bin`;
    return [...user, 'env', '-i', `HOME=${this.home}`, path, ...network, 'sh', '-ec', script, 'sh', ...args];
  }

  shell(cwd: string, script: string, ...args: string[]) {
    return mustRun(this.commandLine(script, ...args), { cwd });
  }

  async #own(path: string) {
    if (IS_ROOT) await mustRun(['chown', '-R', `${NOBODY}:${NOBODY}`, path]);
  }
}
