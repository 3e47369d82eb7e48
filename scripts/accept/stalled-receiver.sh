#!/bin/sh
# A receiver stalls for 30 s under each strategy: every daemon's memory stays flat, and nobody is evicted.
cd "$(dirname "$0")/../.." && STALL_MS=30000 exec npm test -- test/daemon/guarantees.test.ts -t 'a stalled receiver'
