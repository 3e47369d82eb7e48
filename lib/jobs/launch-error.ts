/** The job could not start. The message is for people: it names the cause and, where it can, what to try. */
export class LaunchError extends Error {
  override readonly name = 'LaunchError';
}
