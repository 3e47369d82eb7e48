import { messageOf, OverlayError } from '../../lib/errors.ts';
import { Daemon } from '../daemon.ts';
import { keepHeapSteady } from '../dvm/heap.ts';
import { DaemonLog } from '../dvm/log.ts';
import { DvmServer } from '../dvm/server.ts';
import { completionOf, helpText } from '../help.ts';
import { standardErrorLogger } from '../logger.ts';
import { readSecretFile } from '../secret-file.ts';
import { becomeDaemonProcess, exitSoon, serveUntilClosed } from '../serve.ts';
import { versionText } from '../version.ts';
import { type Invocation, parseArguments, RADIXD_MANUAL } from './arguments.ts';
import { checkContactPath, keepContactFile } from './contact.ts';

const FAILED = 1;
/** Starting again cannot help, so a service manager should not. */
const MISTAKE = 2;

function refuse(error: unknown): void {
  process.stderr.write(`radixd: ${messageOf(error)}\nSee radixd --help.\n`);
  exitSoon(MISTAKE);
}

async function serve(invocation: Invocation, logger: DaemonLog): Promise<number> {
  const { host, contactFile } = invocation;
  if (contactFile !== undefined) checkContactPath(contactFile);
  const secret = readSecretFile(invocation.secretFile);
  const daemon =
    invocation.role === 'join'
      ? await Daemon.join({ ...invocation.options, secret, logger })
      : await Daemon.start({ ...invocation.options, secret, logger });
  let server: DvmServer | undefined;
  const served = serveUntilClosed(daemon, logger, (jobs) => {
    const site = { daemon, jobs, log: logger };
    server = new DvmServer(site, host);
    if (contactFile !== undefined) keepContactFile(contactFile, site);
  });
  const { rank, incarnation, address } = daemon;
  logger.info({ rank, incarnation, address }, 'ready');
  const { reason, error } = await served.finally(() => daemon.close()).finally(() => server?.hangUp());
  logger[error ? 'error' : 'info']({ reason, code: error?.code, detail: error?.message }, 'stopped');
  return reason === 'closed' ? 0 : FAILED;
}

async function textAskedFor(args: readonly string[]): Promise<string | undefined> {
  if (args.includes('--help') || args.includes('-h')) return helpText(RADIXD_MANUAL);
  if (args.includes('--version')) return versionText('radixd');
  return args.includes('--completion') ? completionOf(RADIXD_MANUAL) : undefined;
}

export async function main(args: readonly string[]): Promise<void> {
  const text = await textAskedFor(args);
  if (text !== undefined) return void process.stdout.write(text);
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
