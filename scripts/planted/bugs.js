/** Realistic protocol bugs: in `file`, under lib/overlay/, the code `right` becomes `wrong`. Spacing does not matter. */
export const BUGS = [
  {
    name: 'no duplicate check for xcasts',
    file: 'consensus/root/sequencer.ts',
    right: 'if (draft.serial !== expected)',
    wrong: 'if (draft.serial > expected)',
  },
  {
    name: 'a new root forgets which xcasts are logged',
    file: 'consensus/root/sequencer.ts',
    right: 'this.#serials = core.log.requests();',
    wrong: 'this.#serials = new Map(core.log.base.requests);',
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
    right: 'streams.repair(isTouched);',
    wrong: '',
  },
  {
    name: 'no replay after a link resumes',
    file: 'consensus/log/downlink.ts',
    right: 'this.#fed = this.#core.log.sharedWith(position);',
    wrong: 'this.#fed ||= this.#core.log.sharedWith(position);',
  },
  {
    name: 'no order check for sends',
    file: 'messaging/inbound.ts',
    right: 'if (number !== this.expected)',
    wrong: 'if (number < this.expected)',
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
    name: 'a ring replays only from the present link',
    file: 'messaging/reliable/ring.ts',
    right: '[...this.#rings.values()].flatMap((ring) => ring.from(to, number))',
    wrong: 'this.#rings.get(this.#port.nextHop(to))?.from(to, number) ?? []',
  },
  {
    name: 'a loss is not told to the sender',
    file: 'messaging/outbound.ts',
    right: 'if (!count) continue;',
    wrong: 'continue;',
  },
  {
    name: 'frames of a dead daemon are accepted',
    file: 'messaging/router.ts',
    right: 'const from = roster.member(route.from);',
    wrong: 'const from = roster.slot(route.from);',
  },
  {
    name: 'frames of a newer epoch are routed by the old tree',
    file: 'messaging/router.ts',
    right: 'if (route.epoch > roster.epoch)',
    wrong: 'if (false)',
  },
  {
    name: 'contributions of an old epoch are accepted',
    file: 'fence/rounds.ts',
    right: 'if (terms.generation !== fences.generation)',
    wrong: 'if (false)',
  },
  {
    name: 'contributions are not repeated after a repair',
    file: 'fence/fences.ts',
    right: 'this.#contribute(calls.first as OpenCall);',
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
    file: 'fence/party.ts',
    right: 'belonged && (!members || inRuns(members, rank))',
    wrong: 'belonged',
  },
  {
    name: 'an xcast resolves before all have it',
    file: 'messaging/xcasts.ts',
    right: 'Math.min(log.stable, log.applied)',
    wrong: 'log.applied',
  },
  {
    name: 'a parent vouches for a child that is being evicted',
    file: 'link/call.ts',
    right: ' || vouchedAtMs < this.#vouchFromMs',
    wrong: '',
  },
  {
    name: 'xcasts ignore a slow handler',
    file: 'messaging/xcasts.ts',
    right: 'index <= handled)',
    wrong: 'index <= stable)',
  },
  {
    name: 'a joiner misses an xcast that was half sent',
    file: 'consensus/log/applier.ts',
    right: 'core.xcasts.someoneJoined();',
    wrong: ';',
  },
  {
    name: 'the log is trimmed before all have it',
    file: 'consensus/log/log.ts',
    right: 'Math.min(this.stable, this.applied)',
    wrong: 'this.applied',
  },
  {
    name: 'a majority is counted against an unconfirmed view',
    file: 'consensus/root/root.ts',
    right: '[log.confirmed, ...this.#inherited]',
    wrong: '[log.tip]',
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
    right: 'if (newest.contact) {',
    wrong: 'if (false) {',
  },
  {
    name: 'a daemon that slept trusts a refusal',
    file: 'link/call.ts',
    right: '{ excused: lease.valid }',
    wrong: '{ excused: true }',
  },
  {
    name: 'a broken link is taken for a death',
    file: 'link/call.ts',
    right: "if (cause !== 'broken') this.gone",
    wrong: 'this.gone',
  },
  {
    name: 'a get from a dead owner waits for ever',
    file: 'consensus/log/applier.ts',
    right: 'questions.membersRemoved();',
    wrong: '',
  },
  {
    name: 'the lowest child is promoted',
    file: 'consensus/tree.ts',
    right: 'this.#childSeats(seat).findLast(',
    wrong: 'this.#childSeats(seat).find(',
  },
];

/** The source with the bug in it. */
export function plant(source, { name, file, right, wrong }) {
  const words = right.split(/\s+/).map((word) => word.replaceAll(/[$()*+.?[\\\]^{|}]/g, '\\s*\\$&\\s*'));
  const parts = source.split(new RegExp(words.join('\\s*')));
  if (parts.length === 2) return parts.join(` ${wrong} `);
  throw new Error(
    `"${name}" fits ${parts.length - 1} places in lib/overlay/${file}: update scripts/planted/bugs.js`,
  );
}
