#!/usr/bin/env node
import { createRequire } from 'node:module';
import type { Argv } from 'yargs';
import { messageOf } from '../../lib/errors.ts';
import { completionCommand } from '../ctl/completion.ts';
import { DVM_COMMANDS, dvmCommandOf } from '../ctl/dvm/main.ts';
import { rankCommands } from '../ctl/rank.ts';
import { simCommand } from '../ctl/sim.ts';

/** Each adds one command. A command loads what it needs only when it runs. */
const COMMANDS: ReadonlyArray<(parser: Argv) => Argv> = [rankCommands, simCommand, completionCommand];

const USAGE_STATUS = 125;

async function main(): Promise<void> {
  const words = process.argv.slice(2);
  const dvmCommand = dvmCommandOf(words);
  if (dvmCommand) return dvmCommand();
  // A reader such as `head` may stop early.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
  // yargs takes longer to load than most DVM commands take to run.
  const { default: yargs } = await import('yargs');
  const { version } = createRequire(import.meta.url)('#package') as { version: string };
  const parser = yargs(words)
    .scriptName('radixctl')
    .parserConfiguration({ 'duplicate-arguments-array': false })
    .demandCommand(1, 'name a command; radixctl --help lists them')
    .strict()
    .version(`radixctl ${version}`)
    .alias('help', 'h')
    .recommendCommands()
    .epilogue('radixctl COMMAND --help tells more of each.')
    .fail(false);
  for (const { name, operands, summary } of DVM_COMMANDS)
    parser.command(`${name} ${operands.replace('JOB', '<JOB>')}`, summary);
  await COMMANDS.reduce((built, add) => add(built), parser).parseAsync();
}

main().catch((error: unknown) => {
  process.stderr.write(`radixctl: ${messageOf(error)}\n`);
  process.exitCode = USAGE_STATUS;
});
