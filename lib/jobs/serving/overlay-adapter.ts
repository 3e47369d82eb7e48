import { silenceTimeoutMs } from '../../overlay/link/keepalive.ts';
import { controlOf, type Member } from '../../overlay/member.ts';
import type { JobClock } from '../overlay.ts';
import { overlayOf } from '../overlay-adapter.ts';
import type { ServingOverlay } from './context.ts';

/** `member` is a real or a simulated daemon that has started or joined, and `clock` is the one that it runs on. */
export function servingOverlayOf(member: Member, clock: JobClock): ServingOverlay {
  const control = controlOf(member);
  const { radix, strategy, keepalive } = control.settings;
  // A spread would turn the getters of `overlayOf` into fixed values.
  return Object.assign(overlayOf(member, clock), {
    radix,
    strategyName: strategy.name,
    silenceMs: silenceTimeoutMs(keepalive),
    isIsolated: () => member.isolated,
    onIsolation: (listener) =>
      void member.on('isolated', () => listener(true)).on('resumed', () => listener(false)),
    addressOf: (daemon) => member.peer(daemon)?.address ?? null,
    parentOf: (daemon) => control.tree.parent(daemon),
    stats: () => member.stats(),
    fence: (name, options) => member.fence(name, options),
    close: (options) => member.close(options),
  } satisfies Partial<ServingOverlay>);
}
