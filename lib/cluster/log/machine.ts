import { messageOf, OverlayError } from '../../errors.ts';
import { decodePayload } from '../../overlay/wire/payload.ts';
import { show } from '../../validation.ts';
import { CLUSTER_LIMITS } from '../limits.ts';
import type { MachineDefinition } from '../types.ts';
import { decodeImage, encodeImage } from './image.ts';

export type Definition = MachineDefinition<unknown, unknown, unknown>;

export type Outcome = { readonly value: unknown } | { readonly error: unknown };

/**
 * One of the user's state machines on this replica. Until `replicate` has defined it, it keeps what it is given as
 * bytes, so the replica holds the state for the others all the same.
 */
export class StateMachine {
  readonly #name: string;
  #running: { readonly definition: Definition; state: unknown } | undefined;
  #saved: Uint8Array | null = null;
  #backlog: Uint8Array[] = [];
  #backlogBytes = 0;

  constructor(name: string) {
    this.#name = name;
  }

  get isDefined(): boolean {
    return this.#running !== undefined;
  }

  get state(): unknown {
    return this.#running?.state;
  }

  /** Throws what `initial` or `load` throws, and BAD_PAYLOAD for a state that could not be sent to a joiner. */
  define(definition: Definition): void {
    const state = this.#stateFrom(definition, this.#saved);
    if (this.#saved === null) this.#encode(definition, state);
    this.#run(definition, state, this.#backlog);
  }

  /** An error that `apply` throws is the command's outcome, on every replica alike. */
  apply(bytes: Uint8Array): Outcome {
    const running = this.#running;
    if (!running) return { value: this.#keep(bytes) };
    try {
      return { value: running.definition.apply(running.state, decodePayload(bytes)) };
    } catch (error) {
      return { error };
    }
  }

  save(): [name: string, saved: Uint8Array | null, commands: Uint8Array[]] {
    const running = this.#running;
    return [
      this.#name,
      running ? this.#encode(running.definition, running.state) : this.#saved,
      [...this.#backlog],
    ];
  }

  restore(saved: Uint8Array | null, commands: readonly Uint8Array[]): void {
    const definition = this.#running?.definition;
    if (definition) return this.#run(definition, this.#stateFrom(definition, saved), commands);
    [this.#saved, this.#backlog, this.#backlogBytes] = [saved, [], 0];
    for (const bytes of commands) this.#keep(bytes);
  }

  #run(definition: Definition, state: unknown, commands: readonly Uint8Array[]): void {
    this.#running = { definition, state };
    [this.#saved, this.#backlog, this.#backlogBytes] = [null, [], 0];
    for (const bytes of commands) this.apply(bytes);
  }

  #keep(bytes: Uint8Array): void {
    const { maxBacklogBytes, commandOverheadBytes } = CLUSTER_LIMITS;
    this.#backlog.push(bytes);
    this.#backlogBytes += bytes.length + commandOverheadBytes;
    if (this.#backlogBytes <= maxBacklogBytes) return;
    const message = `over ${maxBacklogBytes} bytes of commands wait for ${show(this.#name)}: every replica must call replicate`;
    throw new OverlayError('OVERLOADED', message);
  }

  #stateFrom(definition: Definition, saved: Uint8Array | null): unknown {
    if (saved === null) return definition.initial();
    return definition.load ? definition.load(decodeImage(saved)) : decodeImage(saved);
  }

  #encode(definition: Definition, state: unknown): Uint8Array {
    try {
      return encodeImage(definition.save ? definition.save(state) : state);
    } catch (cause) {
      const advice = definition.save ? '' : '. Give replicate the functions save and load';
      const message = `the state of ${show(this.#name)} cannot be sent to a joiner: ${messageOf(cause)}${advice}`;
      throw new OverlayError('BAD_PAYLOAD', message, { cause });
    }
  }
}
