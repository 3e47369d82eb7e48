import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { renderPage } from '../../sim/page/page.ts';
import { fixedWorkload } from '../../sim/plan/crash-points.ts';
import { tracePlan } from '../../sim/trace/trace.ts';
import { inRepository, scratchDir } from '../support/files.ts';
import { describeWith, findProgram, needs } from '../support/needs.ts';
import { run } from '../support/processes.ts';

const sim = (...args) => run([process.execPath, inRepository('dist/bin/radixctl.cjs'), 'sim', ...args]);
const REPAIR = {
  ...fixedWorkload(8, 'ack'),
  callsPerBurst: 3,
  steps: [{ kind: 'kill', who: 1, frames: 20 }],
};

describe('radixctl sim', () => {
  test('the same seed gives the same trace and the same page, byte for byte', async () => {
    const dir = scratchDir();
    const [first, second, other] = await Promise.all(
      ['5', '5', '6'].map(async (seed, index) => {
        const page = join(dir, `${index}.html`);
        return {
          ...(await sim('--seed', seed, '--size', '7', '--trace', '--html', page)),
          page: readFileSync(page, 'utf8'),
        };
      }),
    );
    expect(first.status).toBe(0);
    expect(first.stdout).toMatch(/^seed 5: 7 daemons.*<- 0 {2}ping.*No guarantee was broken\.\n$/s);
    expect(second).toEqual(first);
    expect(other.page).not.toBe(first.page);
  });

  test('a plan of the first version still plays', async () => {
    const { status, stdout } = await sim('--plan', inRepository('test/formats/plan-1.json'));
    expect(stdout).toContain('1 is gone and 5 takes its seat');
    expect(status).toBe(0);
  });

  test('a failure is shrunk, and comes with the command that replays it', async () => {
    // No overlay can live on a network that is slower than its timeout.
    const slow = { ...REPAIR, latencyMs: 50, keepalive: { timeMs: 10, intervalMs: 10, probes: 1 } };
    const failure = await sim('--plan', JSON.stringify(slow), '--shrink');
    expect(failure.status).toBe(1);
    expect(failure.stdout).toMatch(/^seed \d+: 2 daemons.* 0 steps\n/);
    const [, plan] = /Replay it with: radixctl sim --plan '(.*)'\n$/.exec(failure.stdout);
    expect(await sim('--plan', plan)).toEqual(failure);
  });

  test.each([
    [[], 'sim needs --seed or --plan'],
    [['--seed', 'x'], 'seed must be a whole number'],
    [['--seed', '1', '--size', '0'], 'size must be a whole number from 1 to 256'],
    [['--seed', '1', '--faults', 'kill,fire'], 'not "fire"'],
    [['--plan', 'absent.json'], 'cannot read the plan absent.json'],
    [['--seed', '1', '--strategy', 'rng'], 'strategy must be'],
    [['--plan', '{}', '--size', '3'], 'leave out --size'],
    [['--plan', '{'], 'the plan is not JSON'],
    [['--plan', '{"version":2}'], 'version must be 1 (the only format of a plan), not 2'],
    [['--seed', '1', '--html', '/nonexistent/page.html'], 'cannot write the page'],
  ])('refuses %j', async (args, message) => {
    expect(await sim(...args)).toMatchObject({ status: 125, stderr: expect.stringContaining(message) });
  });
});

describeWith([needs.chromium], 'the page', () => {
  let browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: findProgram('chromium') });
  });
  afterAll(() => browser?.close());

  async function open(trace) {
    const file = join(scratchDir(), 'history.html');
    writeFileSync(file, renderPage(trace));
    const page = await browser.newPage({ reducedMotion: 'reduce' });
    page.setDefaultTimeout(0);
    const troubles = [];
    page.on('pageerror', (error) => troubles.push(error.message));
    page.on('request', (request) => request.url().startsWith('file:') || troubles.push(request.url()));
    onTestFinished(() => expect(troubles).toEqual([]));
    await page.goto(pathToFileURL(file).href);
    return page;
  }

  test('steps through a death and the promotion that follows', async () => {
    const page = await open(await tracePlan(REPAIR));
    const daemon = (name) => page.locator(`[data-name="${name}"]`);
    const seatOf = (name) => daemon(name).evaluate((shape) => shape.style.transform);
    const seat = await seatOf('1');
    expect(await page.locator('#edges line').count()).toBe(7);

    await page.getByRole('button', { name: 'Next' }).click();
    expect(await page.textContent('#caption')).toBe('kill 1');
    expect(await daemon('1').textContent()).toBe('1killed');
    expect(await page.locator('#frames > g').count()).toBeGreaterThan(0);

    await page.keyboard.press('ArrowRight');
    expect(await page.textContent('#caption')).toContain('1 is gone and 5 takes its seat');
    expect(await seatOf('5')).toBe(seat);
    expect(await daemon('5').getAttribute('class')).toContain('promoted');
    expect(await daemon('7').getAttribute('class')).toContain('behind');
    expect(await page.locator('#edges line').count()).toBe(6);

    const clock = await page.textContent('#clock');
    await page.reload();
    expect(await page.textContent('#clock')).toBe(clock);
    await page.getByRole('button', { name: 'Play' }).click();
    await page.locator('#next:disabled').waitFor();
    expect(await page.textContent('#caption')).toBe('-- ended --');
  });

  test('shows every frame on request, and keeps text as text', async () => {
    const trace = await tracePlan(REPAIR);
    const markup = '</script><img src=x onerror=alert(1)>';
    const events = [...trace.events, { type: 'breakdown', atMs: 1e6, message: markup }];
    const page = await open({
      ...trace,
      events,
      violations: [{ guarantee: 'G7', rule: 'breakdown', message: markup }],
    });
    await page.selectOption('#detail', 'every frame');
    expect(Number(await page.getAttribute('#position', 'max'))).toBe(events.length - 1);
    await page.locator('#position').press('End');
    expect(await page.textContent('#caption')).toContain(markup);
    expect(await page.textContent('#verdict')).toContain(markup);
    expect(await page.locator('img').count()).toBe(0);
  });
});
