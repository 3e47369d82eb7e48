#!/bin/bash
# Usage: pytorch.sh [radixrun's options...]
# Trains examples/checkpoint/train.py on three ssh hosts, through a host's crash, a rank's hang and the host's return.
# The job must end with status 0, and with the step count and loss of a run that nothing disturbed.
# Needs root, and PyTorch at PYTORCH_PREFIX, which micromamba installs from conda-forge if it is missing.
set -euo pipefail
cd "$(dirname "$0")/../.."
steps=1000
prefix=${PYTORCH_PREFIX:-/opt/pytorch}
[[ -x $prefix/bin/python ]] || micromamba create -q -y -p "$prefix" -c conda-forge pytorch-cpu numpy
npm run -s build

export TESTNET_PREFIX=torch$$
work=$(mktemp -d)
log=$work/log
trap 'test/testnet down; rm -r "$work"' EXIT
test/testnet up 3

fail() { cat "$log"; echo "FAILED: $*"; exit 1; } >&2

# Usage: train CHECKPOINT PAUSE [radixrun's options...]
train() {
  test/testnet run dist/bin/radixrun.cjs "${@:3}" -x OMP_NUM_THREADS=1 \
    "$prefix/bin/python" examples/checkpoint/train.py "$work/$1" --steps $steps --pause "$2" >"$log" 2>&1
}

# Waits for a line that matches, after the line that the last call found.
found_at=0
await() {
  local deadline=$((SECONDS + 300)) hit running
  while :; do
    running=$(jobs -pr)
    hit=$(awk -v after=$found_at -v pattern="$1" 'NR > after && $0 ~ pattern { print NR; exit }' "$log")
    [[ -z $hit ]] || { found_at=$hit; return; }
    [[ -n $running ]] && ((SECONDS < deadline)) || fail "no line matched '$1'"
    sleep 0.2
  done
}

# Usage: await_restart WHAT ATTEMPT RANKS SECONDS
# The attempt must start within so many seconds, and go on from a checkpoint with so many ranks.
await_restart() {
  local began=$SECONDS
  await "starting attempt $2 "
  echo "$1: attempt $2 started after $((SECONDS - began)) s"
  ((SECONDS - began <= $4)) || fail "that is more than $4 s"
  await "^starting at step [1-9][0-9]*, world size $3\$"
  await '^saved step'
}

train undisturbed.pt 0 --host node1:1 || fail 'the undisturbed run failed'
expected=$(grep "^finished $steps steps" "$log") || fail 'the undisturbed run did not finish'

: >"$log"
train model.pt 0.05 --host 'node[1-3]:1' --events "$work/events" --on-failure restart-all --min-ranks 2 \
  --host-wait 2 --regrow --hang-timeout 45 "$@" &
job=$!
await '^starting at step 0, world size 3$'
await '^saved step 40$'

test/testnet crash node3
await_restart 'A host crashed' 2 2 30

rank_1=$(sed -n 's/.*"rank-start","rank":1,"attempt":2,.*"pid":\([0-9]*\).*/\1/p' "$work/events")
kill -STOP "$rank_1"
await_restart 'A rank hung' 3 2 60

test/testnet boot node3
await_restart 'The host came back' 4 3 15

wait $job || fail "the job ended with status $?"
grep -qxF "$expected" "$log" || fail "an undisturbed run $expected"
# The hang is one restart, and the crash another. Regrowth is free, and loses no step.
grep -Eq '^ +restarts +2 of' "$log" || fail 'the job did not use exactly two restarts'
last_saved=$(awk '/^saved step/ { step = $3 } /starting attempt 4 / { print step }' "$log")
grep -qx "starting at step $last_saved, world size 3" "$log" || fail 'the regrown job did not go on from its last step'
for host in node{0..3}; do
  for _ in {1..50}; do [[ -n $(test/testnet pids "$host") ]] || continue 2; sleep 0.2; done
  fail "$host still runs $(test/testnet pids "$host")"
done
# PyTorch warns that these hosts have no reverse DNS.
grep -v -e '^saved step' -e '^\[W' "$log"
echo "Status 0, and as in the undisturbed run: $expected"
