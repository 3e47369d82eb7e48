export { OverlayError, type OverlayErrorCode } from '../lib/errors.ts';
export { type RoutingTree, routingTree, type TreeOptions } from '../lib/overlay/consensus/tree.ts';
export type { FlowLimits } from '../lib/overlay/limits.ts';
export type { Keepalive, KeepaliveProfile } from '../lib/overlay/link/keepalive.ts';
export { type RingOptions, ringStrategy } from '../lib/overlay/messaging/reliable/ring.ts';
export type * from '../lib/overlay/messaging/reliable/strategy.ts';
export type {
  CallOptions,
  CloseOptions,
  CloseReason,
  Closure,
  Death,
  DeathCause,
  FailurePolicy,
  FenceOptions,
  FenceResult,
  Group,
  GroupOptions,
  Handler,
  Loss,
  MemberEvents as DaemonEvents,
  MessageInfo,
  Peer,
  Stats,
  Undelivered,
  View,
  Warning,
} from '../lib/overlay/types.ts';
export type { Logger } from '../lib/runtime.ts';
export { Daemon } from './daemon.ts';
export type { DaemonJoinOptions, DaemonStartOptions } from './options.ts';
