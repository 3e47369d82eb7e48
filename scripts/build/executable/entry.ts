// The first code that the single executable runs. The name by which it was called chooses the command.
import { basename } from 'node:path';
import { getAsset } from 'node:sea';
import { runInThisContext, Script } from 'node:vm';
import { AS_NODE_VARIABLE } from '../../../daemon/launched/protocol.ts';

/** Daemons and supervisors are started as `node -e CODE`, and this file may be the only Node that a host has. */
function actAsNode([flag, code = '']: readonly string[]): void {
  if (flag === '-v') process.stdout.write(`${process.version}\n`);
  else runInThisContext(`(require) => {${code}\n}`)(require);
}

function runCommand(calledAs: string): void {
  const name = calledAs === 'radixctl' || calledAs === 'radixd' ? calledAs : 'radixrun';
  const cachedData = Buffer.from(getAsset(`${name}.v8`));
  new Script(getAsset(`${name}.cjs`, 'utf8'), { filename: name, cachedData }).runInThisContext()(require);
}

const [, calledAs = '', ...words] = process.argv;
if (process.env[AS_NODE_VARIABLE] === '1' && (words[0] === '-v' || words[0] === '-e')) actAsNode(words);
else runCommand(basename(calledAs));
