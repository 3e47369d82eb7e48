/** In `file`, under lib/overlay/, the code `right` becomes `wrong`. Spacing does not matter. */
export interface Bug {
  readonly name: string;
  readonly file: string;
  readonly right: string;
  readonly wrong: string;
}

/** Mistakes that someone changing the protocol could really make. */
export const BUGS: readonly Bug[] = [
  {
    name: 'no duplicate check for xcasts',
    file: 'consensus/root/sequencer.ts',
    right: 'if (draft.serial !== expected)',
    wrong: 'if (draft.serial > expected)',
  },
  {
    name: 'a new root forgets which xcasts are logged',
    file: 'consensus/root/sequencer.ts',
    right: 'this.#serials = deps.log.lastSerials();',
    wrong: 'this.#serials = new Map(deps.log.base.serials);',
  },
  {
    name: 'no replay of xcasts after a repair',
    file: 'consensus/log/applier.ts',
    right: 'proposals.replay();',
    wrong: ';',
  },
  {
    name: 'no replay of sends after a repair',
    file: 'consensus/log/applier.ts',
    right: 'effects.pathsTouched(isTouched);',
    wrong: '',
  },
  {
    name: 'no replay after a link resumes',
    file: 'consensus/log/downlink.ts',
    right: 'this.#sentIndex = this.#deps.log.sharedWith(position);',
    wrong: 'this.#sentIndex ||= this.#deps.log.sharedWith(position);',
  },
  {
    name: 'no order check for sends',
    file: 'messaging/inbound-stream.ts',
    right: 'if (number !== this.#expected)',
    wrong: 'if (number < this.#expected)',
  },
  {
    name: 'an ACK is not repeated after a repair',
    file: 'messaging/reliable/ack.ts',
    right: 'if (number !== undefined) this.arrived(from, number);',
    wrong: '',
  },
  {
    name: 'no ACK-ACK',
    file: 'messaging/reliable/ack.ts',
    right: "this.#port.signal(to, ['ack-ack', number] satisfies Signal);",
    wrong: '',
  },
  {
    name: 'a send resolves before its ACK',
    file: 'messaging/reliable/ack.ts',
    right: 'kept.push({ packet });',
    wrong: 'kept.push({ packet }); this.#port.settle(packet.to, packet.number);',
  },
  {
    name: 'a ring replays only from the newest link',
    file: 'messaging/reliable/link-rings.ts',
    right: '[...this.#rings.values()].flatMap((ring) => ring.from(to, number))',
    wrong: '[...this.#rings.values()].at(-1)?.from(to, number) ?? []',
  },
  {
    name: 'a loss is not told to the sender',
    file: 'messaging/outbound-stream.ts',
    right: 'if (!count) continue;',
    wrong: 'continue;',
  },
  {
    name: 'frames of a dead daemon are accepted',
    file: 'messaging/router.ts',
    right: 'const from = applied.roster.member(route.from);',
    wrong: 'const from = applied.roster.record(route.from);',
  },
  {
    name: 'frames of a newer epoch are routed by the old tree',
    file: 'messaging/router.ts',
    right: 'if (route.epoch > applied.roster.epoch)',
    wrong: 'if (false)',
  },
  {
    name: 'contributions of an old epoch are accepted',
    file: 'fence/rounds.ts',
    right: 'if (terms.generation !== this.#deps.generation())',
    wrong: 'if (false)',
  },
  {
    name: 'contributions are not repeated after a repair',
    file: 'fence/calls.ts',
    right: 'this.#contribute(first);',
    wrong: '',
  },
  {
    name: 'a fence hides its dead members',
    file: 'fence/round.ts',
    right: "lost.size > 0 && policies.has('error')",
    wrong: 'false',
  },
  {
    name: "a non-member's death fails a fence",
    file: 'fence/participants.ts',
    right: 'belonged && (!members || inRuns(members, rank))',
    wrong: 'belonged',
  },
  {
    name: 'an xcast resolves before all have it',
    file: 'messaging/xcast-sender.ts',
    right: 'Math.min(log.stable, log.applied)',
    wrong: 'log.applied',
  },
  {
    name: 'a parent vouches for a child that is being evicted',
    file: 'consensus/membership/lease.ts',
    right: ' || this.#pulse?.suspects.includes(child.rank)',
    wrong: '',
  },
  {
    name: 'a parent vouches for a child that a view has just removed',
    file: 'consensus/membership/lease.ts',
    right: 'isRemoved || ',
    wrong: '',
  },
  {
    name: "a relay's replay keeps its old round",
    file: 'messaging/relay-rings.ts',
    right: 'copy.writeUInt32LE(round, ROUTED_HEADER_BYTES);',
    wrong: ';',
  },
  {
    name: 'a recall that no relay answers is not noticed',
    file: 'messaging/inbound-stream.ts',
    right: 'this.#news = { stalled: true };',
    wrong: ';',
  },
  {
    name: 'xcasts ignore a slow handler',
    file: 'messaging/xcast-sender.ts',
    right: 'index <= handled)',
    wrong: 'index <= stable)',
  },
  {
    name: 'a joiner misses an xcast that was half sent',
    file: 'consensus/log/applier.ts',
    right: 'effects.membersJoined();',
    wrong: ';',
  },
  {
    name: 'the log is trimmed before all have it',
    file: 'consensus/log/log.ts',
    right: 'Math.min(this.#stable, this.#applied)',
    wrong: 'this.#applied',
  },
  {
    name: 'a majority is counted in a view that is not stable',
    file: 'consensus/root/root-quorum.ts',
    right: '[stableView, ...inherited]',
    wrong: '[tip]',
  },
  {
    name: 'a tie is won by both sides',
    file: 'consensus/membership/quorum.ts',
    right: "lead > 0 || (lead === 0 && counted[0] === 'with')",
    wrong: 'lead >= 0',
  },
  {
    name: 'an heir does not fetch the newest log',
    file: 'consensus/election/candidate.ts',
    right: 'if (newest.peer) {',
    wrong: 'if (false) {',
  },
  {
    name: 'a daemon that slept trusts a refusal',
    file: 'link/outbound-link.ts',
    right: '{ excused: this.#deps.holdsLease() }',
    wrong: '{ excused: true }',
  },
  {
    name: 'a broken link is taken for a death',
    file: 'link/outbound-link.ts',
    right: 'if (PROOFS_OF_DEATH.has(cause)) this.#gone',
    wrong: 'this.#gone',
  },
  {
    name: 'a get from a dead owner waits for ever',
    file: 'core.ts',
    right: 'this.#rpc.membersRemoved();',
    wrong: '',
  },
  {
    name: 'a view waits for all its members',
    file: 'consensus/root/root.ts',
    right: 'if (!quorum.hasMajority((rank) => !lackingView.has(rank))) return;',
    wrong: 'return;',
  },
  {
    name: 'a view is confirmed by a minority',
    file: 'consensus/root/root.ts',
    right: 'if (!quorum.hasMajority((rank) => !lackingView.has(rank))) return;',
    wrong: '',
  },
  {
    name: 'the log is stable without the stragglers',
    file: 'consensus/root/progress-tracker.ts',
    right: 'leastProgress([status, ...this.#stragglers.values()])',
    wrong: 'status',
  },
  {
    name: 'a new view forgets what the silent held',
    file: 'consensus/root/progress-tracker.ts',
    right: 'this.#stragglers.get(member) ?? this.#common',
    wrong: '{ index: 0, held: [] }',
  },
  {
    name: 'the root does not bypass a silent relay',
    file: 'consensus/root/progress-tracker.ts',
    right: 'bypass.serve(members);',
    wrong: '',
  },
  {
    name: 'a joiner is admitted before it is reached',
    file: 'consensus/root/admissions.ts',
    right: 'this.#mustBeReached(join) ?',
    wrong: 'false ?',
  },
  {
    name: 'an isolated daemon closes at once',
    file: 'consensus/consensus.ts',
    right: 'else if (!isolation.expired) return;',
    wrong: '',
  },
  {
    name: 'an isolated daemon waits for ever',
    file: 'consensus/membership/isolation.ts',
    right: 'clock.now() - this.#sinceMs + this.#spentMs >= outageMs',
    wrong: 'false',
  },
  {
    name: 'the last links to heal are evicted',
    file: 'consensus/membership/healing-wait.ts',
    right: 'nowMs + Math.min(nowMs - this.#lostAtMs, longestMs)',
    wrong: '0',
  },
  {
    name: 'a lone root blames all its hosts',
    file: 'consensus/root/root-quorum.ts',
    right: 'others.length >= 2 &&',
    wrong: 'false &&',
  },
  {
    name: "a firewall's refusal is taken for a death",
    file: 'link/outbound-link.ts',
    right: "new Set(['vacant',",
    wrong: "new Set(['refused', 'vacant',",
  },
  {
    name: 'long refusals are trusted under quorum',
    file: 'consensus/consensus.ts',
    right: "trustsLongRefusals: survivors === 'majority'",
    wrong: 'trustsLongRefusals: true',
  },
  {
    name: 'a joiner that can never catch up is not told so',
    file: 'consensus/log/downlink.ts',
    right: "channel.tell(bye('behind'));",
    wrong: ';',
  },
  {
    name: 'nobody tells the evicted that they are out',
    file: 'consensus/membership/eviction-notices.ts',
    right: 'this.#deps.isRoot()',
    wrong: 'false',
  },
  {
    name: 'a root that leaves keeps its lease',
    file: 'consensus/consensus.ts',
    right: 'lease.forfeit();',
    wrong: '',
  },
  {
    name: 'a lifeline ends without a bye',
    file: 'link/lifelines.ts',
    right: 'line?.channel.close(bye(reason));',
    wrong: 'line?.channel.close();',
  },
  {
    name: 'no lifeline is held',
    file: 'consensus/log/downlink.ts',
    right: '!channel.sameMachine',
    wrong: 'false',
  },
  {
    name: 'a witness tells nobody',
    file: 'consensus/consensus.ts',
    right: 'this.#links.shareDeaths();',
    wrong: '',
  },
  {
    name: 'a lease does not count the time asleep',
    file: 'consensus/membership/lease.ts',
    right: 'this.#deps.loop.runtime.now() < this.untilMs',
    wrong: 'this.#deps.loop.runtime.now() - (this.#deps.clock.recentPauseMs() ?? 0) < this.untilMs',
  },
  {
    name: 'the lowest child is promoted',
    file: 'consensus/tree.ts',
    right: 'this.#childSeats(seat).findLast(',
    wrong: 'this.#childSeats(seat).find(',
  },
  {
    name: 'a caller whose admission was lost keeps its link',
    file: 'consensus/consensus.ts',
    right: 'this.handshakes.isRemoved(hello)',
    wrong: 'log.confirmed.isPast(hello.from)',
  },
  {
    name: 'a link counts as bad while its parent is out of reach',
    file: 'consensus/root/failure-detector.ts',
    right: '|| this.#cutOff.has(rank));',
    wrong: ');',
  },
  {
    name: 'a candidate that has applied too much is sent nothing',
    file: 'consensus/log/log.ts',
    right: '(laterTerm?.index ?? Infinity) - 1',
    wrong: 'Infinity',
  },
];

/** The source with the bug in it. */
export function plant(source: string, { name, file, right, wrong }: Bug): string {
  const words = right.split(/\s+/).map((word) => word.replaceAll(/[$()*+.?[\\\]^{|}]/g, '\\s*\\$&\\s*'));
  const parts = source.split(new RegExp(words.join('\\s*')));
  if (parts.length === 2) return parts.join(` ${wrong} `);
  throw new Error(`"${name}" fits ${parts.length - 1} places in ${file}: update it in scripts/planted`);
}
