// The launched daemon with pino, as a bundle of its own, so that other launches need not send or parse it.
import { standardErrorLogger } from '../logger.ts';
import { main as mainWith } from './main.ts';
import type { LaunchOrder } from './protocol.ts';

export function main(order: LaunchOrder): Promise<void> {
  return mainWith(order, standardErrorLogger(order.logLevel ?? 'info'));
}
