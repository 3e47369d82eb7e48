#!/usr/bin/env node
import yargs, { type Argv } from 'yargs';
import { messageOf } from '../../lib/errors.ts';
import { rankCommands } from '../ctl/rank.ts';
import { simCommand } from '../ctl/sim.ts';

/** Each adds one command. A command loads what it needs only when it runs. */
const COMMANDS: ReadonlyArray<(parser: Argv) => Argv> = [rankCommands, simCommand];

const USAGE_STATUS = 125;

async function main(): Promise<void> {
  const parser = yargs(process.argv.slice(2))
    .scriptName('radixctl')
    .parserConfiguration({ 'duplicate-arguments-array': false })
    .demandCommand(1, 'name a command; radixctl --help lists them')
    .strict()
    .version(false)
    .fail(false);
  await COMMANDS.reduce((built, add) => add(built), parser).parseAsync();
}

// A reader such as `head` may stop early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

main().catch((error: unknown) => {
  process.stderr.write(`radixctl: ${messageOf(error)}\n`);
  process.exitCode = USAGE_STATUS;
});
