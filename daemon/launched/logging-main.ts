// The launched daemon with pino, as a bundle of its own, so that other launches need not send or parse it.
import { standardErrorLogger } from '../logger.ts';
import { main as mainWith } from './main.ts';

export function main(order: unknown): Promise<void> {
  return mainWith(order, ({ logLevel = 'info' }) => standardErrorLogger(logLevel));
}
