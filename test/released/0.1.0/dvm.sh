#!/bin/sh
# An operator's script for a DVM. It needs radixctl, radixrun, radixd and node on its PATH, and an empty folder.
set -eu

fail() { echo "dvm.sh: $*" >&2; exit 1; }
same() { [ "$1" = "$2" ] || fail "got '$1' in place of '$2'"; }
exits() { wanted=$1; shift; got=0; "$@" >out 2>err || got=$?; [ $got = "$wanted" ] || fail "$* gave $got: $(cat err)"; }
# Prints an expression of `all`, the JSON lines of standard input, and of `it`, the last of them.
json() {
  node -p "const all = fs.readFileSync(0, 'utf8').trim().split('\n').map((line) => JSON.parse(line));
    const it = all.at(-1); String($1)"
}
ctl() { command=$1; shift; radixctl "$command" --dvm my.dvm "$@"; }
run() { radixrun --dvm my.dvm "$@"; }

trap 'ctl stop >/dev/null 2>&1 || true; [ -z "${founder-}" ] || kill "$founder"' EXIT
trap 'exit 143' TERM

ctl start --local-hosts 3:2 --radix 2 --strategy ack --keepalive-time 30s --log-level info --json >out
same "$(json '[it.slots, it.hosts, path.basename(it.dvm)]' <out)" 6,local1,local2,local3,my.dvm
same "$(ls -l my.dvm | cut -c1-10)" -rw-------

# Jobs in the foreground.
same "$(run -n 3 --map-by node -x WORD=hi --output rank sh -c 'echo $WORD $RADIXRUN_HOST' | sort | paste -sd, -)" \
  '[0]<stdout>: hi local1,[1]<stdout>: hi local2,[2]<stdout>: hi local3'
same "$(echo input | run -n 1 --host local2 cat)" input
same "$(run -N 1 --exclude local3 sh -c '
  radixctl put name "rank$RANK" && radixctl fence --timeout 5m && radixctl get $((1 - RANK)) name' | sort | xargs)" 'rank0 rank1'
exits 7 run -n 2 sh -c 'exit 7'
exits 127 run -n 1 no-such-program-anywhere
exits 125 run -n 7 true
exits 125 run --radix 4 true

# Detached jobs and the queue.
job=$(run --detach -n 1 sh -c 'echo kept; exit 3')
exits 3 ctl wait "$job" --json
same "$(json '[it.job, it.status, it.outcome, it.cause.exit.kind]' <out)" "$job,3,failed,exited"
exits 3 ctl attach "$job"
same "$(cat out)" kept

job=$(run --detach --json sleep 600 | json it.job)
exits 125 run --no-queue -n 1 true
queued=$(run --detach -n 1 echo late)
same "$(ctl status --json | json '[it.radix, it.strategy, it.stopping, it.root, it.jobs.map((job) => job.state)]')" \
  2,ack,false,0,running,queued
ctl kill "$job" --signal TERM >out
exits 143 ctl wait "$job"
same "$(ctl attach "$queued" --json | json 'all.filter((e) => e.type === "output").map((e) => e.text).join("").trim()')" late

# What the DVM says of itself.
same "$(ctl events --no-follow | json "all.find((e) => e.type === 'job-end' && e.job === $job).status")" 143
same "$(ctl logs local1 --json | json '[it.from, typeof it.msg, typeof it.level, typeof it.time]')" local1,string,number,number
ctl metrics >out
grep -q '^radixrun_daemon_up{.*host="local1".*} [01]$' out || fail "local1 is not in the metrics: $(cat out)"
same "$(ctl metrics --json | json 'it.find((metric) => metric.name === "radixrun_root").samples[0].value')" 0

# Hosts go and come, and the DVM outlives its root.
same "$(ctl shrink local3 --now --json | json it.removed)" local3
same "$(ctl grow --local-hosts 1:2 --json | json '[it.added.length, it.failed.length]')" 1,0
kill -9 "$(ctl status --json | json 'it.hosts.find((host) => host.daemon === it.root).pid')"
same "$(run -n 6 echo alive | grep -c alive)" 6
same "$(ctl status --json | json '[it.root > 0, it.hosts.filter((host) => host.health !== "down").length]')" true,3

same "$(ctl stop --json | json it.stopped)" 3
[ ! -e my.dvm ] || fail 'stop left the contact file'
exits 125 ctl status

# A DVM of one daemon that is started by hand.
(umask 077 && echo 'the secret of a pinned script' >secret)
exits 2 radixd --secret-file secret --radix 1
radixd --secret-file secret --listen 127.0.0.1:0 --name solo --slots 2 --dvm my.dvm 2>radixd.log &
founder=$!
until [ -s my.dvm ]; do kill -0 $founder || fail "radixd ended: $(cat radixd.log)"; sleep 0.1; done
same "$(run sh -c 'echo $RADIXRUN_HOST' | xargs)" 'solo solo'
kill -TERM $founder
wait $founder || fail "radixd left with status $?"
founder=

echo ok
