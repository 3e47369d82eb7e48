// Runs the pinned DVM script of release 0.1.0 with the daemons of one build and the clients of the other. Its
// `radixctl grow` adds a daemon of the clients' build, so its later jobs and its takeover are in a mixed DVM.
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { inCheckout } from '../../checkout.ts';
import type { BuildPair } from './build.ts';

const SCRIPT = inCheckout('test/released/0.1.0/dvm.sh');
const HANG_MS = 300_000;

const RADIXCTL = `#!/bin/sh
if [ "$1" = start ]; then exec "$0-of-daemons" "$@"; else exec "$0-of-clients" "$@"; fi
`;

/** Returns what went wrong. */
export function tryDvm([daemons, clients]: BuildPair): string[] {
  const cwd = mkdtempSync(join(tmpdir(), 'radixrun-mixed-'));
  try {
    const bin = join(cwd, 'bin');
    mkdirSync(bin);
    writeFileSync(join(bin, 'radixctl'), RADIXCTL, { mode: 0o755 });
    symlinkSync(daemons.commands.radixctl, join(bin, 'radixctl-of-daemons'));
    symlinkSync(daemons.commands.radixd, join(bin, 'radixd'));
    symlinkSync(clients.commands.radixctl, join(bin, 'radixctl-of-clients'));
    symlinkSync(clients.commands.radixrun, join(bin, 'radixrun'));
    const PATH = [bin, dirname(process.execPath), process.env.PATH].join(delimiter);
    const env = { ...process.env, PATH, XDG_STATE_HOME: cwd };
    const { status, stderr, error } = spawnSync('sh', [SCRIPT], {
      cwd,
      env,
      encoding: 'utf8',
      timeout: HANG_MS,
    });
    return status === 0 ? [] : [`The script ended with ${error?.message ?? status}: ${stderr}`];
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}
