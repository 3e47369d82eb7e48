// Usage: compile-daemon.js BUNDLE OUTPUT. Saves V8's bytecode for a bundle, so that hosts need not parse it.
import { readFileSync, writeFileSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';

const [bundle, output] = process.argv.slice(2);

// V8 would otherwise compile each function only when it is first called.
setFlagsFromString('--no-lazy');
const script = new Script(readFileSync(bundle, 'utf8'), { filename: 'radixd' });
setFlagsFromString('--lazy');
writeFileSync(output, script.createCachedData());
