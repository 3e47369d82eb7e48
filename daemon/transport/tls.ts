// An `import` of node:tls makes Node read its list of root certificates, which takes 200 KB of heap for good. Links
// use a pre-shared key and no certificates, so the module is required instead.
import { createRequire } from 'node:module';
import type * as Tls from 'node:tls';

// Any path will do for a built-in module. `import.meta.url` would be missing in a program bundled as CommonJS.
export const { connect, createSecureContext, createServer } = createRequire(process.execPath)(
  'node:tls',
) as typeof Tls;

/** ALPN's name for the protocol in which a WebSocket is asked for. */
export const HTTP_PROTOCOL = 'http/1.1';
