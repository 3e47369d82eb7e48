/** The limits of a daemon's sockets and process. Those of the protocol are in lib/overlay/limits.ts. */
export const DAEMON_LIMITS = {
  minSecretCharacters: 16,
  maxSecretBytes: 4096,
  /** Those that a replica of a cluster accepts at once. */
  maxSecrets: 8,
  maxSecretFileBytes: 16 * 1024,
  /** How long a named pipe that is given as a file may be without a writer. */
  pipeWriterMs: 3000,
  /** For TLS, and a WebSocket's upgrade after it, however slowly the bytes trickle in. */
  handshakeMs: 10_000,
  /** Past this the oldest unfinished handshake is dropped, so that idle strangers cannot lock members out. */
  maxHandshakes: 2048,
  /** A connection with this much unsent asks its sender to wait. So a keepalive never queues behind more. */
  sendBufferBytes: 256 * 1024,
  /** How long a closing connection may take to send what it holds. */
  lingerMs: 2000,
  /** Log lines are dropped while this much is unwritten, so that a stalled reader never stalls the daemon. */
  maxUnwrittenLogBytes: 4 * 1024 * 1024,
} as const;
