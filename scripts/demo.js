import '../dist/scripts/demo.js'; // MOVED
