import { messageOf, OverlayError } from '../../lib/errors.ts';
import type { Log } from '../../lib/runtime.ts';
import { Daemon } from '../daemon.ts';
import { standardErrorLogger } from '../logger.ts';
import { readSecretFile } from '../secret-file.ts';
import { becomeDaemonProcess, exitSoon, serveUntilClosed } from '../serve.ts';
import { type Invocation, parseArguments } from './arguments.ts';

const FAILED = 1;
/** Starting again cannot help, so a service manager should not. */
const MISTAKE = 2;

function refuse(error: unknown): void {
  process.stderr.write(`radixd: ${messageOf(error)}\nSee radixd --help.\n`);
  exitSoon(MISTAKE);
}

async function serve(invocation: Invocation, logger: Log): Promise<number> {
  const secret = readSecretFile(invocation.secretFile);
  const daemon =
    invocation.role === 'join'
      ? await Daemon.join({ ...invocation.options, secret, logger })
      : await Daemon.start({ ...invocation.options, secret, logger });
  const served = serveUntilClosed(daemon, logger);
  const { rank, incarnation, address } = daemon;
  logger.info({ rank, incarnation, address }, 'ready');
  const { reason, error } = await served;
  logger[error ? 'error' : 'info']({ reason, code: error?.code, detail: error?.message }, 'stopped');
  return reason === 'closed' ? 0 : FAILED;
}

export async function main(args: readonly string[]): Promise<void> {
  let invocation: Invocation;
  try {
    invocation = parseArguments(args);
  } catch (error) {
    return refuse(error);
  }
  becomeDaemonProcess();
  const logger = standardErrorLogger(invocation.logLevel);
  try {
    exitSoon(await serve(invocation, logger));
  } catch (error) {
    const code = error instanceof OverlayError ? error.code : undefined;
    if (code === 'BAD_ARGUMENT') return refuse(error);
    logger.error({ code, detail: messageOf(error) }, 'could not start');
    exitSoon(FAILED);
  }
}
