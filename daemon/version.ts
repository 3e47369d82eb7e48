import { createRequire } from 'node:module';

/** What a command prints for `--version`. */
export function versionText(command: string): string {
  const { version } = createRequire(import.meta.url)('#package') as { version: string };
  return `${command} ${version}\n`;
}
