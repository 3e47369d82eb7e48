#!/bin/bash
# Usage: mpi4py.sh CHECKOUT PREFIX [HOSTS]...
# Runs mpi4py's test suite and that of its futures under radixrun and under the library's own mpiexec, on one ssh host and
# on three, and compares the results. CHECKOUT is mpi4py's source. PREFIX has Python, the same release of mpi4py, and
# Open MPI 5 or MPICH 5, as from: micromamba create -p PREFIX -c conda-forge mpi4py numpy openmpi=5. Needs root.
set -euo pipefail
checkout=$(realpath "$1") prefix=$(realpath "$2")
shift 2
(($#)) || set -- 1 3
cd "$(dirname "$0")/../.."
radixrun=(node "$PWD/dist/bin/radixrun.cjs" --oversubscribe) testnet=$PWD/test/testnet
logs=$(mktemp -d)
export PATH=$prefix/bin:$PATH TESTNET_PREFIX=py$$
trap '"$testnet" down' EXIT
"$testnet" up 3

# The hosts share this machine's cores, so ranks must not spin.
if [[ -x $prefix/bin/ompi_info ]]; then
  settings=(OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,sm,tcp OMPI_MCA_osc=^ucx)
  mpiexec=(mpiexec --allow-run-as-root --map-by :oversubscribe --bind-to none) pass=-x
else
  settings=(MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp MPIR_CVAR_CH4_PROGRESS_THROTTLE=1)
  settings+=(MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT=20)
  mpiexec=(mpiexec) pass=
fi
for setting in "${settings[@]}"; do
  export "${setting?}"
  radixrun+=(-x "$setting")
  [[ -z $pass ]] || mpiexec+=("$pass" "$setting")
done
# Some tests make a file on one host and open it on another.
mkdir "$logs/tmp"
python=(env TMPDIR="$logs/tmp" "$prefix/bin/python")

# Each rank's counts, and the names of the tests that failed.
results() {
  local log=$logs/$1 status=0
  shift
  (cd "$checkout" && timeout "${LIMIT:-1800}" "$testnet" run "$@" </dev/null >"$log" 2>&1) || status=$?
  grep -aoE 'Ran [0-9]+ tests|\bOK( \(skip.*\))?$|FAILED \(.*\)|^(FAIL|ERROR): .*' "$log" | sort -u | paste -sd ';'
  echo "status $status"
}

# Those that spawn begin with one rank. With more, the futures spawn nothing, and Open MPI's own launcher can hang.
declare -A parts=(
  [main]='test/main.py -e spawn' [futures]=demo/futures/test_futures.py
  [spawn]='test/main.py -i spawn' [pools]=demo/futures/test_futures.py
)

differ=0
for count in "$@"; do
  if ((count == 1)); then hosts=node1:2 ranks=2; else hosts=node1:1,node2:1,node3:1 ranks=3; fi
  for suite in ${SUITES:-spawn pools futures main}; do
    read -ra words <<<"${parts[$suite]}"
    [[ $suite == spawn || $suite == pools ]] && size=1 || size=$ranks
    launch=(-host "$hosts" -n "$size" "${python[@]}" "${words[@]}" -v)
    ours=$(results "$suite.$count.radixrun" "${radixrun[@]}" "${launch[@]}")
    theirs=$(results "$suite.$count.mpiexec" "${mpiexec[@]}" "${launch[@]}")
    printf '%s on %s\n  radixrun: %s\n  mpiexec:  %s\n' "$suite" $hosts "${ours//$'\n'/; }" "${theirs//$'\n'/; }"
    [[ $ours == "$theirs" ]] || differ=1
  done
done
echo "The logs are in $logs"
exit $differ
