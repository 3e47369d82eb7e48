import { messageOf } from '../../errors.ts';
import type { FilePiece } from '../wire/files.ts';
import type { JobRunner } from './machine.ts';

/** Stores the first whole transfer that this host sees. */
export class FileReceiver {
  state: 'waiting' | 'stored' | { readonly failure: string };
  /** The client's session in which the transfer under way began. */
  #session: number | undefined;

  constructor(files: number) {
    this.state = files === 0 ? 'stored' : 'waiting';
  }

  async received(
    runner: Pick<JobRunner, 'store'>,
    { session, index, offset, bytes, last }: FilePiece,
  ): Promise<void> {
    if (index === 0 && offset === 0 && session >= (this.#session ?? 0)) this.#session = session;
    if (this.state !== 'waiting' || session !== this.#session) return;
    try {
      await runner.store(index, offset, bytes);
      if (last) this.state = 'stored';
    } catch (error) {
      this.state = { failure: `could not store a preloaded file: ${messageOf(error)}` };
    }
  }
}
