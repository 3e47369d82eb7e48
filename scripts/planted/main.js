import '../../dist/scripts/planted/main.js'; // MOVED
