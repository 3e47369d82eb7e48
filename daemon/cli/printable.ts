/** Control characters other than tab and newline, and the marks that break a line or turn its direction. */
const STEERING = /[^\P{Cc}\t\n]|[\u2028-\u202e\u2066-\u2069]/gu;

/**
 * Text that cannot steer a terminal. All that the commands themselves print goes through this, since a message may
 * hold anyone's text. The escapes are JSON's, so JSON keeps its value.
 */
export function printable(text: string): string {
  return text.replace(STEERING, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** The same, for a place that has room for one line only. */
export function printableLine(text: string): string {
  return printable(text.replace(/[\t\n]/g, ' '));
}
