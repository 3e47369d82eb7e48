import type { Connection, ConnectionListener, Runtime } from '../runtime.ts';

/** All that a replica takes from the outside world. `daemon/` makes it of a real port, and `sim/` of a virtual one. */
export interface ClusterHost {
  readonly runtime: Runtime;
  /** Milliseconds since 1970. */
  wallTimeMs(): number;
  /** Differs from every other that any replica ever gets. */
  newId(): string;
  /** The addresses that a seed stands for at present. */
  resolve(seed: string): Promise<readonly string[]>;
  /** The address that others dial. `localHost` is this end of a connection to one of them. */
  address(localHost: string | undefined): string;
  /** Hands over the connections that prove the secret. */
  serve(accept: (connection: Connection) => ConnectionListener): void;
  /** Frees the port. */
  close(): void;
}
