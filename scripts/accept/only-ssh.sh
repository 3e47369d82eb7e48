#!/bin/bash
# Usage: only-ssh.sh
# Runs jobs through long faults on hosts that have no Node and open only port 22, from a machine that takes no
# connection at all, with the default keepalives. Prints what each took. Needs root, and about four minutes.
set -euo pipefail
cd "$(dirname "$0")/../.."
export TESTNET_PREFIX=onlyssh$$ PATH=$PATH:/usr/sbin
npm run -s build
work=$(mktemp -d)
trap 'test/testnet down; rm -r "$work"' EXIT
test/testnet up 3

on() { test/testnet on "$@"; }
fail() { echo "FAILED: $*" >&2; cat "$work/err" "$work/left" >&2; exit 1; }
took() { echo "$1: $(((${EPOCHREALTIME/./} - since) / 1000)) ms"; }
mark() { since=${EPOCHREALTIME/./}; }
await() {
  local deadline=$((SECONDS + 90))
  until "$@"; do ((SECONDS < deadline)) || fail "waited in vain for: $*"; sleep 0.05; done
}
has() { (($(grep -c "$2" "$work/$1") >= ${3:-1})); }
# sshd stays until its own TCP connection times out.
is_clean() {
  for host; do test/testnet pids "$host"; done | xargs -r ps -o stat=,args= | grep -v -e ^Z -e sshd: >"$work/left" || true
  [[ ! -s $work/left ]]
}
# Starts a job in the background, whose ranks go on until the file `go` is there.
start() {
  rm -f "$work/go"; : >"$work/events"
  test/testnet run dist/bin/radixrun.cjs --events "$work/events" "$@" sh -c \
    'i=0; until [ -e "$0/go" ]; do echo $RANK $RADIXRUN_ATTEMPT $((i += 1)); sleep 0.1; done' "$work" \
    >"$work/out" 2>"$work/err" &
  job=$!
  await has events rank-start 2
}
# Ends it, and checks how many hosts were lost and that no attempt's output has a gap.
finish() {
  : >"$work/go"
  wait "$job" || fail "the job ended with status $?"
  [[ $(grep -c host-lost "$work/events") == "$1" ]] || fail "it did not lose $1 hosts"
  awk '$3 != ++seen[$1, $2] { exit 1 }' "$work/out" || fail 'its output has a gap'
}

for host in node{0..3}; do
  match='tcp dport != 22'; [[ $host != node0 ]] || match=
  on "$host" nft "add table inet wall; add chain inet wall in { type filter hook input priority 0; }
    add rule inet wall in iifname eth0 tcp flags == syn $match drop"
  [[ $host == node0 ]] || on "$host" sh -c 'for node in $(which -a node nodejs); do mount -n --bind /dev/null $node; done'
done
two=(--host node1:1,node2:1)

for what in 'A first launch, which sends Node to three hosts' 'The next launch'; do
  mark; on node0 dist/bin/radixrun.cjs --host 'node[1-3]:1' true 2>"$work/err" || fail "$what"; took "$what"
done
mark; on node0 dist/bin/radixrun.cjs --transport ssh --host 'node[1-3]:1' true; took 'The same with --transport ssh'

mark
bytes=$(on node0 dist/bin/radixrun.cjs --transport ssh --host node1:1 head -c 500000000 /dev/zero | wc -c)
((bytes == 500000000)) || fail "$bytes bytes of output arrived"
took '500 MB of output'

for sharing in no auto; do
  start "${two[@]}" --ssh-args "-o ControlMaster=$sharing -o ControlPath=$work/%h -o ControlPersist=1"
  port=$(on node0 ss -Htn state established dst 10.77.0.2 | awk '{ sub(/.*:/, "", $3); print $3 }')
  mark; on node0 nft "add table inet nat; add chain inet nat in { type filter hook input priority 0; }
    add chain inet nat out { type filter hook output priority 0; }
    add rule inet nat in tcp dport $port drop; add rule inet nat out tcp sport $port drop"
  await has events mended; took "A connection that a NAT has forgotten is made again (ControlMaster=$sharing)"
  sleep 20; finish 0
  on node0 nft delete table inet nat
done

start "${two[@]}"
test/testnet cut node0; sleep 45
mark; test/testnet heal; await has events resumed; took 'The job goes on after an outage of 45 s'
finish 0

start "${two[@]}" --on-failure restart
daemon=$(sed -n '/daemon-up.*node2/s/.*"pid":\([0-9]*\).*/\1/p' "$work/events")
kill -STOP "$daemon"; await has events host-lost; kill -CONT "$daemon"
has events '"cause":"silent"' || fail 'a stopped daemon was taken for dead'
finish 1
mark; await is_clean node1 node2; took 'A daemon that was given up while it was stopped is gone'

start "${two[@]}"
mark; kill -KILL "$job"; wait "$job" 2>/dev/null || true
await is_clean node1 node2; took 'Nothing is left of a killed launcher'

start --host 'node[1-3]:1' --spares 1 --on-failure restart-all
mark; test/testnet crash node2; await has events '"rank-start".*"attempt":2' 2; took 'From a crash to the restart'
finish 1
await is_clean node0 node1 node3
echo 'All passed.'
