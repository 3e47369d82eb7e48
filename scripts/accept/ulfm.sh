#!/bin/bash
# Usage: ulfm.sh [ROUNDS]
# Runs the ULFM solver on ssh hosts 20 times for each fault: a killed rank, a killed daemon, a crashed host, and a
# crashed host whose ranks it respawns on a spare.
# Needs root, and Open MPI 5 at OPENMPI5_PREFIX.
set -euo pipefail
cd "$(dirname "$0")/../.."
CI=true ULFM_ROUNDS=${1:-20} exec npm test -- --reporter verbose test/mpi/ulfm.test.ts
