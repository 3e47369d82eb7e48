import { createHmac } from 'node:crypto';
import type { ConnectionOptions, TlsOptions } from 'node:tls';
import { createSecureContext } from './tls.ts';

const CONTEXT = {
  minVersion: 'TLSv1.3',
  // OpenSSL ties a key from a PSK callback to SHA-256.
  ciphers: 'TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256',
  // Left to itself, OpenSSL may agree on P-384, which more than doubles the cost of a handshake.
  ecdhCurve: 'X25519:P-256',
  // No certificate is ever trusted. This also spares loading the system's, which takes tens of milliseconds.
  ca: [],
} satisfies TlsOptions;

/** The label keeps the key apart from any other use of the same secret. Changing it splits overlays. */
function deriveKey(secret: string): Buffer {
  return createHmac('sha256', secret).update('radixrun tls-psk 1').digest();
}

/** Tells a server that accepts several keys which one the caller holds. It gives no more away than the handshake does. */
function identityOf(key: Buffer): string {
  return `radixrun ${createHmac('sha256', key).update('identity').digest('hex').slice(0, 16)}`;
}

/** A caller that names none of the keys is tried with the first. */
export function pskServerOptions(secrets: string | readonly string[]): TlsOptions {
  const keys = [secrets].flat().map(deriveKey);
  const byIdentity = new Map(keys.slice(1).map((key) => [identityOf(key), key]));
  return { ...CONTEXT, pskCallback: (_, identity) => byIdentity.get(identity) ?? keys[0] ?? null };
}

export function pskClientOptions(secret: string): ConnectionOptions {
  const psk = deriveKey(secret);
  const identity = identityOf(psk);
  return {
    secureContext: createSecureContext(CONTEXT),
    pskCallback: () => ({ psk, identity }),
    // Stated, because NODE_TLS_REJECT_UNAUTHORIZED changes the default.
    rejectUnauthorized: true,
    // Node calls this only for a server that ignored the key and showed a certificate.
    checkServerIdentity: () => new Error('the server does not hold the secret'),
  };
}

/** OpenSSL's messages hold its own file names and addresses; `reason` is the part for people. */
export function describeSocketError(error: Error & { reason?: string; code?: string }): string {
  return error.reason ?? (error.message || (error.code ?? 'unknown error'));
}
