import { inRepository } from './files.ts';
import { type Running, type RunOptions, start } from './processes.ts';

export const SECRET = 'a secret for tests only';

type Starter = (argv: string[], options: RunOptions) => Running;

/** A Node process for one daemon, which a test drives by sending it functions. */
export class DaemonProcess {
  readonly running: Running;
  rank = -1;
  address = '';
  #calls = 0;

  constructor(starter: Starter = start) {
    const argv = [process.execPath, '--expose-gc', inRepository('test/support/daemon-process.js')];
    this.running = starter(argv, { stdio: ['pipe', 'pipe', 'pipe', 'ipc'], serialization: 'advanced' });
  }

  /**
   * Runs a function there, so it can use no variable from here. Its first argument holds the library's exports,
   * `daemon`, and whatever earlier calls put there.
   */
  call(run: (context, argument) => unknown, argument?: unknown) {
    const { child, finished } = this.running;
    const id = this.#calls++;
    return new Promise((resolve, reject) => {
      child.on('message', function onAnswer(answer) {
        if (answer.id !== id) return;
        child.off('message', onAnswer);
        if (answer.error) reject(Object.assign(new Error(answer.error.stack), { code: answer.error.code }));
        else resolve(answer.value);
      });
      void finished.then(({ stderr }) => reject(new Error(`the daemon's process ended:\n${stderr}`)));
      child.send({ id, source: String(run), argument });
    });
  }

  /** Founds an overlay, or with `contacts` joins one. `ring` holds the options of a ring strategy. */
  async open(options: object) {
    const opened = await this.call(
      async (context, { ring, ...options }) => {
        if (ring) options.strategy = context.ringStrategy(ring);
        const daemon = await context.Daemon[options.contacts ? 'join' : 'start'](options);
        context.daemon = daemon;
        context.losses = [];
        daemon.on('loss', (loss) => context.losses.push(loss));
        return { rank: daemon.rank, address: daemon.address };
      },
      { secret: SECRET, listen: '127.0.0.1:0', ...options },
    );
    return Object.assign(this, opened) as this;
  }

  view() {
    return this.call(({ daemon: { view } }) => ({
      root: view.root,
      members: view.members,
      failed: view.failed,
    }));
  }
}

/** `size` daemons, in rank order, that all know of each other. `common` goes to the joiners too. */
export async function startOverlay(size: number, options: object, common = {}, starters: Starter[] = []) {
  const [root, ...others] = Array.from({ length: size }, (_, rank) => new DaemonProcess(starters[rank]));
  await root.open({ ...options, ...common, size });
  await Promise.all(
    others.map((each, index) => each.open({ ...common, contacts: [root.address], rank: index + 1 })),
  );
  const all = [root, ...others];
  const members = all.map(({ rank }) => rank);
  await Promise.all(
    all.map((each) => each.call(({ daemon }, members) => daemon.fence('up', { members }), members)),
  );
  return all;
}
