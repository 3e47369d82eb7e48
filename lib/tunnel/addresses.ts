// A daemon that cannot reach the launcher is _enclosed_: all its links go through its tunnel. It advertises a name that
// no resolver knows, since its real address could be that of some other machine where the others are.

export function enclosedHost(rank: number, id: string): string {
  return `ssh-${rank}-${id}.invalid`;
}

export function isEnclosed(address: string): boolean {
  return /^ssh-\d+-\w+\.invalid:\d+$/.test(address);
}
