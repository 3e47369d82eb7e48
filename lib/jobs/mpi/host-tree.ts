/** One host's neighbours in the tree of a world's hosts. The host at the top has no parent. */
export interface Neighbours {
  readonly parent: number | null;
  readonly children: readonly number[];
}

export interface WorldHost {
  /** An index into the job's hosts. */
  readonly host: number;
  readonly daemon: number;
}

/**
 * Sends travel along the overlay's tree, so this tree follows that one. Otherwise the overlay's root would relay a
 * copy of the data for nearly every host. A daemon that is not among the hosts is stood in for by the
 * lowest-numbered host below it.
 *
 * `parentOf` gives a daemon's parent in the overlay, which has a lower number, and null for daemon 0.
 */
export function neighboursOf(
  self: number,
  hosts: readonly WorldHost[],
  parentOf: (daemon: number) => number | null,
): Neighbours {
  const standIns = new Map<number, number>();
  const children: number[] = [];
  let parent: number | null = null;
  for (const { host, daemon } of hosts.toSorted((a, b) => a.daemon - b.daemon)) {
    let seat: number | null = daemon;
    for (; seat !== null && !standIns.has(seat); seat = parentOf(seat)) standIns.set(seat, host);
    const above = seat === null ? null : (standIns.get(seat) as number);
    if (host === self) parent = above;
    if (above === self) children.push(host);
  }
  return { parent, children };
}
