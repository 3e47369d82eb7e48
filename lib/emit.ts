import { isThenable } from './promises.ts';

/** Calls each listener. One that throws or rejects keeps the event from no other, and `failed` gets its error. */
export function callListeners(
  emitter: object,
  listeners: readonly CallableFunction[],
  value: unknown,
  failed: (cause: unknown) => void,
): void {
  for (const listener of listeners) {
    try {
      const result: unknown = Reflect.apply(listener, emitter, [value]);
      if (isThenable(result)) result.then(undefined, failed);
    } catch (error) {
      failed(error);
    }
  }
}
