import type { World } from '../host/machine.ts';
import { type Answer, type DynamicRequest, isSameWorld, type Lookup, type News } from '../wire/dynamic.ts';

type Answered = (answer: Answer) => void;

/** What one world's ranks on this host have asked of the controller: spawns and names. */
export class ControllerRequests {
  readonly #world: Pick<World, 'id' | 'ask'>;
  /** By rank and id, since every host hears the answers to all the world's ranks. */
  readonly #open = new Map<string, Answered>();
  /** The lookups that found nothing, and ask again when their key is published. */
  readonly #sleeping = new Set<{ readonly key: string; wake(): void }>();
  #lastId = 0;

  constructor(world: Pick<World, 'id' | 'ask'>) {
    this.#world = world;
  }

  ask(rank: number, request: DynamicRequest, answered: Answered): void {
    this.#open.set(`${rank} ${++this.#lastId}`, answered);
    this.#world.ask(rank, this.#lastId, request);
  }

  /**
   * Looks a name up until it is there. The returned function ends the wait, after which `answered` still hears how the
   * last lookup went, since that may have taken a name that can be read only once.
   */
  awaitName(rank: number, request: Lookup, answered: Answered): () => void {
    let isWanted = true;
    const lookup = {
      key: request.key,
      wake: (): void =>
        this.ask(rank, request, (answer) => {
          if (answer.type === 'missing' && isWanted) this.#sleeping.add(lookup);
          else answered(answer);
        }),
    };
    lookup.wake();
    return () => {
      isWanted = false;
      if (this.#sleeping.delete(lookup)) answered({ type: 'missing' });
    };
  }

  news(news: News): void {
    if (news.type === 'answer' && isSameWorld(news.to.world, this.#world.id)) {
      const key = `${news.to.rank} ${news.id}`;
      const answered = this.#open.get(key);
      this.#open.delete(key);
      answered?.(news.answer);
    } else if (news.type === 'published') {
      for (const lookup of this.#sleeping)
        if (lookup.key === news.key && this.#sleeping.delete(lookup)) lookup.wake();
    }
  }
}
