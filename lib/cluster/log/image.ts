// A state as bytes. A payload arrives with a copy of an object at each place that refers to it, and with a prototype
// on every object. A joiner's `apply` could then act otherwise than the others', so an image records both.
import { decodePayload, encodePayload } from '../../overlay/wire/payload.ts';

type Container = Record<string, unknown>;

/** Objects are numbered as a walk meets them. An alias is a later meeting and the first. */
type Image = [box: Container, aliases: [later: number, first: number][], bare: number[]];

/** Meets each place that holds an object. It goes into those for which `meet` returns true. */
function walk(parent: Container, meet: (object: object, parent: Container, key: string) => boolean): void {
  for (const key of Object.keys(parent)) {
    const value = parent[key];
    if (typeof value !== 'object' || value === null) continue;
    if (meet(value, parent, key) && !ArrayBuffer.isView(value)) walk(value as Container, meet);
  }
}

/** Throws as `encodePayload` does. */
export function encodeImage(state: unknown): Uint8Array {
  const image: Image = [{ state }, [], []];
  const [box, aliases, bare] = image;
  const firstMet = new Map<object, number>();
  let met = 0;
  walk(box, (object) => {
    const [number, first] = [met++, firstMet.get(object)];
    if (first !== undefined) aliases.push([number, first]);
    else firstMet.set(object, number);
    if (Object.getPrototypeOf(object) === null) bare.push(number);
    return first === undefined;
  });
  return encodePayload(image);
}

export function decodeImage(bytes: Uint8Array): unknown {
  const [box, aliases, bare] = decodePayload(bytes) as Image;
  if (aliases.length + bare.length === 0) return box.state;
  const firstOf = new Map(aliases);
  const objects: object[] = [];
  walk(box, (object, parent, key) => {
    const first = firstOf.get(objects.length);
    objects.push(object);
    if (first !== undefined) parent[key] = objects[first];
    return first === undefined;
  });
  for (const number of bare) Object.setPrototypeOf(objects[number], null);
  return box.state;
}
