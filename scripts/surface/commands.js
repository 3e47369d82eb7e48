// The commands and their options, as the built commands tell them.
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { RADIXRUN_FLAGS } from '../../dist/launcher/cli/command-line.js';
import { flagOf } from '../../dist/launcher/cli/scan.js';

const byCode = (a, b) => (a < b ? -1 : 1);

async function helpOf(line) {
  const [command, ...words] = line.split(' ');
  const path = fileURLToPath(new URL(`../../dist/bin/${command}.cjs`, import.meta.url));
  return (await promisify(execFile)(process.execPath, [path, ...words, '--help'])).stdout;
}

async function flagsOf(line) {
  const rows = (await helpOf(line)).matchAll(/^ {2}(?: {4})?(-\w(?:, --[\w-]+)?|--[\w-]+)/gm);
  return [line, [...rows].map(([, names]) => names.replace(',', '')).sort(byCode)];
}

/** A map from `radixd` or `radixctl start` to its options, each with its spellings and values. */
export async function commandOptions() {
  const listed = (await helpOf('radixctl')).match(/(?<=^ {2})radixctl [a-z]+/gm);
  const others = await Promise.all(['radixctl', ...new Set(listed.sort(byCode)), 'radixd'].map(flagsOf));
  // From the table, which also has the spellings that the help leaves out.
  const own = RADIXRUN_FLAGS.flatMap(({ options }) => options).map(({ names, values = [] }) =>
    [...names.map(flagOf), ...values].join(' '),
  );
  return new Map([['radixrun', own.sort(byCode)], ...others]);
}
