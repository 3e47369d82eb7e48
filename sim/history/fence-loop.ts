import type { Member } from '../../lib/overlay/member.ts';
import type { FailurePolicy, FenceResult } from '../../lib/overlay/types.ts';
import type { Contribution, Outcome } from './observation.ts';
import type { HistoryRecorder } from './recorder.ts';

export function fenceOutcome({ data, failed, epoch }: FenceResult<Contribution>): Outcome {
  return { data: [...data], failed, epoch };
}

/** Enters a fence of one name again and again with all members, as an iterative computation does. */
export class FenceLoop {
  readonly #daemon: Member;
  readonly #recorder: HistoryRecorder;
  readonly #onFailure: FailurePolicy;
  #turn = 0;
  #roundsWanted = 0;
  #finishing = false;
  #state: 'idle' | 'waiting' | 'over' = 'idle';

  constructor(daemon: Member, recorder: HistoryRecorder, onFailure: FailurePolicy) {
    this.#daemon = daemon;
    this.#recorder = recorder;
    this.#onFailure = onFailure;
  }

  addRound(): void {
    this.#roundsWanted = Math.min(this.#roundsWanted + 1, 3);
    void this.#run();
  }

  /** Goes on until a round in which every member is ready to stop, so that nobody is left waiting. */
  finish(): void {
    this.#finishing = true;
    void this.#run();
  }

  async #run(): Promise<void> {
    while (this.#state === 'idle' && (this.#finishing || this.#roundsWanted > 0)) {
      this.#roundsWanted--;
      this.#state = 'waiting';
      const { error, data = [] } = await this.#enter();
      const ready = data.filter(([, { last }]) => last).length;
      const isOver = error ? error !== 'FENCE_FAILED' : ready >= this.#daemon.view.members.length;
      this.#state = isOver ? 'over' : 'idle';
    }
  }

  #enter(): Promise<Outcome> {
    const onFailure = this.#onFailure;
    const name = `step-or-${onFailure}`;
    const data = { life: this.#recorder.life, turn: this.#turn++, last: this.#finishing };
    return this.#recorder.call({ op: 'fence', name, turn: data.turn, onFailure }, async () =>
      fenceOutcome(await this.#daemon.fence(name, { data, onFailure })),
    );
  }
}
