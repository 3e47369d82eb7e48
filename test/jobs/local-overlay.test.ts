import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { REAL_CLOCK } from '../../daemon/runtime.ts';
import { LocalOverlay } from '../../lib/jobs/local-overlay.ts';
import { deferred } from '../../lib/promises.ts';

/** What a daemon hears, in order. */
function heardBy(daemon) {
  const heard: unknown[] = [];
  daemon.subscribe('news', (payload, from) =>
    heard.push(`${payload} from ${from.daemon}.${from.incarnation}`),
  );
  daemon.onView(({ members, failed }) => heard.push(`members ${members} failed ${failed}`));
  return heard;
}

test('all daemons see views and xcasts in one order, and a joiner only what follows its join', async () => {
  const overlay = new LocalOverlay(REAL_CLOCK);
  const atRoot = heardBy(overlay.root);
  void overlay.root.xcast('news', 'early');
  const first = overlay.join(1);
  const atFirst = heardBy(first);
  const doomed = overlay.join(2);
  const lastWords = doomed.xcast('news', 'last');
  doomed.fail(new Error('killed'));
  await expect(lastWords).rejects.toMatchObject({ code: 'CLOSED' });
  await overlay.join(2).xcast('news', 'back');
  const shared = [
    'members 0,1,2 failed ',
    'last from 2.1',
    'members 0,1 failed 2',
    'members 0,1,2 failed ',
    'back from 2.2',
  ];
  expect(atFirst).toEqual(shared);
  expect(atRoot).toEqual(['early from 0.1', 'members 0,1 failed ', ...shared]);
  expect(first.view.epoch).toBe(4);
});

test('a daemon that leaves is not dead, and what it sent arrives first', async () => {
  const overlay = new LocalOverlay(REAL_CLOCK);
  const atRoot = heardBy(overlay.root);
  const leaver = overlay.join(1);
  leaver.send(0, 'news', 'bye').catch(() => {});
  await leaver.close();
  await nextTurn();
  expect(atRoot.slice(1)).toEqual(['bye from 1.1', 'members 0 failed ']);
  await expect(overlay.root.send(1, 'news', '')).rejects.toMatchObject({ code: 'NO_SUCH_PEER' });
});

test('a slow handler holds back its own topic and its sender, and nothing else', async () => {
  const overlay = new LocalOverlay(REAL_CLOCK);
  const { root } = overlay;
  const [gate, handled] = [deferred(), [] as unknown[]];
  root.subscribe('slow', (payload) => handled.push(payload) && gate.promise);
  root.subscribe('quick', (payload) => void handled.push(payload));
  const slow = Promise.all([root.xcast('slow', 1), root.xcast('slow', 2)]).then(() => handled.push('sent'));
  await root.xcast('quick', 'quick');
  expect(handled).toEqual([1, 'quick']);
  gate.resolve();
  await slow;
  expect(handled).toEqual([1, 'quick', 2, 'sent']);
});

test('each daemon gets a copy of the payload as it was at the call', async () => {
  const overlay = new LocalOverlay(REAL_CLOCK);
  const got: Buffer[] = [];
  for (const daemon of [overlay.root, overlay.join(1)])
    daemon.subscribe('bytes', (bytes) => void (got[got.push(bytes) - 1][0] += got.length));
  const payload = Buffer.of(10);
  const sent = overlay.root.xcast('bytes', payload);
  payload[0] = 99;
  await sent;
  expect(got).toEqual([Buffer.of(11), Buffer.of(12)]);
});

test('a handler that throws ends its daemon, and the end of the root ends all', async () => {
  const overlay = new LocalOverlay(REAL_CLOCK);
  const [faulty, other] = [overlay.join(1), overlay.join(2)];
  faulty.subscribe('news', () => Promise.reject(new Error('a bug')));
  await overlay.root.xcast('news', null);
  expect(await faulty.closed).toMatchObject({ reason: 'error', error: { code: 'INTERNAL' } });
  await overlay.root.close();
  expect(await other.closed).toMatchObject({ reason: 'root-lost' });
  expect(() => overlay.join(3)).toThrow('the overlay has ended');
});
