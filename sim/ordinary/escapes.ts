import { createHook } from 'node:async_hooks';
import { surroundings } from './context.ts';

const REAL_TIMER = 'set a real timer, with a function that it had kept from before the simulation';

/** By Node's name for it, the work that ends in real time. */
const REAL_WORK: Readonly<Record<string, string>> = {
  Timeout: REAL_TIMER,
  Immediate: REAL_TIMER,
  FSREQCALLBACK: 'used a file without blocking',
  FSREQPROMISE: 'used a file without blocking',
  FSEVENTWRAP: 'watched a file',
  STATWATCHER: 'watched a file',
  TCPCONNECTWRAP: 'opened a connection',
  PIPECONNECTWRAP: 'opened a connection',
  TCPSERVERWRAP: 'listened on a port',
  PIPESERVERWRAP: 'listened on a socket',
  UDPWRAP: 'opened a datagram socket',
  GETADDRINFOREQWRAP: 'looked a name up',
  GETNAMEINFOREQWRAP: 'looked a name up',
  QUERYWRAP: 'looked a name up',
  PROCESSWRAP: 'started a process',
  WORKER: 'started a worker thread',
};

/** Tells a simulation when its code begins real work. Gives the function that stops watching. */
export function watchForEscapes(): () => void {
  const hook = createHook({
    init(_, type) {
      if (type !== 'PROMISE' && Object.hasOwn(REAL_WORK, type))
        surroundings.getStore()?.escaped(REAL_WORK[type]!);
    },
  }).enable();
  return () => void hook.disable();
}
