// The file through which clients find a DVM. Whoever can read it can run programs as the DVM's user.

import { randomBytes } from 'node:crypto';
import { realpathSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { parseAddress } from '../../lib/address.ts';
import type { Roster } from '../../lib/jobs/serving/protocol.ts';
import { text } from '../../lib/overlay/wire/fields.ts';
import * as v from '../../lib/valibot.ts';
import { conforms, type Infer, oneOf } from '../../lib/validation.ts';
import { checkSecret } from '../options.ts';
import { checkPrivate } from '../secret-file.ts';
import { readAtMost } from '../typed-file.ts';
import { DVM_FILE_LIMITS } from './limits.ts';

const FORMAT = 'radixrun-dvm';

/** Rises only when a field goes or changes its meaning. */
const VERSION = 1;

/** The same in every version. */
const header = v.looseObject({ format: v.literal(FORMAT), version: v.optional(v.unknown()) });

const contact = v.object({
  secret: text,
  /** Addresses of daemons. Any one of them that lives is enough. A loopback address is on the machine `home`. */
  members: v.pipe(v.array(text), v.nonEmpty()),
  /** Where the file was first written, and how other machines reach that one. */
  home: v.object({ name: text, addresses: v.array(text) }),
  /** The options with which `radixctl start` reached the hosts. Null for daemons that were started by hand. */
  reach: v.nullable(v.object({})),
  /** Only in the file of one job. An `attached` one is served by its launcher, a `detached` one by a DVM of its own. */
  job: v.optional(oneOf('attached', 'detached')),
});

export type Contact = Infer<typeof contact>;

/** Throws an error whose message completes "cannot use the contact file FILE:". */
export function parseContact(text: string): Contact {
  let value: unknown;
  try {
    value = JSON.parse(text.replace(/^\ufeff/, ''));
  } catch {
    // JSON's own message would quote the text, and so perhaps the secret.
  }
  if (!conforms(header, value)) throw new Error('it is not the contact file of a DVM, or it is damaged');
  const { format: _format, version, ...fields } = value;
  if (version !== VERSION) {
    throw new Error(
      `it has format ${JSON.stringify(version)}, and this radixrun reads ${VERSION}: use the radixrun that wrote it`,
    );
  }
  // A schema's own message could quote the secret too.
  if (!conforms(contact, fields)) throw new Error('it is damaged');
  checkSecret(fields.secret);
  fields.members.forEach((address) => parseAddress(address));
  return fields;
}

export function readContact(path: string): Contact {
  const stats = statSync(path);
  // A contact file is read again and rewritten, which a pipe cannot be.
  if (!stats.isFile()) throw new Error('it is not a file');
  if (stats.size > DVM_FILE_LIMITS.contactFileBytes) throw new Error('it is too long to be one');
  const found = parseContact(readAtMost(path, DVM_FILE_LIMITS.contactFileBytes).toString());
  checkPrivate(stats);
  return found;
}

/** A reader finds the old file or the new one, never a part. */
export function writeContact(path: string, fields: Contact): void {
  const target = resolved(path);
  const draft = `${target}.${randomBytes(4).toString('hex')}`;
  try {
    const text = `${JSON.stringify({ format: FORMAT, version: VERSION, ...fields }, null, 2)}\n`;
    writeFileSync(draft, text, { mode: 0o600, flag: 'wx' });
    renameSync(draft, target);
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
}

/** The members that a contact file lists. */
export function addressesOf({ members }: Pick<Roster, 'members'>): string[] {
  return members.slice(0, DVM_FILE_LIMITS.contactMembers).map(({ address }) => address);
}

function resolved(path: string): string {
  try {
    return realpathSync(path);
  } catch {
    return path;
  }
}
