import '../../dist/scripts/accept/launches.js'; // MOVED
