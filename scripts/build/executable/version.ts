// Stands in for daemon/version.ts in the single executable, which has no package.json beside it.
import { getAsset } from 'node:sea';

export function versionText(command: string): string {
  return `${command} ${getAsset('version', 'utf8')}\n`;
}
