// Turns the options for files of output into the names that the launcher, or for a detached job each host, writes to.
import { accessSync, constants, mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { bytesOf } from '../../daemon/os-text.ts';
import { absolute } from '../../daemon/own-process.ts';
import type { OutputFiles } from '../../lib/jobs/spec/spec.ts';
import { LaunchError, withCause } from '../errors.ts';
import type { StreamOptions } from '../options/launch-options.ts';

/** Undefined if no file is asked for. */
export function outputFilesOf(options: StreamOptions, jobName: string): OutputFiles | undefined {
  const { outputFile, outputPattern, outputDir, mergeStderr } = options;
  if (outputFile === undefined && outputDir === undefined) return undefined;
  const conversion = outputPattern ? (outputFile?.search(/[^/]*(?:%|$)/) ?? -1) : -1;
  return {
    pattern: conversion < 0 ? undefined : checkPattern(outputFile?.slice(conversion) ?? ''),
    file: outputFile && absolute(conversion < 0 ? outputFile : outputFile.slice(0, conversion) || '.'),
    dir: outputDir && absolute(outputDir),
    merges: mergeStderr === true,
    jobName,
  };
}

/** Makes the files' folders on this machine, so that a mistake shows before the job starts. */
export function prepareFolders({ file, pattern, dir }: OutputFiles): void {
  for (const folder of [pattern === undefined ? file && dirname(file) : file, dir]) {
    if (!folder) continue;
    withCause(`cannot write output in ${folder}: `, () => {
      mkdirSync(bytesOf(folder), { recursive: true });
      accessSync(bytesOf(folder), constants.W_OK);
    });
  }
}

function checkPattern(pattern: string): string {
  const unknown = pattern.match(/%.?/gs)?.find((conversion) => !/^%[nrRh%]$/.test(conversion));
  if (unknown === undefined) return pattern;
  throw new LaunchError(
    `the pattern of --output file= has ${unknown}, and may have only %n, %r, %R, %h and %%`,
  );
}
