import type { Member } from '../../lib/overlay/member.ts';
import type { MessageInfo } from '../../lib/overlay/types.ts';
import { Random } from '../world/random.ts';
import type { Application, Instruction } from './driver.ts';
import { FenceLoop } from './fence-loop.ts';
import { type Life, TOPICS } from './observation.ts';
import type { HistoryRecorder } from './recorder.ts';
import { type Invitation, SubsetFences } from './subset-fences.ts';

export const ACTIVITIES = ['send', 'xcast', 'fence', 'meeting', 'get'] as const;
export type Activity = (typeof ACTIVITIES)[number];

export interface WorkloadOptions {
  readonly seed: number;
  readonly activities: readonly Activity[];
  /** About how many calls the whole overlay makes in a burst. */
  readonly callsPerBurst: number;
  /** One message in eight is padded with up to this many bytes. */
  readonly maxPaddingBytes: number;
  /** Each daemon also keeps a call of each kind under way at all times. */
  readonly ceaseless?: boolean;
}

interface Payload {
  readonly life: Life;
  readonly id: number;
  readonly padding?: Uint8Array | undefined;
  readonly invitation?: Invitation | undefined;
}

const WEIGHTS: Record<Activity, number> = { send: 6, xcast: 3, fence: 0, meeting: 1, get: 1 };
/** The fence loops that all members run side by side, by seed. */
const LOOP_POLICIES = [['continue'], ['continue', 'error'], ['continue'], ['error'], ['error']] as const;
const EARLY_KEY = 'early';
const LATE_KEY = 'late';

/** The application that the checker understands. It runs unchanged on a simulated daemon and on a real one. */
export class Workload implements Application {
  readonly #daemon: Member;
  readonly #recorder: HistoryRecorder;
  readonly #options: WorkloadOptions;
  readonly #sleep: (delayMs: number) => Promise<void>;
  readonly #random: Random;
  readonly #choices: readonly Activity[];
  readonly #loops: readonly FenceLoop[];
  readonly #subsetFences: SubsetFences;
  #state: 'waiting' | 'working' | 'over' = 'waiting';
  #stall: { readonly over: Promise<void>; readonly end: () => void } | undefined;
  #invitations = 0;

  constructor(
    daemon: Member,
    recorder: HistoryRecorder,
    options: WorkloadOptions,
    sleep: (ms: number) => Promise<void>,
  ) {
    this.#daemon = daemon;
    this.#recorder = recorder;
    this.#options = options;
    this.#sleep = sleep;
    this.#random = new Random(options.seed + 7919 * recorder.life);
    this.#choices = options.activities.flatMap((activity) =>
      Array<Activity>(WEIGHTS[activity]).fill(activity),
    );
    const policies = options.activities.includes('fence')
      ? LOOP_POLICIES[options.seed % LOOP_POLICIES.length]!
      : [];
    this.#loops = policies.map((onFailure) => new FenceLoop(daemon, recorder, onFailure));
    this.#subsetFences = new SubsetFences(daemon, recorder);
    for (const topic of Object.values(TOPICS)) {
      daemon.subscribe<Payload>(topic, (payload, info) => this.#handle(topic, payload, info));
    }
    // A call made at the very moment of a view meets the tree while it is being rebuilt.
    daemon.on('view', () => {
      if (this.#random.chance(0.3)) this.#actAtRandom();
    });
    void daemon.closed.then(() => (this.#state = 'over'));
    this.#put(EARLY_KEY);
  }

  execute(instruction: Instruction): void {
    if (instruction === 'stall') this.#stall ??= newStall();
    if (instruction === 'release') {
      this.#stall?.end();
      this.#stall = undefined;
    }
    if (this.#state === 'over') return;
    if (instruction === 'begin') this.#begin();
    if (instruction === 'burst' && this.#state === 'working') void this.#burst();
    if (instruction === 'finish' || instruction === 'leave') this.#state = 'over';
    if (instruction === 'finish') {
      this.#put(LATE_KEY);
      for (const loop of this.#loops) loop.finish();
    }
  }

  #begin(): void {
    this.#state = 'working';
    if (!this.#options.ceaseless) return void this.#burst();
    for (const activity of this.#options.activities) void this.#repeat(activity);
  }

  async #repeat(activity: Activity): Promise<void> {
    while (this.#state === 'working') {
      await this.#act(activity);
      await this.#sleep(1);
    }
  }

  async #burst(): Promise<void> {
    const share = this.#options.callsPerBurst / this.#daemon.view.members.length;
    const calls = Math.floor(share + this.#random.fraction());
    const fenceAt = this.#random.below(calls + 1);
    for (let index = 0; index <= calls; index++) {
      if (this.#random.chance(0.4)) await this.#sleep(1 + this.#random.below(2));
      if (this.#state !== 'working') return;
      if (index === fenceAt) void this.#act('fence');
      else this.#actAtRandom();
    }
  }

  #actAtRandom(): void {
    const activity = this.#random.pick(this.#choices);
    if (activity && this.#state === 'working') void this.#act(activity);
  }

  async #act(activity: Activity): Promise<unknown> {
    const random = this.#random;
    // A run of messages on one stream is what fills a window or a ring, and what can be reordered.
    const run = (make: () => Promise<unknown>): Promise<unknown> =>
      Promise.all(Array.from({ length: random.chance(0.25) ? 2 + random.below(4) : 1 }, make));
    const topic = random.chance(0.3) ? TOPICS.slow : TOPICS.quick;
    const rank = random.pick(this.#daemon.view.members)!;
    switch (activity) {
      case 'send':
        return random.chance(0.1) ? this.#send(rank, TOPICS.ask) : run(() => this.#send(rank, topic));
      case 'xcast':
        return run(() => this.#xcast(topic));
      case 'fence':
        return this.#loops.forEach((loop) => loop.addRound());
      case 'meeting':
        return this.#xcast(TOPICS.invite, this.#drawInvitation());
      case 'get':
        return this.#get(rank, random.chance(0.3) && !this.#options.ceaseless ? LATE_KEY : EARLY_KEY);
    }
  }

  #send(to: number, topic: string): Promise<unknown> {
    const incarnation = this.#daemon.peer(to)?.incarnation ?? 0;
    return this.#recorder.call({ op: 'send', topic, to, incarnation }, (id) =>
      this.#daemon.send(to, topic, this.#payload(id)),
    );
  }

  #xcast(topic: string, invitation?: Invitation): Promise<unknown> {
    return this.#recorder.call({ op: 'xcast', topic }, (id) =>
      this.#daemon.xcast(topic, this.#payload(id, invitation)),
    );
  }

  #put(key: string): void {
    if (this.#options.activities.includes('get')) this.#daemon.put(key, this.#recorder.life);
  }

  #get(to: number, key: string): Promise<unknown> {
    const incarnation = this.#daemon.peer(to)?.incarnation ?? 0;
    return this.#recorder.call({ op: 'get', key, to, incarnation }, async () => ({
      owner: await this.#daemon.get<Life>(to, key),
    }));
  }

  #drawInvitation(): Invitation {
    const { members, epoch } = this.#daemon.view;
    const invited = members.filter(() => this.#random.chance(0.5));
    return {
      op: this.#random.chance(0.3) ? 'group' : 'fence',
      name: `meeting-${this.#recorder.life}-${this.#invitations++}`,
      members: invited,
      incarnations: invited.map((rank) => this.#daemon.peer(rank)!.incarnation),
      onFailure: this.#random.chance(0.5) ? 'continue' : 'error',
      epoch,
    };
  }

  #payload(id: number, invitation?: Invitation): Payload {
    const { life } = this.#recorder;
    if (!this.#random.chance(1 / 8)) return { life, id, invitation };
    const padding = new Uint8Array(this.#random.below(this.#options.maxPaddingBytes + 1));
    for (let index = 0; index < padding.length; index++)
      padding[index] = paddingByte(id, index, padding.length);
    return { life, id, invitation, padding };
  }

  #handle(topic: string, { life, id, padding, invitation }: Payload, info: MessageInfo): unknown {
    const intact =
      !padding || padding.every((byte, index) => byte === paddingByte(id, index, padding.length));
    this.#recorder.record({ type: 'message', topic, sender: life, id, intact, info });
    if (topic === TOPICS.slow) return this.#stall?.over ?? (this.#random.chance(0.2) && this.#sleep(1));
    if (topic === TOPICS.ask) return this.#send(info.from, TOPICS.quick);
    const { rank, incarnation } = this.#daemon;
    if (invitation?.incarnations[invitation.members.indexOf(rank)] !== incarnation) return undefined;
    return this.#sleep(1 + this.#random.below(3)).then(() => this.#subsetFences.accept(invitation));
  }
}

/** Depends on the place and on the whole length, so that a chunk that is missing or misplaced shows. */
function paddingByte(id: number, index: number, length: number): number {
  return (id + length + index + (index >> 8)) & 255;
}

function newStall(): { over: Promise<void>; end: () => void } {
  let end!: () => void;
  const over = new Promise<void>((resolve) => (end = resolve));
  return { over, end };
}
