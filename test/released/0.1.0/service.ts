// A replicated counter on the library: real daemons on loopback, through every method of Daemon and Group.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import {
  type CallOptions,
  type CloseOptions,
  type CloseReason,
  type Closure,
  Daemon,
  type DaemonEvents,
  type DaemonJoinOptions,
  type DaemonStartOptions,
  type FailurePolicy,
  type FenceOptions,
  type FenceResult,
  type FlowLimits,
  type Group,
  type GroupOptions,
  type Handler,
  type Keepalive,
  type KeepaliveProfile,
  type Logger,
  type MessageInfo,
  OverlayError,
  type OverlayErrorCode,
  type Peer,
  type RingOptions,
  ringStrategy,
  type RoutingTree,
  routingTree,
  type Stats,
  type TreeOptions,
  type View,
  type Warning,
} from 'radixrun';

const listen = '127.0.0.1:0';
const secret = 'the secret of a pinned service';

async function refused(code: OverlayErrorCode, call: () => unknown): Promise<OverlayError> {
  try {
    await call();
  } catch (error) {
    assert(error instanceof OverlayError, String(error));
    assert.deepEqual([error.name, error.code], ['OverlayError', code], error.message);
    return error;
  }
  return assert.fail(`the call should have failed with ${code}`);
}

async function viewWhere(daemon: Daemon, holds: (view: View) => boolean): Promise<View> {
  while (!holds(daemon.view)) await once(daemon, 'view');
  return daemon.view;
}

class Counter {
  readonly additions: string[] = [];
  readonly views: Array<DaemonEvents['view'][0]> = [];
  readonly unsubscribe: () => void;
  total = 0;

  constructor(readonly daemon: Daemon) {
    const add: Handler<number> = (amount, { from, kind }: MessageInfo) => {
      this.total += amount;
      this.additions.push(`${kind} ${from} ${amount}`);
    };
    this.unsubscribe = daemon.subscribe('add', add);
    daemon.on('view', (view) => this.views.push(view));
  }

  async untilTotal(total: number): Promise<void> {
    while (this.total < total) await new Promise((resolve) => setTimeout(resolve, 5));
    assert.equal(this.total, total);
  }
}

async function checkMessages([root, second, third, leaf]: Four): Promise<Counter> {
  const counters = [root, second, third, leaf].map((daemon) => new Counter(daemon));
  await Promise.all(counters.map(({ daemon }) => daemon.xcast('add', daemon.rank + 1)));
  for (const counter of counters) {
    await counter.untilTotal(10);
    assert.deepEqual(counter.additions, counters[0]!.additions);
  }
  assert(counters[0]!.additions.includes('xcast 3 4'));

  const payload = { text: 'é', big: 2n ** 60n, at: new Date(5), list: [null, true, 1.5] };
  const bytes = new Uint8Array(200_000).fill(7);
  const arrival = new Promise<[{ bytes: Uint8Array }, MessageInfo]>((resolve) => {
    third.subscribe<{ bytes: Uint8Array }>('parcel', (value, info) => resolve([value, info]));
  });
  const options: CallOptions = { signal: new AbortController().signal };
  await leaf.send(third.rank, 'parcel', { ...payload, bytes, dropped: undefined }, options);
  const [{ bytes: received, ...rest }, info] = await arrival;
  assert.deepEqual(rest, payload);
  assert.equal(Buffer.compare(received, bytes), 0);
  assert.deepEqual([info.from, info.incarnation, info.kind], [3, leaf.incarnation, 'send']);
  assert(info.epoch <= third.view.epoch);

  const awaited = leaf.get<string>(0, 'motto');
  root.put('motto', 'count on');
  assert.equal(await awaited, 'count on');
  assert.deepEqual([root.delete('motto'), root.delete('motto')], [true, false]);

  const warning = new Promise<Warning>((resolve) => second.once('warning', resolve));
  second.subscribe('trap', () => assert.fail('a handler that throws'));
  await root.send(1, 'trap', null);
  assert.equal((await warning).code, 'HANDLER_FAILED');

  const stats: Stats = leaf.stats();
  assert(stats.messagesSent > 0 && stats.bytesSent > bytes.length && stats.links > 0);
  assert.equal(stats.messagesLost, 0);
  counters[1]!.unsubscribe();
  return counters[0]!;
}

async function checkFences(all: Four): Promise<void> {
  const onFailure: FailurePolicy = 'continue';
  const results: FenceResult<number>[] = await Promise.all(
    all.map((daemon) => {
      const options: FenceOptions<number> = { data: daemon.rank * 10, onFailure };
      return daemon.fence('sum', options);
    }),
  );
  for (const { data, failed, epoch } of results) {
    assert.deepEqual(data, new Map([0, 1, 2, 3].map((rank) => [rank, rank * 10])));
    assert.deepEqual([failed, epoch], [[], results[0]!.epoch]);
  }

  const pair = [all[1], all[2]];
  const options: GroupOptions = { members: [1, 2], onFailure: 'error' };
  const groups: Group[] = await Promise.all(pair.map((daemon) => daemon.group('pair', options)));
  for (const { name, id, members, failed } of groups) {
    assert.deepEqual([name, id, members, failed], ['pair', groups[0]!.id, [1, 2], []]);
  }
  const heard = pair.map((daemon) => new Promise((resolve) => daemon.subscribe('whisper', resolve)));
  await groups[0]!.xcast('whisper', 'hello');
  assert.deepEqual(await Promise.all(heard), ['hello', 'hello']);
  const inside = await Promise.all(groups.map((group, index) => group.fence('inside', { data: index })));
  assert.deepEqual([inside[0]!.data.get(1), inside[0]!.data.get(2)], [0, 1]);
  await Promise.all(groups.map((group) => group.close()));
}

async function checkErrors(root: Daemon): Promise<void> {
  await refused('NO_SUCH_PEER', () => root.send(99, 'add', 1));
  await refused('BAD_PAYLOAD', () => root.send(1, 'add', () => {}));
  await refused('BAD_ARGUMENT', () => root.send(1, '', 1));
  await refused('TOO_LARGE', () => root.send(1, 'x'.repeat(1 << 20), 1));
  await refused('BAD_ARGUMENT', () => Daemon.start({ listen, radix: 1 }));
  await refused('ABORTED', () => root.get(1, 'never put', { signal: AbortSignal.abort() }));
  await refused('LISTEN_FAILED', () => Daemon.start({ listen: root.address }));
  await refused('AUTH_FAILED', () => Daemon.join({ listen, secret: `not ${secret}`, contacts: [root.address] }));

  const error = new OverlayError('PEER_FAILED', 'of my own', { failed: [2], cause: 'why' });
  assert.deepEqual([error.code, error.message, error.failed, error.cause], ['PEER_FAILED', 'of my own', [2], 'why']);
}

async function checkLeaveAndRejoin([root, second, , leaf]: Four, counter: Counter): Promise<void> {
  const options: CloseOptions = { timeoutMs: 60_000 };
  await second.close(options);
  const closure: Closure = await second.closed;
  assert.equal(closure.reason, 'closed' satisfies CloseReason);
  await refused('CLOSED', () => second.send(0, 'add', 1));

  const view = await viewWhere(root, ({ members }) => !members.includes(1));
  assert.deepEqual([view.members, view.size, view.root, view.deaths], [[0, 2, 3], 4, 0, []]);
  assert.deepEqual([view.changes.joined, view.changes.left, view.changes.died], [[], [1], []]);
  assert.deepEqual((await refused('PEER_FAILED', () => root.send(1, 'add', 1))).failed, [1]);

  await using again = await Daemon.join({ listen, secret, contacts: [leaf.address], rank: 1 });
  assert.equal(again.rank, 1);
  assert(again.incarnation > second.incarnation);
  await again.send(0, 'add', 5);
  await counter.untilTotal(15);
  assert(counter.views.some(({ changes }) => changes.joined.includes(1)));
}

type Four = [Daemon, Daemon, Daemon, Daemon];

async function checkService(founding: DaemonStartOptions): Promise<void> {
  const root = await Daemon.start({ listen, advertise: '127.0.0.1', secret, size: 4, radix: 2, ...founding });
  const join = (rank: number): Promise<Daemon> => {
    const options: DaemonJoinOptions = { listen, secret: root.secret, contacts: [root.address], rank };
    return Daemon.join({ ...options, timeoutMs: 60_000 });
  };
  const all: Four = [root, await join(1), await join(2), await join(3)];
  for (const daemon of all) await viewWhere(daemon, ({ members }) => members.length === 4);

  const tree = routingTree({ size: 4, radix: 2 });
  for (const { rank, incarnation, address, parent, children } of all) {
    assert.deepEqual([parent, children], [tree.parent(rank), tree.children(rank)]);
    const peer: Peer | undefined = root.peer(rank);
    assert.deepEqual([peer?.rank, peer?.incarnation, peer?.address], [rank, incarnation, address]);
  }
  assert.equal(root.peer(4), undefined);

  const counter = await checkMessages(all);
  await checkFences(all);
  await checkErrors(root);
  await checkLeaveAndRejoin(all, counter);
  for (const daemon of all.toReversed()) await daemon.close();
}

function checkTree(): void {
  const options: TreeOptions = { size: 8, radix: 2, absent: new Set([1]), root: 0 };
  const tree: RoutingTree = routingTree(options);
  assert.deepEqual([tree.root, tree.parent(0), tree.children(0).toSorted()], [0, null, [2, 5]]);
  assert.deepEqual([tree.seatOf(5), tree.occupantOf(1), tree.seatOf(1)], [1, 5, null]);
  assert.equal(tree.nextHop(0, 3), 5);
}

const logged: string[] = [];
const note = (_fields: object, message: string): void => void logged.push(message);
const logger: Logger = { debug: note, info: note, warn: note, error: note };
const keepalive: Keepalive = { timeMs: 30_000, intervalMs: 10_000, probes: 3 };
const profile: KeepaliveProfile = 'prrte';
const ring: RingOptions = { maxMessages: 1000, maxBytes: 1 << 22, maxAgeMs: 60_000 };
const limits: FlowLimits = {
  windowMessages: 100,
  windowBytes: 1 << 20,
  chunkBytes: 1 << 16,
  maxQueuedMessages: 10_000,
  maxQueuedBytes: 1 << 26,
};

checkTree();
await checkService({ strategy: 'ack', survivors: 'majority', keepalive, limits, logger });
await checkService({ strategy: ringStrategy(ring), survivors: 'root', keepalive: profile });
assert(logged.length > 0);
console.log('ok');
