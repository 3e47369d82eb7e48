#!/bin/bash
# Runs the whole test suite again and again, and stops at the first run that fails. No suite may be skipped, so it
# needs what .ci/run installs. With --busy, a process spins on the last core throughout.
#
# Usage: repeat-suite.sh [--busy] [RUNS]
set -euo pipefail
cd "$(dirname "$0")/../.."

if [[ ${1-} == --busy ]]; then
  shift
  taskset -c $(($(nproc) - 1)) sh -c 'while :; do :; done' &
  spinner=$!
  trap 'kill $spinner' EXIT
fi
runs=${1:-10}
[[ $runs =~ ^[1-9][0-9]*$ ]] || { echo "usage: $0 [--busy] [RUNS]" >&2; exit 2; }

log=$(mktemp)
for ((run = 1; run <= runs; run++)); do
  SECONDS=0
  if ! CI=true NO_COLOR=1 npm test >"$log" 2>&1; then
    tail -n 60 "$log"
    echo "Run $run of $runs failed. All its output is in $log."
    exit 1
  fi
  echo "Run $run of $runs: $(grep -oP '^ +Tests +\K.*' "$log") in $SECONDS s"
done
rm "$log"
