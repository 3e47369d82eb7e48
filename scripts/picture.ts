// Draws docs/repair.png again. It needs Chromium: node scripts/picture.js [PATH OF CHROMIUM]
import { fileURLToPath } from 'node:url';
import { chromium } from 'playwright-core';
import { renderPage } from '../dist/sim/page/page.js';
import { fixedWorkload } from '../dist/sim/plan/crash-points.js';
import { tracePlan } from '../dist/sim/trace/trace.js';

const steps = [{ kind: 'kill', who: 1, frames: 30 }];
const trace = await tracePlan({ ...fixedWorkload(16, 'ack'), callsPerBurst: 10, steps });
const repaired = trace.events.findIndex(({ life, view }) => life === 5 && view?.deaths.length > 0);

const browser = await chromium.launch({ executablePath: process.argv[2] ?? '/usr/bin/chromium' });
const page = await browser.newPage({
  viewport: { width: 1200, height: 660 },
  deviceScaleFactor: 1.5,
  reducedMotion: 'reduce',
});
await page.route('**/*', (route) => route.fulfill({ contentType: 'text/html', body: renderPage(trace) }));
await page.goto(`http://localhost/#${repaired}`);
await page.screenshot({ path: fileURLToPath(new URL('../docs/repair.png', import.meta.url)) });
await browser.close();
