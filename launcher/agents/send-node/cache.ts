// Where a host keeps a Node that it was sent, in the words of its shell.

export const CACHE_DIRECTORY = '"${XDG_CACHE_HOME:-$HOME/.cache}"/radixrun';

/** The hash follows. A launch looks for this beginning alone, since hashing its Node would take longer than a login. */
export const CACHED_NODE_PREFIX = `node-${process.version}-${process.platform}-${process.arch}-`;

/** Begins the line that a host's shell runs if it finds no Node. The compressed Node follows that line. */
export const PARCEL_MARK = 'radixd-parcel';

/** Begins the line in which a host without Node names its system and architecture. */
export const SYSTEM_LABEL = 'uname -sm: ';
