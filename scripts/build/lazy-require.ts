type Require = (name: string) => Record<PropertyKey, unknown>;

/**
 * Wraps a bundle's `require`, so that some of Node's modules load when they are first used. Each takes about a
 * millisecond, and many runs use none of them. The build copies this function's text into the bundles.
 */
export function lazyRequire(require: Require): Require {
  const SELDOM_USED = /^(node:)?(child_process|fs\/promises|module|tty|zlib)$/;
  return (name) =>
    SELDOM_USED.test(name) ? new Proxy({}, { get: (_, key) => require(name)[key] }) : require(name);
}
