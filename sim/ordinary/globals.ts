// Puts virtual clocks, timers and randomness in the place of Node's. Each stand-in looks at whose code calls it, so
// code outside a simulation gets the real thing, even while one runs.
import { syncBuiltinESMExports } from 'node:module';
import timers from 'node:timers';
import promises from 'node:timers/promises';
import { outside, type Surroundings, surroundings } from './context.ts';
import { ticks, timeoutSignal, VirtualTimer, type WaitOptions, wait } from './timers.ts';

type Method = (...args: never[]) => unknown;
type Undo = () => void;

const CONSOLE_METHODS = ['log', 'info', 'debug', 'warn', 'error', 'dir', 'table', 'trace'];

/** Gives the function that puts the original back. */
function replace(holder: object, name: string, handler: ProxyHandler<Method>): Undo {
  const own = Object.getOwnPropertyDescriptor(holder, name);
  const value = new Proxy(Reflect.get(holder, name) as Method, handler);
  Object.defineProperty(holder, name, {
    value,
    writable: true,
    configurable: true,
    enumerable: own?.enumerable ?? false,
  });
  return () => {
    if (own) Object.defineProperty(holder, name, own);
    else Reflect.deleteProperty(holder, name);
  };
}

function virtual(
  holder: object,
  name: string,
  standIn: (home: Surroundings, ...args: never[]) => unknown,
): Undo {
  return replace(holder, name, {
    apply(real, self, args: never[]) {
      const home = surroundings.getStore();
      return home ? standIn(home, ...args) : Reflect.apply(real, self, args);
    },
  });
}

function callbackTimers(holder: object): Undo[] {
  const clear: ProxyHandler<Method> = {
    apply(real, self, args: never[]) {
      if (!VirtualTimer.of(args[0])?.close()) Reflect.apply(real, self, args);
    },
  };
  return [
    virtual(
      holder,
      'setTimeout',
      (home, run, delay, ...args) => new VirtualTimer(home, 'timeout', run, delay, args),
    ),
    virtual(
      holder,
      'setInterval',
      (home, run, delay, ...args) => new VirtualTimer(home, 'interval', run, delay, args),
    ),
    virtual(
      holder,
      'setImmediate',
      (home, run, ...args) => new VirtualTimer(home, 'immediate', run, 0, args),
    ),
    ...['clearTimeout', 'clearInterval', 'clearImmediate'].map((name) => replace(holder, name, clear)),
  ];
}

function promiseTimers(): Undo[] {
  const { scheduler } = promises;
  return [
    virtual(promises, 'setTimeout', (home, delay, value, options?: WaitOptions) =>
      wait(home, 'timeout', delay, value, options),
    ),
    virtual(promises, 'setImmediate', (home, value, options?: WaitOptions) =>
      wait(home, 'immediate', 0, value, options),
    ),
    virtual(promises, 'setInterval', ticks),
    virtual(scheduler, 'wait', (home, delay, options?: WaitOptions) =>
      wait(home, 'timeout', delay, undefined, options),
    ),
    virtual(scheduler, 'yield', (home) => wait(home, 'immediate', 0, undefined)),
  ];
}

function calendar(): Undo[] {
  const RealDate = Date;
  return [
    virtual(RealDate, 'now', (home) => home.calendarMs()),
    replace(globalThis, 'Date', {
      apply: () => new RealDate(RealDate.now()).toString(),
      construct: (_, args, target) =>
        Reflect.construct(RealDate, args.length > 0 ? args : [RealDate.now()], target),
    }),
  ];
}

export function replaceGlobals(): Undo {
  const undos = [
    ...callbackTimers(globalThis),
    ...callbackTimers(timers),
    ...promiseTimers(),
    ...calendar(),
    virtual(performance, 'now', (home) => home.now()),
    virtual(Math, 'random', (home) => home.random()),
    virtual(AbortSignal, 'timeout', timeoutSignal),
    // A test runner's console may need real timers and I/O, which are no part of the code under test.
    ...CONSOLE_METHODS.map((name) =>
      replace(console, name, { apply: (real, self, args) => outside(() => Reflect.apply(real, self, args)) }),
    ),
  ];
  syncBuiltinESMExports();
  return () => {
    for (const undo of undos.toReversed()) undo();
    syncBuiltinESMExports();
  };
}
