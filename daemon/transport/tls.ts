// An `import` of node:tls makes Node read its list of root certificates, which takes 200 KB of heap for good. Links
// use a pre-shared key and no certificates, so the module is required instead.
import { createRequire } from 'node:module';
import type * as Tls from 'node:tls';

// Any path will do for a built-in module. `import.meta.url` would be missing in a program bundled as CommonJS.
export const { connect, createSecureContext } = createRequire(process.execPath)('node:tls') as typeof Tls;
