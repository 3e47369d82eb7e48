import { OverlayError } from './errors.ts';

export interface Deferred<T> {
  readonly promise: Promise<T>;
  readonly resolve: (value: T) => void;
  readonly reject: (error: unknown) => void;
}

export function deferred<T = void>(): Deferred<T> {
  let resolve!: Deferred<T>['resolve'];
  let reject!: Deferred<T>['reject'];
  const promise = new Promise<T>((yes, no) => {
    resolve = yes;
    reject = no;
  });
  return { promise, resolve, reject };
}

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}

export function abortedError(what: string, signal: AbortSignal): OverlayError {
  return new OverlayError('ABORTED', `${what} was aborted`, { cause: signal.reason });
}

/** A signal gets one listener however many calls share it, since adding one takes time for each that is there. */
const watchers = new WeakMap<AbortSignal, Set<(signal: AbortSignal) => void>>();

function notifyWatchers(event: Event): void {
  const signal = event.target as AbortSignal;
  for (const watcher of watchers.get(signal) ?? []) watcher(signal);
}

/** Runs `onAbort` if the signal fires before the promise settles. */
export function watchSignal(
  promise: Promise<unknown>,
  signal: AbortSignal | undefined,
  onAbort: (signal: AbortSignal) => void,
): void {
  if (!signal) return;
  const all = watchers.get(signal) ?? new Set();
  if (all.size === 0) signal.addEventListener('abort', notifyWatchers);
  watchers.set(signal, all.add(onAbort));
  const forget = (): void => {
    all.delete(onAbort);
    if (all.size === 0) signal.removeEventListener('abort', notifyWatchers);
  };
  promise.then(forget, forget);
}

/** Stops waiting when the signal fires. The work itself goes on. */
export function abortable<T>(promise: Promise<T>, signal: AbortSignal | undefined, what: string): Promise<T> {
  if (!signal) return promise;
  return new Promise((resolve, reject) => {
    promise.then(resolve, reject);
    watchSignal(promise, signal, () => reject(abortedError(what, signal)));
  });
}
