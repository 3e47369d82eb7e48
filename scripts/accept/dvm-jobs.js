import '../../dist/scripts/accept/dvm-jobs.js'; // MOVED
