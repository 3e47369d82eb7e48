// Draws docs/repair.png again. It needs Chromium: node dist/scripts/picture.js [PATH OF CHROMIUM]
import { chromium } from 'playwright-core';
import { renderPage } from '../sim/page/page.ts';
import { fixedWorkload } from '../sim/plan/crash-points.ts';
import { tracePlan } from '../sim/trace/trace.ts';
import { inCheckout } from './checkout.ts';

const steps = [{ kind: 'kill', who: 1, frames: 30 }] as const;
const trace = await tracePlan({ ...fixedWorkload(16, 'ack'), callsPerBurst: 10, steps });
const repaired = trace.events.findIndex(
  (seen) => seen.type === 'view' && seen.life === 5 && seen.view.deaths.length > 0,
);

const browser = await chromium.launch({ executablePath: process.argv[2] ?? '/usr/bin/chromium' });
const page = await browser.newPage({
  viewport: { width: 1200, height: 660 },
  deviceScaleFactor: 1.5,
  reducedMotion: 'reduce',
});
await page.route('**/*', (route) => route.fulfill({ contentType: 'text/html', body: renderPage(trace) }));
await page.goto(`http://localhost/#${repaired}`);
await page.screenshot({ path: inCheckout('docs/repair.png') });
await browser.close();
