import { expect, test } from 'vitest';
import { commonVersion, readVersions, VERSION_FRAME, versionFrame } from '../../../lib/overlay/wire/frame.ts';

const range = (oldest, newest) => readVersions(versionFrame({ oldest, newest }));

test('two ends agree on the newest version that both speak', () => {
  expect(commonVersion(range(2, 2), range(2, 4))).toBe(2);
  expect(commonVersion(range(2, 5), range(3, 4))).toBe(4);
  expect(commonVersion(range(2, 2), range(3, 4))).toBeUndefined();
});

test('release 0.1.0, which reads one number, does not take this build for its own', () => {
  expect(VERSION_FRAME.readUInt16LE(5)).toBeGreaterThan(1);
});
