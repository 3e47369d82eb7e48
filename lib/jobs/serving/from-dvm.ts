// The schemas of what a DVM says to its clients. The compiler holds them to the types of protocol.ts.
//
// They check shapes, and leave room for a later release: a field, a type of message or event, or a word of an
// enumeration that this release does not know passes. They are built on demand, so that a launch without a DVM does
// not pay for them.

import { binary, flag, text } from '../../overlay/wire/fields.ts';
import * as v from '../../valibot.ts';
import { checked, type Schema, tagged } from '../../validation.ts';
import { cpuSchema } from '../wire/fields.ts';
import type {
  Exit,
  JobEvent,
  JobResult,
  LossCause,
  RaisedException,
  ReportReason,
  StreamName,
  WaitReason,
} from '../events.ts';
import { rankGroupSchema, rankStateSchema } from '../inspection/states.ts';
import type { ReportEvent } from './history.ts';
import type {
  Answers,
  DvmEvent,
  DvmStatus,
  FromDvm,
  HostStatus,
  JobStatus,
  Roster,
  RosterHost,
  Vitals,
} from './protocol.ts';

export interface FromDvmSchemas {
  /** The part of `welcome` that is the same in every version of the protocol. */
  readonly anyWelcome: Schema<{ readonly type: 'welcome'; readonly version: number }>;
  readonly message: Schema<FromDvm>;
  /** The `value` of an `answer`, by the type of its call. */
  readonly answers: { readonly [Type in keyof Answers]: Schema<Answers[Type]> };
}

/** A schema whose entries can become part of another. */
type ObjectOf<T> = Schema<T> & { readonly entries: { readonly [Key in keyof T]-?: Schema<T[Key]> } };

/** NaN passes too. A daemon takes some numbers from its system, and an odd one must not cost a client its job. */
const number = v.custom<number>((value) => typeof value === 'number', 'a number');

let built: FromDvmSchemas | undefined;

export function fromDvmSchemas(): FromDvmSchemas {
  built ??= {
    anyWelcome: v.object({ type: v.literal('welcome'), version: number }),
    message: messageSchema(),
    answers: answerSchemas(),
  };
  return built;
}

/** Throws BAD_ARGUMENT. The value itself is what is then used, since a parsed copy would lack unknown fields. */
export function assertConforms<T>(name: string, schema: Schema<T>, value: unknown): asserts value is T {
  checked(name, schema, value);
}

export function vitalsSchema(): Schema<Vitals> {
  return v.object({
    ...numbers('residentBytes', 'heapBytes', 'cpuSeconds', 'uptimeSeconds', 'openFences', 'links'),
    ...numbers('retainedMessages', 'retainedBytes', 'queuedMessages', 'queuedBytes'),
    ...numbers('inboxMessages', 'inboxBytes', 'framesSent', 'framesReceived', 'bytesSent', 'bytesReceived'),
    ...numbers('messagesSent', 'messagesDelivered', 'messagesReplayed', 'messagesLost'),
    openFiles: v.nullable(number),
  });
}

function messageSchema(): Schema<FromDvm> {
  const roster = rosterSchema();
  const { jobEvent, dvmEvent } = eventSchemas();
  const chunk = v.object({
    ...numbers('rank', 'attempt', 'pid', 'offset'),
    stream: word<StreamName>(),
    host: text,
    bytes: binary,
    last: flag,
  });
  return extensible({
    welcome: { ...numbers('version', 'daemon', 'silenceMs', 'outageMs'), roster },
    pong: {},
    roster: { roster },
    answer: { id: number, value: v.unknown(), error: v.nullable(text) },
    events: { events: v.array(v.object({ time: number, event: dvmEvent })), past: flag },
    'job-events': { events: v.array(jobEvent) },
    backlog: { droppedBytes: number, lost: flag },
    output: { chunks: v.array(chunk), confirm: flag },
    'stdin-room': { more: flag },
    suspended: {},
    'file-wanted': { index: number, first: flag },
    moved: { address: v.nullable(text) },
    ended: { result: resultSchema() },
    failed: { message: text },
  });
}

function eventSchemas(): { jobEvent: Schema<JobEvent>; dvmEvent: Schema<DvmEvent> } {
  const list = v.array(number);
  const attempt = { ...numbers('rank', 'attempt'), host: text };
  const mapped = v.object({ ...numbers('rank', 'program'), host: text, cpus: v.optional(list) });
  const room = numbers('slots', 'memoryBytes');
  const ofJobs = {
    'job-queued': numbers('job', 'ahead'),
    map: { ranks: v.array(mapped) },
    'job-start': numbers('job', 'size'),
    'rank-start': { ...attempt, pid: number },
    'rank-exit': { ...attempt, ...exitSchema().entries },
    'host-lost': {
      host: text,
      daemon: number,
      cause: word<LossCause>(),
      ranks: list,
      heir: v.nullable(number),
    },
    restart: { ...numbers('attempt', 'size'), ranks: list, hosts: v.array(text) },
    regrow: { ...numbers('from', 'size'), hosts: v.array(text) },
    waiting: { reason: word<WaitReason>(), message: text },
    hang: { ranks: list, detail: text },
    'state-report': reportSchema().entries,
    'hosts-wanted': { ...room, used: v.array(v.object({ host: text, ...room })) },
    warning: { message: text },
    'job-end': resultSchema().entries,
  };
  const daemon = { ...numbers('daemon', 'incarnation'), host: text };
  const dvmEvent = extensible({
    ...eachWith(ofJobs, { job: number, command: v.optional(text) }),
    view: { ...numbers('epoch', 'root'), failed: list },
    'daemon-up': { ...daemon, ...numbers('pid', 'slots') },
    'daemon-draining': daemon,
    isolated: numbers('daemon'),
    resumed: numbers('daemon'),
    'daemon-down': { ...numbers('daemon', 'epoch'), host: text, cause: word<LossCause | 'left'>() },
  });
  return { jobEvent: extensible(ofJobs), dvmEvent };
}

export function reportSchema(): ObjectOf<Omit<ReportEvent, 'type'>> {
  return v.object({
    reason: word<ReportReason>(),
    groups: v.array(rankGroupSchema),
    unanswered: v.array(text),
  });
}

function exceptionSchema(): Schema<RaisedException> {
  return v.object({ traceback: text, time: number });
}

function exitSchema(): ObjectOf<Exit> {
  const maybeText = v.optional(text);
  return v.object({
    kind: word<Exit['kind']>(),
    status: number,
    signal: maybeText,
    detail: maybeText,
    stderr: maybeText,
    exception: v.optional(exceptionSchema()),
    startTime: v.optional(number),
    durationMs: v.optional(number),
  });
}

export function resultSchema(): ObjectOf<JobResult> {
  const failure = v.object({
    ...numbers('attempt', 'atMs'),
    exit: exitSchema(),
    host: text,
    ranks: v.array(number),
    origin: v.optional(v.object({ rank: number, host: text, exception: exceptionSchema() })),
  });
  return v.object({
    ...numbers('job', 'status', 'size', 'succeeded', 'attempts'),
    ...numbers('failureCount', 'restartsUsed', 'retriesUsed', 'hostsLost'),
    outcome: word<JobResult['outcome']>(),
    message: text,
    cause: v.nullable(failure),
    failures: v.array(failure),
    failedTasks: v.optional(v.array(v.object({ task: number, text, host: text, exit: exitSchema() }))),
    failedTaskCount: v.optional(number),
  });
}

function answerSchemas(): FromDvmSchemas['answers'] {
  const result = resultSchema();
  const nothing = v.null();
  return {
    status: statusSchema(),
    logs: v.array(v.object({ daemon: number, lines: v.nullable(v.array(text)) })),
    describe: v.object({
      ...numbers('cores', 'memoryBytes', 'freeMemoryBytes', 'load'),
      cpus: v.array(cpuSchema),
    }),
    find: v.object({ token: text, size: number }),
    wait: result,
    kill: result,
    signal: nothing,
    drain: nothing,
    sync: nothing,
    hold: nothing,
    stop: nothing,
  };
}

function rosterSchema(): Schema<Roster> {
  const host = v.object({
    ...numbers('daemon', 'incarnation', 'slots', 'memoryBytes', 'pid'),
    name: text,
    state: word<RosterHost['state']>(),
    cause: v.nullable(word<LossCause>()),
    maxSlots: v.optional(number),
    gpus: v.optional(number),
    group: v.optional(text),
    preemptible: v.optional(flag),
    user: v.optional(text),
    port: v.optional(number),
  });
  return v.object({
    isolated: flag,
    stopping: flag,
    epoch: number,
    failed: v.array(number),
    members: v.array(v.object({ daemon: number, address: text })),
    hosts: v.array(host),
  });
}

function statusSchema(): Schema<DvmStatus> {
  const host = v.object({
    ...numbers('daemon', 'slots', 'usedSlots', 'gpus', 'usedGpus'),
    host: text,
    health: word<HostStatus['health']>(),
    cause: v.nullable(word<LossCause>()),
    parent: v.nullable(number),
    address: v.nullable(text),
    pid: v.nullable(number),
    vitals: v.nullable(vitalsSchema()),
  });
  const job = v.object({
    ...numbers('job', 'size', 'runningRanks', 'ageMs'),
    state: word<JobStatus['state']>(),
    command: text,
    hosts: v.array(text),
    detached: flag,
    lacksHosts: flag,
    rankStates: v.optional(v.array(rankStateSchema)),
  });
  const outcome = word<JobResult['outcome']>();
  return v.object({
    ...numbers('epoch', 'root', 'radix'),
    launcher: v.optional(v.object({ host: text, pid: number })),
    strategy: text,
    stopping: flag,
    // A daemon of release 0.1.0 does not say.
    isolated: v.optional(flag) as Schema<boolean>,
    hosts: v.array(host),
    jobs: v.array(job),
    ended: v.array(v.object({ ...numbers('job', 'status'), outcome, message: text, command: text })),
    outcomes: v.record(text, number),
  });
}

function numbers<const Name extends string>(...names: Name[]): Record<Name, Schema<number>> {
  return v.entriesFromList(names, number);
}

function word<Known extends string>(): Schema<Known> {
  return text as Schema as Schema<Known>;
}

function eachWith<Variants extends Record<string, v.ObjectEntries>, More extends v.ObjectEntries>(
  variants: Variants,
  more: More,
): { [Type in keyof Variants]: Variants[Type] & More } {
  const extended = Object.entries(variants).map(([type, entries]) => [type, { ...entries, ...more }]);
  return Object.fromEntries(extended);
}

/** Like `tagged`, but an object of an unknown type passes. Those who read it pass over types that they do not know. */
function extensible<Variants extends Record<string, v.ObjectEntries>>(
  variants: Variants,
): ReturnType<typeof tagged<Variants>> {
  const known = tagged(variants);
  const anyType = v.object({ type: text });
  const isUnknown = (value: unknown): boolean => v.is(anyType, value) && !Object.hasOwn(variants, value.type);
  return v.lazy((value) => (isUnknown(value) ? anyType : known)) as typeof known;
}
