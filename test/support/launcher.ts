import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { radixrun, scratchDir } from './files.ts';
import { type RunOptions, start } from './processes.ts';
import { until } from './wait.ts';

/** The command line of a launch. `options` is split at spaces, and the program is taken as it is. */
export function commandLine(options: string, ...program: string[]) {
  return [process.execPath, radixrun, ...options.split(' ').filter(Boolean), ...program];
}

/** The same for ranks that run a shell script. */
export function scriptLine(options: string, script: string) {
  return commandLine(options, 'sh', '-c', script);
}

export function startScript(options: string, script: string, runOptions?: RunOptions) {
  return start(scriptLine(options, script), runOptions);
}

export function runScript(options: string, script: string, runOptions?: RunOptions) {
  return startScript(options, script, runOptions).finished;
}

/** Runs a bash script in which `radixrun` is the built command. */
export function startShell(script: string, runOptions: RunOptions = {}) {
  const env = { ...runOptions.env, PATH: `${folderWithRadixrun()}:${process.env.PATH}` };
  return start(['bash', '-c', script], { ...runOptions, env });
}

export function folderWithRadixrun() {
  const folder = scratchDir();
  const script = `#!/bin/sh\nexec '${process.execPath}' '${radixrun}' "$@"\n`;
  writeFileSync(join(folder, 'radixrun'), script, { mode: 0o755 });
  return folder;
}

export function sortedLines(text: string) {
  return text.split('\n').slice(0, -1).sort();
}

/** A scratch folder that holds these files. */
export function folderWith(files: Record<string, string | Uint8Array>, mode = 0o644) {
  const folder = scratchDir();
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content, { mode });
  return folder;
}

/** A file for `--events`, which can be read while it grows. */
export class EventFile {
  readonly path = join(scratchDir(), 'events');

  all(type?: string) {
    const lines = existsSync(this.path) ? readFileSync(this.path, 'utf8').split('\n').slice(0, -1) : [];
    return lines.map((line) => JSON.parse(line)).filter((event) => (type ?? event.type) === event.type);
  }

  /** Waits for an event of this type that has these fields. */
  first(type: string, fields: Record<string, unknown> = {}) {
    const fits = (event) => Object.entries(fields).every(([name, value]) => event[name] === value);
    return until(
      () => this.all(type).find(fits),
      () => `${type} ${JSON.stringify(fields)} among ${JSON.stringify(this.all())}`,
    );
  }

  async count(type: string, wanted: number) {
    await until(() => this.all(type).length >= wanted, `${wanted} of ${type}`);
    return this.all(type);
  }

  async daemonPid(daemon: number): Promise<number> {
    return (await this.first('daemon-up', { daemon })).pid;
  }
}

/** One letter, as ps shows it: T is stopped. */
export function processState(pid: number) {
  return /\) (\S) [^)]*$/.exec(readFileSync(`/proc/${pid}/stat`, 'utf8'))![1];
}

/** In a rank's shell script, its daemon's pid. The rank's parent is a keeper, whose parent is the daemon's supervisor. */
export const DAEMON_PID = '$(ps -o ppid= -p $(ps -o ppid= -p $PPID) | tr -d " ")';
