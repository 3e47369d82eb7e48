import { fileURLToPath } from 'node:url';

/** The absolute path of a file in this checkout. Scripts run in their compiled form, from dist/scripts. */
export function inCheckout(path: string): string {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
}
