import { messageOf, OverlayError } from '../../lib/errors.ts';
import { aboutText } from '../cli/manual.ts';
import { printable } from '../cli/printable.ts';
import { Daemon } from '../daemon.ts';
import { keepHeapSteady } from '../dvm/heap.ts';
import { DaemonLog } from '../dvm/log.ts';
import { SocketDvmServer } from '../dvm/server.ts';
import { countGpus } from '../jobs/gpus.ts';
import { standardErrorLogger } from '../logger.ts';
import { readSecretFile } from '../secret-file.ts';
import { becomeDaemonProcess, exitSoon, serveUntilClosed } from '../serve.ts';
import { aboutAskedFor, type Invocation, parseArguments, RADIXD_MANUAL } from './arguments.ts';
import { checkContactPath, keepContactFile } from './contact.ts';

const FAILED = 1;
/** The status for a mistake in the options. Starting again cannot help, so a service manager should not try. */
const MISTAKE = 2;

function refuse(error: unknown): void {
  process.stderr.write(`radixd: ${printable(messageOf(error))}\nSee radixd --help.\n`);
  exitSoon(MISTAKE);
}

async function serve(invocation: Invocation, logger: DaemonLog): Promise<number> {
  const { contactFile } = invocation;
  const host = { ...invocation.host, gpus: await countGpus() };
  if (contactFile !== undefined) checkContactPath(contactFile);
  const secret = readSecretFile(invocation.secretFile);
  const daemon =
    invocation.role === 'join'
      ? await Daemon.join({ ...invocation.options, secret, logger })
      : await Daemon.start({ ...invocation.options, secret, logger });
  let server: SocketDvmServer | undefined;
  const served = serveUntilClosed(daemon, logger, (jobs) => {
    const member = { daemon, jobs, log: logger };
    server = new SocketDvmServer(member, host);
    if (contactFile !== undefined) keepContactFile(contactFile, member);
  });
  const { rank, incarnation, address } = daemon;
  logger.info({ rank, incarnation, address }, 'ready');
  const { reason, error } = await served.finally(() => daemon.close()).finally(() => server?.hangUp());
  logger[error ? 'error' : 'info']({ reason, code: error?.code, detail: error?.message }, 'stopped');
  return reason === 'closed' ? 0 : FAILED;
}

/** The `radixd` command. */
export async function main(args: readonly string[]): Promise<void> {
  const about = aboutAskedFor(args);
  if (about) return void process.stdout.write(await aboutText(about, RADIXD_MANUAL));
  let invocation: Invocation;
  try {
    invocation = parseArguments(args);
  } catch (error) {
    return refuse(error);
  }
  becomeDaemonProcess();
  keepHeapSteady();
  const level = invocation.logLevel;
  const logger = new DaemonLog({
    level: level === 'silent' ? 'info' : level,
    also: standardErrorLogger(level),
  });
  try {
    exitSoon(await serve(invocation, logger));
  } catch (error) {
    const code = error instanceof OverlayError ? error.code : undefined;
    if (code === 'BAD_ARGUMENT') return refuse(error);
    logger.error({ code, detail: messageOf(error) }, 'could not start');
    exitSoon(FAILED);
  }
}
