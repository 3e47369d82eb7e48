#!/bin/bash
# Usage: many-hosts.sh [HOSTS [radixrun's options...]]
# Launches one rank on each of 250 ssh hosts, checks the output and that nothing is left, and prints the time.
# Needs root and about 6 GiB of memory.
set -euo pipefail
cd "$(dirname "$0")/../.."
hosts=${1:-250}
export TESTNET_PREFIX=many$$
npm run -s build
trap 'test/testnet down' EXIT
test/testnet up "$hosts"

SECONDS=0
output=$(test/testnet run dist/bin/radixrun.cjs "${@:2}" --host "node[1-$hosts]:1" hostname)
echo "$hosts hosts took $SECONDS s"
diff <(sort -V <<<"$output") <(seq -f 'node%g' "$hosts")

for host in $(seq -f 'node%g' 0 "$hosts"); do
  left=$(test/testnet pids "$host")
  [[ -z $left ]] || { echo "$host still runs $left" >&2; exit 1; }
done
echo 'Each host answered once, and no process is left.'
